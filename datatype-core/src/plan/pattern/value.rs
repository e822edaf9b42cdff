//! The pattern itself, and the patterns that follow from one without a collective.

use std::fmt;
use std::sync::Arc;

use mpi::Rank;

use super::expected::Expected;
use super::series::{Correspondence, Series};
use crate::base::error::{ArgumentKind, Result};
use crate::cells::geometry::{Graph, Shape};
use crate::engine::collective::Host;
use crate::plan::lifetime::Open;
use crate::runtime::ffi::Permit;

/// Who sends which cells to whom. It has no element type, so one pattern serves any number of
/// [plans](crate::Exchange::on).
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::{Exchange, Pattern};
///
/// mpi_datatype::run(|world| {
///     // Each rank owns one cell, and wants that of the next.
///     let id = |rank: i32| 1000 * (rank % world.size()) as u64;
///     let pattern = Pattern::by_ids(world, &[id(world.rank())], &[id(world.rank() + 1)])?;
///
///     let mut heat = vec![0.5; pattern.len()];
///     Exchange::<f64>::on(&pattern)?.update(&mut heat)?;
///     let mut marks = vec![true; pattern.len()];
///     Exchange::<bool>::on(&pattern)?.update(&mut marks)?;
///     Ok(())
/// });
/// ```
///
/// Building a pattern is collective, and fails on all ranks if it fails on any. Cloning one is cheap,
/// and dropping one is local. It may outlive its communicator, and its plans may outlive it.
#[derive(Clone)]
pub struct Pattern {
    graph: Arc<Graph>,
    /// The array that an update reads, and the one that it writes.
    source: Expected,
    target: Expected,
    arrangement: Arrangement,
    is_reversed: bool,
    series: Arc<Open<Series>>,
}

/// How the two sides of a pattern lie in its arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrangement {
    /// In one slice, whose ghosts follow its own elements.
    GhostsLast { owned_len: usize },
    /// In one slice, in any way.
    Mingled,
    /// In two slices, though one may serve for both.
    Redistributed,
    /// In two slices.
    Apart,
}

/// One rank's part of a pattern, before the ranks have agreed to it.
pub(super) struct Draft {
    pub(super) graph: Graph,
    pub(super) source: Expected,
    pub(super) target: Expected,
    pub(super) arrangement: Arrangement,
}

impl Draft {
    pub(super) fn of_list(graph: Graph, owned_len: usize, len: usize) -> Self {
        let (source, target) = (Expected::of_len(len), Expected::of_len(len));
        Self { graph, source, target, arrangement: Arrangement::GhostsLast { owned_len } }
    }
}

impl Pattern {
    pub(super) fn new(draft: Draft, series: Open<Series>) -> Self {
        let Draft { graph, source, target, arrangement } = draft;
        let (graph, series) = (Arc::new(graph), Arc::new(series));
        Self { graph, source, target, arrangement, is_reversed: false, series }
    }

    /// The length of the slice, ghosts included. For a pattern between two slices, that of the longer.
    pub fn len(&self) -> usize {
        self.source.len.max(self.target.len)
    }

    /// Whether the slice is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of the slice that [`copy`](crate::Exchange::copy) reads.
    pub fn source_len(&self) -> usize {
        self.source.len
    }

    /// The length of the slice that [`copy`](crate::Exchange::copy) writes.
    pub fn target_len(&self) -> usize {
        self.target.len
    }

    /// What an update sends, in the order of the receivers' ranks. A rank may have several shapes,
    /// which travel in this order.
    pub fn sends(&self) -> &[(Rank, Shape)] {
        self.graph.sends()
    }

    /// What an update receives, as in [`sends`](Self::sends).
    pub fn receives(&self) -> &[(Rank, Shape)] {
        self.graph.receives()
    }

    /// The same with the ghosts in a slice of their own, for [`copy`](crate::Exchange::copy) and
    /// [`accumulate_into`](crate::Exchange::accumulate_into). Local, and ranks may differ in it.
    ///
    /// Of a list, one slice then has just the rank's own elements, and the other just its ghosts. Of
    /// blocks, each slice keeps the whole layout. Its plans refuse steps on a single slice.
    #[must_use = "this returns a new pattern"]
    pub fn apart(&self) -> Self {
        let mut apart = Self { arrangement: Arrangement::Apart, ..self.clone() };
        let Arrangement::GhostsLast { owned_len } = self.arrangement else { return apart };
        let of_owned = |index| index;
        let of_ghost = |index| index - owned_len;
        apart.source = Expected::of_len(owned_len);
        apart.target = Expected::of_len(self.len() - owned_len);
        apart.graph = Arc::new(if self.is_reversed {
            std::mem::swap(&mut apart.source, &mut apart.target);
            self.graph.renumbered(&of_ghost, &of_owned)
        } else {
            self.graph.renumbered(&of_owned, &of_ghost)
        });
        apart
    }

    /// The pattern whose updates go the other way, such as back to the blocks that an array was
    /// redistributed from. Local, but neighbours must make their plans in the same direction.
    ///
    /// No plan can be made on it if an element would be received twice. To bring several ghosts back
    /// to one owner, [`accumulate`](crate::Exchange::accumulate) on the pattern as it is.
    #[must_use = "this returns a new pattern"]
    pub fn reversed(&self) -> Self {
        Self {
            graph: Arc::new(self.graph.reversed()),
            source: self.target.clone(),
            target: self.source.clone(),
            arrangement: self.arrangement,
            is_reversed: !self.is_reversed,
            series: Arc::clone(&self.series),
        }
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    pub(crate) fn source(&self) -> &Expected {
        &self.source
    }

    pub(crate) fn target(&self) -> &Expected {
        &self.target
    }

    /// Of one array that holds both sides, if one may.
    pub(crate) fn both(&self) -> Option<Expected> {
        (self.arrangement != Arrangement::Apart).then(|| self.source.and(&self.target))
    }

    pub(crate) fn is_reversed(&self) -> bool {
        self.is_reversed
    }

    /// Whether the two sides are numbered as parts of one slice.
    pub(crate) fn has_one_slice(&self) -> bool {
        matches!(self.arrangement, Arrangement::GhostsLast { .. } | Arrangement::Mingled)
    }

    /// Numbers a new plan. Also gives the host, if the plan may use its shared memory.
    pub(crate) fn next_plan(&self, permit: Permit) -> (Correspondence, Option<Arc<Host>>) {
        self.series.lock().next_plan(permit)
    }

    /// The host, if this rank's plans may use its shared memory.
    pub(crate) fn host(&self) -> Option<Arc<Host>> {
        self.series.lock().host()
    }

    /// A list with another `graph`, which names no new neighbour. Local. Its plans count as this one's.
    pub(crate) fn with_list(&self, graph: Graph, owned_len: usize, len: usize) -> Self {
        let Draft { graph, source, target, arrangement } = Draft::of_list(graph, owned_len, len);
        let series = Arc::clone(&self.series);
        Self { graph: Arc::new(graph), source, target, arrangement, is_reversed: false, series }
    }

    /// Fails unless `counts` can be given to `expand`.
    pub(crate) fn check_counts(&self, counts: &[usize]) -> Result<()> {
        let (needed, cells) = match self.arrangement {
            Arrangement::GhostsLast { owned_len } if !self.is_reversed => (owned_len, "own cells"),
            _ => (self.source.len, "cells in its slice"),
        };
        if counts.len() != needed {
            return Err(ArgumentKind::Length.error(format!(
                "`expand` needs a count for each of the rank's {needed} {cells}, but got {}",
                counts.len()
            )));
        }
        total_of(counts).map(drop)
    }

    /// The pattern in which each cell of the source and of the target has so many elements, and the
    /// offsets of the target's cells.
    pub(crate) fn expanded(
        &self,
        source_counts: &[usize],
        target_counts: &[usize],
    ) -> Result<(Self, Vec<usize>)> {
        assert!(source_counts.len() == self.source.len && target_counts.len() == self.target.len);
        let source = offsets_of(source_counts)?;
        let target = offsets_of(target_counts)?;
        let expanded = Self {
            graph: Arc::new(self.graph.renumbered(&|index| source[index], &|index| target[index])),
            source: Expected::of_len(source[self.source.len]),
            target: Expected::of_len(target[self.target.len]),
            arrangement: match self.arrangement {
                Arrangement::GhostsLast { owned_len } => {
                    Arrangement::GhostsLast { owned_len: source[owned_len] }
                }
                other => other,
            },
            is_reversed: self.is_reversed,
            series: Arc::clone(&self.series),
        };
        Ok((expanded, target))
    }
}

fn total_of(counts: &[usize]) -> Result<usize> {
    let total = counts.iter().copied().fold(0, usize::saturating_add);
    isize::try_from(total).map(|_| total).map_err(|_| {
        ArgumentKind::TooLarge.error(format!(
            "the counts add up to more than the greatest length of a slice, {}",
            isize::MAX
        ))
    })
}

/// Where the elements of each cell begin, and then where the last end.
fn offsets_of(counts: &[usize]) -> Result<Vec<usize>> {
    let total = total_of(counts)?;
    let mut next = 0;
    let starts = counts.iter().map(|count| {
        next += count;
        next - count
    });
    Ok(starts.chain([total]).collect())
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths = |shares: &[(Rank, Shape)]| {
            Vec::from_iter(shares.iter().map(|(rank, shape)| (*rank, shape.len())))
        };
        f.debug_struct("Pattern")
            .field("source_len", &self.source.len)
            .field("target_len", &self.target.len)
            .field("sends", &lengths(self.sends()))
            .field("receives", &lengths(self.receives()))
            .finish()
    }
}
