//! Patterns from lists of elements or of shapes.

use std::collections::{BTreeMap, BTreeSet};

use mpi::Rank;

use super::build::Build;
use super::expected::Expected;
use super::value::{Arrangement, Draft, Pattern};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::cells::geometry::{ByRank, GhostList, Graph, Shape, Shares, owners_of_ranges};
use crate::engine::ffi::{Flow, nobody};

/// The `indices` as a shape, or else one of them that is not below `owned_len`.
fn shape_within(indices: &[usize], owned_len: usize) -> Result<Shape, usize> {
    let shape = Shape::indexed(indices).ok().filter(|shape| shape.end() <= owned_len);
    shape.ok_or_else(|| indices.iter().copied().max().unwrap_or(0))
}

fn check_owned_len(owned_len: usize) -> Result<()> {
    isize::try_from(owned_len).map(drop).map_err(|_| {
        ArgumentKind::TooLarge.error(format!(
            "{owned_len} own elements overflow the greatest length of a slice, {}",
            isize::MAX
        ))
    })
}

impl Build<'_> {
    /// See [`Pattern::from_owners`]. `ghosts` is an error if this rank could not find their owners.
    pub(super) fn owners(
        &self,
        owned_len: usize,
        ghosts: Result<&[(Rank, usize)]>,
    ) -> Result<Pattern> {
        let len = owned_len.saturating_add(ghosts.as_ref().map_or(0, |ghosts| ghosts.len()));
        let list = check_owned_len(owned_len)
            .and(ghosts)
            .and_then(|ghosts| GhostList::new(self.collective.size(), owned_len, ghosts));
        let requests = list.as_ref().map(|list| &list.requests[..]).map_err(Error::clone);
        let asked = self.collective.exchange_sparsely(self.call, requests)?;
        let send = |(asker, indices): (Rank, Vec<usize>)| {
            match shape_within(&indices, owned_len) {
            Ok(shape) => Ok((asker, shape)),
            Err(index) => Err(ArgumentKind::OutOfBounds.error(format!(
                "rank {asker} wants index {index} of rank {}, which owns only {owned_len} elements; \
                 a ghost's index counts from 0 in its owner's slice",
                self.collective.rank()
            ))),
        }
        };
        let sends = asked.into_iter().map(send).collect::<Result<Shares>>();
        self.finish(
            sends.and_then(|sends| Ok(Draft::of_list(list?.into_graph(sends), owned_len, len))),
        )
    }

    /// See [`Pattern::from_sends`].
    pub(super) fn sends(&self, owned_len: usize, sends: &[(Rank, usize)]) -> Result<Pattern> {
        let sends = check_owned_len(owned_len).and_then(|()| self.by_receiver(owned_len, sends));
        let counts = sends.iter().flatten().map(|(rank, shape)| (*rank, shape.len()));
        let counts = Vec::from_iter(counts);
        let told = sends.as_ref().map(|_| &counts[..]).map_err(Error::clone);
        let coming = self.collective.exchange_sparsely(self.call, told)?;
        let graph = sends.and_then(|sends| Graph::of_counts(sends, owned_len, &coming));
        self.finish(graph.map(|(graph, len)| Draft::of_list(graph, owned_len, len)))
    }

    fn by_receiver(&self, owned_len: usize, sends: &[(Rank, usize)]) -> Result<Shares> {
        let mut receivers = ByRank::<Vec<usize>>::new(self.collective.size());
        for stretch in sends.chunk_by(|a, b| a.0 == b.0) {
            match receivers.of(stretch[0].0) {
                Some(indices) => indices.extend(stretch.iter().map(|(_, index)| index)),
                None => self.collective.check_rank("receiver", stretch[0].0)?,
            }
        }
        let send = |(receiver, indices): (Rank, Vec<usize>)| {
            match shape_within(&indices, owned_len) {
            Ok(shape) => Ok((receiver, shape)),
            Err(index) => Err(ArgumentKind::OutOfBounds.error(format!(
                "index {index} is to be sent to rank {receiver}, but the rank owns only {owned_len} \
                 elements, counted from 0"
            ))),
        }
        };
        receivers.into_named().into_iter().map(send).collect()
    }

    /// See [`Exchange::ghosts`](crate::Exchange::ghosts).
    pub(crate) fn ranges(&self, owned_len: usize, global_indices: &[usize]) -> Result<Pattern> {
        let mut owned_lens: Vec<usize> = Vec::new();
        self.collective.exchange(self.call, Flow::AllGather, Ok([&owned_len]), &mut owned_lens)?;
        let ghosts = owners_of_ranges(&owned_lens, global_indices);
        self.owners(owned_len, ghosts.as_deref().map_err(Error::clone))
    }

    /// See [`Exchange::new`](crate::Exchange::new).
    pub(crate) fn shapes(
        &self,
        sends: &[(Rank, Shape)],
        receives: &[(Rank, Shape)],
    ) -> Result<Pattern> {
        let shares = |role, shapes: &[(Rank, Shape)]| -> Result<Shares> {
            let real = shapes.iter().filter(|(rank, _)| *rank != nobody());
            let checked = |share: &(Rank, Shape)| {
                self.collective.check_rank(role, share.0).map(|()| share.clone())
            };
            real.map(checked).collect()
        };
        let graph = shares("destination", sends)
            .and_then(|sends| Ok(Graph::new(sends, shares("source", receives)?)));
        let sent = Vec::from_iter(graph.iter().flat_map(|graph| lengths_by_rank(graph.sends())));
        let told = graph.as_ref().map(|_| &sent[..]).map_err(Error::clone);
        let coming = BTreeMap::from_iter(self.collective.exchange_sparsely(self.call, told)?);
        self.finish(graph.and_then(|graph| {
            self.compare_lengths(&coming, &lengths_by_rank(graph.receives()))?;
            let source = Expected::of_shapes(graph.sends());
            let target = Expected::of_shapes(graph.receives());
            Ok(Draft { graph, source, target, arrangement: Arrangement::Redistributed })
        }))
    }

    /// Local.
    fn compare_lengths(&self, coming: &Lengths, expected: &Lengths) -> Result<()> {
        for rank in BTreeSet::from_iter(coming.keys().chain(expected.keys())) {
            let coming = coming.get(rank).map_or(&[][..], Vec::as_slice);
            let expected = expected.get(rank).map_or(&[][..], Vec::as_slice);
            if coming != expected {
                return Err(ArgumentKind::RanksDiffer.error(format!(
                    "rank {rank} sends shapes of {coming:?} elements, but rank {} expects \
                     {expected:?} from it; list the same lengths in the same order at both ends",
                    self.collective.rank()
                )));
            }
        }
        Ok(())
    }
}

/// Those of the shapes that go to, or come from, each rank.
type Lengths = BTreeMap<Rank, Vec<usize>>;

fn lengths_by_rank(shares: &Shares) -> Lengths {
    let mut lengths = Lengths::new();
    for (rank, shape) in shares {
        lengths.entry(*rank).or_default().push(shape.len());
    }
    lengths
}
