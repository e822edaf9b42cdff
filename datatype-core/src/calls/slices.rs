//! Collectives on slices whose lengths differ from rank to rank.

use mpi::Rank;
use mpi::collective::Root;
use mpi::topology::Communicator;

use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::watch::Watch;
use crate::engine::collective::Collective;
use crate::engine::ffi::Flow;
use crate::types::datatype::MpiDatatype;

/// Collectives on slices of any lengths, for every [`Communicator`].
///
/// Values move from where they lie straight into one `Vec`, in rank order, and the counts tell how
/// many came from each rank. Counts are in values, and 2 GiB is no barrier. The `_into` forms reuse
/// the memory of `target`, and return the counts.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     // Each number goes to the rank that is its remainder.
///     let ranks = world.size() as usize;
///     let mut numbers = vec![3usize, 1, 4, 1, 5];
///     numbers.sort_by_key(|number| number % ranks);
///     let mut counts = vec![0; ranks];
///     numbers.iter().for_each(|number| counts[number % ranks] += 1);
///     let (mine, _) = world.all_to_all_slices(&numbers, &counts)?;
///
///     let (all, _) = world.all_gather_slices(&mine)?;
///     assert_eq!(all.len(), 5 * ranks);
///     Ok(())
/// });
/// ```
///
/// # Errors
/// On every rank, with `target` unchanged, if any rank's counts do not fit its values, if the ranks
/// differ in call, type or root, or if the type has an `#[mpi(equivalence)]` field. On the rank that
/// gets it, with `target` emptied, for an invalid value.
pub trait SliceCommunicator: Communicator {
    /// Gives every rank every rank's `items`.
    #[track_caller]
    fn all_gather_slices<T: MpiDatatype>(&self, items: &[T]) -> Result<(Vec<T>, Vec<usize>)> {
        let _watch = Watch::begin("all_gather_slices");
        let mut all = Vec::new();
        self.all_gather_slices_into(items, &mut all).map(|counts| (all, counts))
    }

    /// As [`all_gather_slices`](Self::all_gather_slices), into `target`.
    #[track_caller]
    fn all_gather_slices_into<T: MpiDatatype>(
        &self,
        items: &[T],
        target: &mut Vec<T>,
    ) -> Result<Vec<usize>> {
        let _watch = Watch::begin("all_gather_slices_into");
        Collective::run::<T, _>(self, |collective| {
            collective.exchange_slices(
                "all_gather_slices",
                Flow::AllGather,
                Ok((items, &[items.len()])),
                target,
            )
        })
    }

    /// Sends the first `counts[0]` items to rank 0, the next `counts[1]` to rank 1, and so on.
    #[track_caller]
    fn all_to_all_slices<T: MpiDatatype>(
        &self,
        items: &[T],
        counts: &[usize],
    ) -> Result<(Vec<T>, Vec<usize>)> {
        let _watch = Watch::begin("all_to_all_slices");
        let mut all = Vec::new();
        self.all_to_all_slices_into(items, counts, &mut all).map(|counts| (all, counts))
    }

    /// As [`all_to_all_slices`](Self::all_to_all_slices), into `target`.
    #[track_caller]
    fn all_to_all_slices_into<T: MpiDatatype>(
        &self,
        items: &[T],
        counts: &[usize],
        target: &mut Vec<T>,
    ) -> Result<Vec<usize>> {
        let _watch = Watch::begin("all_to_all_slices_into");
        Collective::run::<T, _>(self, |collective| {
            collective.exchange_slices(
                "all_to_all_slices",
                Flow::AllToAll,
                Ok((items, counts)),
                target,
            )
        })
    }
}

impl<C: Communicator + ?Sized> SliceCommunicator for C {}

/// Rooted collectives on slices, on the terms of [`SliceCommunicator`], for every [`Root`].
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let (root, mine) = (world.process_at_rank(0), vec![0.5; 3 + world.rank() as usize]);
///     let back = match root.gather_slices(&mine)? {
///         Some((all, counts)) => root.scatter_slices(Some((&all, &counts)))?,
///         None => root.scatter_slices(None)?,
///     };
///     assert_eq!(back, mine);
///     Ok(())
/// });
/// ```
pub trait SliceRoot: Root {
    /// Gives the root every rank's `items`. The other ranks get `None`.
    #[track_caller]
    fn gather_slices<T: MpiDatatype>(&self, items: &[T]) -> Result<Option<(Vec<T>, Vec<usize>)>> {
        let _watch = Watch::begin("gather_slices");
        let mut all = Vec::new();
        Ok(self.gather_slices_into(items, &mut all)?.map(|counts| (all, counts)))
    }

    /// As [`gather_slices`](Self::gather_slices), into `target`, which the other ranks keep as it is.
    #[track_caller]
    fn gather_slices_into<T: MpiDatatype>(
        &self,
        items: &[T],
        target: &mut Vec<T>,
    ) -> Result<Option<Vec<usize>>> {
        let _watch = Watch::begin("gather_slices_into");
        let root = self.root_rank();
        Collective::run::<T, _>(self.as_communicator(), |collective| {
            let target = if collective.rank() == root { target } else { &mut Vec::new() };
            let counts = collective.exchange_slices(
                "gather_slices",
                Flow::Gather(root),
                Ok((items, &[items.len()])),
                target,
            )?;
            Ok((collective.rank() == root).then_some(counts))
        })
    }

    /// Gives rank 0 the first `counts[0]` of the root's items, rank 1 the next `counts[1]`, and so
    /// on. What the other ranks pass is ignored: pass `None`.
    #[track_caller]
    fn scatter_slices<T: MpiDatatype>(
        &self,
        items_and_counts: Option<(&[T], &[usize])>,
    ) -> Result<Vec<T>> {
        let _watch = Watch::begin("scatter_slices");
        let mut own = Vec::new();
        self.scatter_slices_into(items_and_counts, &mut own).map(|()| own)
    }

    /// As [`scatter_slices`](Self::scatter_slices), into `target`.
    #[track_caller]
    fn scatter_slices_into<T: MpiDatatype>(
        &self,
        items_and_counts: Option<(&[T], &[usize])>,
        target: &mut Vec<T>,
    ) -> Result<()> {
        let _watch = Watch::begin("scatter_slices_into");
        let root = self.root_rank();
        Collective::run::<T, _>(self.as_communicator(), |collective| {
            let sent = if collective.rank() == root {
                items_and_counts.ok_or_else(|| nothing_to_scatter(root))
            } else {
                Ok(Default::default())
            };
            collective
                .exchange_slices("scatter_slices", Flow::Scatter(root), sent, target)
                .map(drop)
        })
    }
}

impl<R: Root + ?Sized> SliceRoot for R {}

#[cold]
fn nothing_to_scatter(root: Rank) -> Error {
    ArgumentKind::Length.error(format!(
        "`scatter_slices` was given `None` on its root, rank {root}; pass `Some` of the values and \
         a count for each rank"
    ))
}
