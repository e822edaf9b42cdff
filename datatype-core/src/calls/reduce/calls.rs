//! The reductions, as methods of the `mpi` crate's communicators and roots.

use mpi::collective::Root;
use mpi::topology::Communicator;

use super::exact;
use super::operand::Reducible;
use super::run::Reduction;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::engine::collective::Collective;
use crate::engine::ffi::Reach;
use crate::types::codec::MpiMessage;

const REACHED: &str = "every rank gets a result";

/// Reductions and scans over a communicator, with a closure as the operation.
///
/// The closure must be associative and the same on every rank. Its first argument stands for
/// lower ranks than its second, unless the method says `commutative`. It runs on the calling
/// thread, as often as the algorithm needs: on some ranks, never.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// #[derive(Clone, Copy, MpiDatatype)]
/// #[repr(C)]
/// struct Event { t: f64, rank: i32 }
///
/// fn earlier(a: &Event, b: &Event) -> Event {
///     // A NaN comes last, and the lower rank wins a tie.
///     let by_time = a.t.partial_cmp(&b.t).unwrap_or(a.t.is_nan().cmp(&b.t.is_nan()));
///     if by_time.then(a.rank.cmp(&b.rank)).is_le() { *a } else { *b }
/// }
///
/// mpi_datatype::run(|world| {
///     let mine = Event { t: 0.25, rank: world.rank() };
///     let first = world.all_reduce_with(&mine, earlier)?;
///
///     let counts = vec![3u128, 0, 7];
///     let totals: Vec<u128> = world.all_reduce_commutative_with(&counts, |a, b| a + b)?;
///     let offset = world.exclusive_scan_with(&counts[0], |a, b| a + b)?.unwrap_or(0);
///     Ok(())
/// });
/// ```
///
/// # Errors
/// On every rank, if the ranks differ in call, type, length or root, if the type holds an
/// `#[mpi(equivalence)]` field, or on an intercommunicator.
///
/// # Aborts
/// In the `_with` calls, a panic in the closure prints its message and aborts the job, since the other ranks are
/// waiting for its result.
pub trait ReduceCommunicator: Communicator {
    /// Combines the operands of all ranks in rank order, and gives every rank the result.
    #[track_caller]
    fn all_reduce_with<V: Reducible + ?Sized>(
        &self,
        operand: &V,
        combine: impl FnMut(&V::Element, &V::Element) -> V::Element,
    ) -> Result<V::Output> {
        let _watch = Watch::begin("all_reduce_with");
        Reduction { call: "all_reduce_with", reach: Reach::All, commutative: false }
            .run(self, operand, combine)
            .map(|result| result.expect(REACHED))
    }

    /// As [`all_reduce_with`](Self::all_reduce_with), but in any order, which lets MPI choose
    /// among more algorithms.
    ///
    /// `combine(a, b)` must equal `combine(b, a)`. A closure that chooses one of the two must break
    /// ties, as by rank, or each rank may end with another winner.
    #[track_caller]
    fn all_reduce_commutative_with<V: Reducible + ?Sized>(
        &self,
        operand: &V,
        combine: impl FnMut(&V::Element, &V::Element) -> V::Element,
    ) -> Result<V::Output> {
        let _watch = Watch::begin("all_reduce_commutative_with");
        Reduction { call: "all_reduce_commutative_with", reach: Reach::All, commutative: true }
            .run(self, operand, combine)
            .map(|result| result.expect(REACHED))
    }

    /// Gives rank `r` the combination of the operands of ranks 0 to `r`.
    #[track_caller]
    fn scan_with<V: Reducible + ?Sized>(
        &self,
        operand: &V,
        combine: impl FnMut(&V::Element, &V::Element) -> V::Element,
    ) -> Result<V::Output> {
        let _watch = Watch::begin("scan_with");
        Reduction { call: "scan_with", reach: Reach::InclusivePrefix, commutative: false }
            .run(self, operand, combine)
            .map(|result| result.expect(REACHED))
    }

    /// Gives rank `r` the combination of the operands of the ranks below it, and rank 0 `None`.
    #[track_caller]
    fn exclusive_scan_with<V: Reducible + ?Sized>(
        &self,
        operand: &V,
        combine: impl FnMut(&V::Element, &V::Element) -> V::Element,
    ) -> Result<Option<V::Output>> {
        let _watch = Watch::begin("exclusive_scan_with");
        Reduction { call: "exclusive_scan_with", reach: Reach::ExclusivePrefix, commutative: false }
            .run(self, operand, combine)
    }

    /// The sum of all ranks' `values`, as if it were exact and then rounded once, to the nearest
    /// `f64`. So it has the same bits however the values are ordered or divided among ranks.
    ///
    /// Nothing overflows on the way: the result is infinite only if a value is, or if the sum itself
    /// is too large. A NaN, or infinities of both signs, give NaN. As for [`Iterator::sum`], the
    /// result is `-0.0` only if there is no other value than that.
    ///
    /// If the iterator panics, the other ranks get an error, and then this one unwinds.
    ///
    /// ```
    /// use mpi_datatype::mpi::traits::*;
    /// use mpi_datatype::prelude::*;
    ///
    /// mpi_datatype::run(|world| {
    ///     let total = world.exact_sum([1e100, 0.5, -1e100])?;
    ///     assert_eq!(total, 0.5 * f64::from(world.size()));
    ///
    ///     let (a, b) = (vec![0.1, 0.2], vec![3.0, 4.0]);
    ///     let dot = world.exact_sum(a.iter().zip(&b).map(|(a, b)| a * b))?;
    ///     Ok(())
    /// });
    /// ```
    #[track_caller]
    fn exact_sum(&self, values: impl IntoIterator<Item = f64>) -> Result<f64> {
        let _watch = Watch::begin("exact_sum");
        exact::sum(self, values)
    }

    /// Merges values of any length in rank order, and gives every rank the result.
    ///
    /// It takes a logarithmic number of steps. If `combine` panics, the other ranks get an error,
    /// and then this one unwinds.
    ///
    /// ```
    /// use std::collections::BTreeSet;
    ///
    /// use mpi_datatype::mpi::traits::*;
    /// use mpi_datatype::prelude::*;
    ///
    /// mpi_datatype::run(|world| {
    ///     let seen = BTreeSet::from([world.rank(), 100]);
    ///     let all = world.all_reduce_messages(seen, |mut lower, higher| {
    ///         lower.extend(higher);
    ///         lower
    ///     })?;
    ///     assert_eq!(all.len(), world.size() as usize + 1);
    ///     Ok(())
    /// });
    /// ```
    #[track_caller]
    fn all_reduce_messages<M: MpiMessage>(
        &self,
        value: M,
        combine: impl FnMut(M, M) -> M,
    ) -> Result<M> {
        let _watch = Watch::begin("all_reduce_messages");
        let all = Collective::run::<M, _>(self, |collective| {
            collective.merge_messages("all_reduce_messages", None, value, combine)
        })?;
        Ok(all.expect(REACHED))
    }
}

impl<C: Communicator + ?Sized> ReduceCommunicator for C {}

/// Reductions whose result only the root gets, on the terms of [`ReduceCommunicator`].
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let range = (1.5f64, 4.0f64);
///     let root = world.process_at_rank(0);
///     if let Some((low, high)) = root.reduce_with(&range, |a, b| (a.0.min(b.0), a.1.max(b.1)))? {
///         println!("from {low} to {high}");
///     }
///     Ok(())
/// });
/// ```
pub trait ReduceRoot: Root {
    /// Combines the operands of all ranks in rank order. The result is `Some` on the root.
    #[track_caller]
    fn reduce_with<V: Reducible + ?Sized>(
        &self,
        operand: &V,
        combine: impl FnMut(&V::Element, &V::Element) -> V::Element,
    ) -> Result<Option<V::Output>> {
        let _watch = Watch::begin("reduce_with");
        let reach = Reach::Root(self.root_rank());
        let reduction = Reduction { call: "reduce_with", reach, commutative: false };
        reduction.run(self.as_communicator(), operand, combine)
    }

    /// As [`reduce_with`](Self::reduce_with), but in any order, which lets MPI choose among more
    /// algorithms.
    #[track_caller]
    fn reduce_commutative_with<V: Reducible + ?Sized>(
        &self,
        operand: &V,
        combine: impl FnMut(&V::Element, &V::Element) -> V::Element,
    ) -> Result<Option<V::Output>> {
        let _watch = Watch::begin("reduce_commutative_with");
        let reach = Reach::Root(self.root_rank());
        let reduction = Reduction { call: "reduce_commutative_with", reach, commutative: true };
        reduction.run(self.as_communicator(), operand, combine)
    }

    /// As [`all_reduce_messages`](ReduceCommunicator::all_reduce_messages). The result is `Some` on
    /// the root.
    #[track_caller]
    fn reduce_messages<M: MpiMessage>(
        &self,
        value: M,
        combine: impl FnMut(M, M) -> M,
    ) -> Result<Option<M>> {
        let _watch = Watch::begin("reduce_messages");
        Collective::run::<M, _>(self.as_communicator(), |collective| {
            collective.merge_messages("reduce_messages", Some(self.root_rank()), value, combine)
        })
    }
}

impl<R: Root + ?Sized> ReduceRoot for R {}
