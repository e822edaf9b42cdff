//! Lists of elements, sorted out by the rank at their other end.

use mpi::Rank;

use super::graph::{Graph, Shares};
use super::shape::Shape;
use crate::base::error::{ArgumentKind, Error, Result};

/// A value for each of the few ranks that a long list names.
pub(crate) struct ByRank<V> {
    /// For each rank, its place in `named` counted from 1, or 0.
    places: Vec<u32>,
    named: Vec<(Rank, V)>,
}

impl<V: Default> ByRank<V> {
    pub(crate) fn new(ranks: usize) -> Self {
        Self { places: vec![0; ranks], named: Vec::new() }
    }

    /// `None` if there is no such rank.
    #[inline]
    pub(crate) fn of(&mut self, rank: Rank) -> Option<&mut V> {
        let place = self.places.get_mut(usize::try_from(rank).ok()?)?;
        if *place == 0 {
            self.named.push((rank, V::default()));
            *place = self.named.len() as u32;
        }
        Some(&mut self.named[*place as usize - 1].1)
    }

    /// In the order in which the ranks were first named.
    pub(crate) fn into_named(self) -> Vec<(Rank, V)> {
        self.named
    }
}

/// A rank's ghosts, which follow its own elements, sorted out by their owners.
pub(crate) struct GhostList {
    /// What to ask of each owner, as indices into its slice.
    pub(crate) requests: Vec<(Rank, Vec<usize>)>,
    /// No index is listed twice, which the graph relies on.
    receives: Shares,
}

/// The ghosts that one rank owns.
#[derive(Default)]
struct OfOwner {
    indices_there: Vec<usize>,
    /// The start and length of each stretch of them in this rank's slice.
    blocks_here: Vec<(usize, usize)>,
}

impl GhostList {
    /// Each ghost is given as its owner, among so many `ranks`, and its index there.
    pub(crate) fn new(ranks: usize, owned_len: usize, ghosts: &[(Rank, usize)]) -> Result<Self> {
        let mut owners = ByRank::<OfOwner>::new(ranks);
        let mut done = 0;
        for stretch in ghosts.chunk_by(|a, b| a.0 == b.0) {
            let rank = stretch[0].0;
            let Some(owner) = owners.of(rank) else {
                return Err(ArgumentKind::Rank.error(format!(
                    "the owner of ghost {done} is rank {rank}, but the communicator has only ranks \
                     0 to {}",
                    ranks - 1
                )));
            };
            owner.indices_there.extend(stretch.iter().map(|(_, index)| index));
            owner.blocks_here.push((owned_len.saturating_add(done), stretch.len()));
            done += stretch.len();
        }
        let mut list = Self { requests: Vec::new(), receives: Vec::new() };
        for (rank, OfOwner { indices_there, blocks_here }) in owners.into_named() {
            list.requests.push((rank, indices_there));
            list.receives.push((rank, Shape::blocks(&blocks_here)?));
        }
        Ok(list)
    }

    /// With what the other ranks have asked of this one.
    pub(crate) fn into_graph(self, sends: Shares) -> Graph {
        Graph::of_lists(sends, self.receives)
    }
}

impl Graph {
    /// Each sender's ghosts lie side by side, after this rank's own elements and in the order of
    /// `counts`. Also gives the length of the slice.
    pub(crate) fn of_counts(
        sends: Shares,
        owned_len: usize,
        counts: &[(Rank, usize)],
    ) -> Result<(Self, usize)> {
        let mut len = owned_len;
        let mut receives = Shares::new();
        for &(rank, count) in counts {
            receives.push((rank, Shape::blocks(&[(len, count)])?));
            len += count;
        }
        Ok((Self::of_lists(sends, receives), len))
    }

    /// No ghost is listed twice.
    fn of_lists(sends: Shares, receives: Shares) -> Self {
        let end = sends.iter().map(|(_, shape)| shape.end()).max().unwrap_or(0);
        let may_meet = receives.iter().any(|(_, shape)| shape.low() < end);
        Self::received_once(sends, receives, may_meet)
    }
}

/// The owner of each global index and its index there, if rank `r` owns the next `owned_lens[r]`.
pub(crate) fn owners_of_ranges(
    owned_lens: &[usize],
    indices: &[usize],
) -> Result<Vec<(Rank, usize)>> {
    let mut total = 0_usize;
    let ends = owned_lens.iter().map(|&len| {
        total = total.checked_add(len)?;
        Some(total)
    });
    let ends: Vec<usize> = ends.collect::<Option<_>>().ok_or_else(|| {
        ArgumentKind::TooLarge.error("the ranks own more elements than a `usize` can count")
    })?;
    if let Some(nth) = indices.iter().position(|&index| index >= total) {
        return Err(unowned(nth, indices[nth], total));
    }
    let locate = |&index: &usize| {
        let owner = ends.partition_point(|&end| end <= index);
        (owner as Rank, index - (ends[owner] - owned_lens[owner]))
    };
    Ok(indices.iter().map(locate).collect())
}

fn unowned(nth: usize, index: usize, total: usize) -> Error {
    ArgumentKind::OutOfBounds.error(format!(
        "ghost {nth} has the global index {index}, but the ranks own only {total} elements, counted \
         from 0; for ids that are not consecutive, use `Pattern::by_ids`"
    ))
}
