//! Which elements one rank sends to, and receives from, each other rank.

use std::ops::Range;
use std::sync::OnceLock;

use mpi::Rank;

use super::overlap::Footprint;
use super::shape::{Leaf, Shape};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::memory::Allocation;

/// Strided shapes are checked for overlap in parts that take about this much memory.
const FOOTPRINT_BYTES: usize = 64 << 10;

/// Shapes with the rank at their other end. Those of one rank travel in the order listed.
pub(crate) type Shares = Vec<(Rank, Shape)>;

/// One rank's part in an exchange.
pub(crate) struct Graph {
    sends: Shares,
    receives: Shares,
    /// What [`may_meet`](Self::may_meet) says, once that is known.
    verdict: OnceLock<Result<bool>>,
}

impl Graph {
    pub(crate) fn new(mut sends: Shares, mut receives: Shares) -> Self {
        for shares in [&mut sends, &mut receives] {
            shares.retain(|(_, shape)| !shape.is_empty());
            shares.sort_by_key(|(rank, _)| *rank);
        }
        Self { sends, receives, verdict: OnceLock::new() }
    }

    /// For shapes that are known to receive no element twice.
    pub(super) fn received_once(sends: Shares, receives: Shares, may_meet: bool) -> Self {
        Self { verdict: OnceLock::from(Ok(may_meet)), ..Self::new(sends, receives) }
    }

    /// In the order of their ranks. No shape is empty.
    pub(crate) fn sends(&self) -> &Shares {
        &self.sends
    }

    /// As [`sends`](Self::sends).
    pub(crate) fn receives(&self) -> &Shares {
        &self.receives
    }

    pub(crate) fn reversed(&self) -> Self {
        Self::new(self.receives.clone(), self.sends.clone())
    }

    /// The same in other slices. Index `i` becomes the indices `offset(i)..offset(i + 1)`, by the
    /// `source_offset` where it is sent and by the `target_offset` where it is received.
    ///
    /// # Panics
    /// If an offset is less than an earlier one, or too large for a slice.
    pub(crate) fn renumbered(
        &self,
        source_offset: &dyn Fn(usize) -> usize,
        target_offset: &dyn Fn(usize) -> usize,
    ) -> Self {
        let renumber = |shares: &Shares, offset: &dyn Fn(usize) -> usize| {
            let share = |(rank, shape): &(Rank, Shape)| {
                let mut blocks = Vec::with_capacity(shape.runs());
                shape.each_run(|run| {
                    let start = offset(run.start);
                    let len = offset(run.end()).checked_sub(start).expect("offsets never fall");
                    blocks.push((start, len));
                });
                Shape::blocks(&blocks).map(|shape| (*rank, shape))
            };
            shares.iter().map(share).collect::<Result<_>>().expect("the offsets fit in a slice")
        };
        Self::new(renumber(&self.sends, source_offset), renumber(&self.receives, target_offset))
    }

    /// Whether an element may be both sent and received, if one slice serves for both.
    ///
    /// # Errors
    /// If an element is received twice.
    pub(crate) fn may_meet(&self) -> Result<bool> {
        let check = || {
            let shapes =
                |shares: &Shares| Vec::from_iter(shares.iter().map(|(_, shape)| shape.clone()));
            let received = shapes(&self.receives);
            let end = received.iter().map(Shape::end).max().unwrap_or(0);
            self.meet_within(0..end, &shapes(&self.sends), &received)
        };
        self.verdict.get_or_init(check).clone()
    }

    /// As `may_meet`, for the indices of `window`. The shapes hold all that the graph has there.
    fn meet_within(
        &self,
        window: Range<usize>,
        sent: &[Shape],
        received: &[Shape],
    ) -> Result<bool> {
        let bytes_for = |shapes: &[Shape]| Footprint::bytes_for(&Vec::from_iter(shapes));
        let bytes = bytes_for(received);
        // A list takes more memory than its footprint, so there is nothing to save.
        let is_strided = |shape: &Shape| matches!(shape.leaf(), Leaf::One(_));
        if bytes.min(window.len() / 8) > FOOTPRINT_BYTES
            && sent.iter().chain(received).all(is_strided)
        {
            let middle = window.start.midpoint(window.end);
            let halves = [window.start..middle, middle..window.end];
            let parts = halves.each_ref().map(|half| trimmed(received, half));
            if parts.iter().any(|part| bytes_for(part) < bytes) {
                let mut may_meet = false;
                for (half, received) in halves.into_iter().zip(parts) {
                    may_meet |= self.meet_within(half.clone(), &trimmed(sent, &half), &received)?;
                }
                return Ok(may_meet);
            }
        }
        Allocation::probe(bytes).map_err(|_| {
            ArgumentKind::TooLarge.error(format!(
                "there is no memory for the {bytes} bytes that it takes to check the received \
                 blocks for overlap"
            ))
        })?;
        let written = Footprint::of(&Vec::from_iter(received));
        let written = written.map_err(|index| self.received_twice(index))?;
        Ok(!received.is_empty() && sent.iter().any(|shape| written.shared_with(shape).is_some()))
    }

    #[cold]
    fn received_twice(&self, index: usize) -> Error {
        let holders = self.receives.iter().filter(|(_, shape)| shape.holds(index));
        let mut sources = holders.map(|(rank, _)| rank);
        let first = sources.next().expect("the element is received");
        let second = sources.next().unwrap_or(first);
        ArgumentKind::Overlap.error(format!(
            "element {index} would be received twice, from rank {first} and from rank {second}; \
             give each element one source, or combine them by `accumulate` in the other direction"
        ))
    }
}

/// Strided `shapes`, in any order, without the steps of each axis that cannot reach `window`.
fn trimmed(shapes: &[Shape], window: &Range<usize>) -> Vec<Shape> {
    let trim = |shape: &Shape| {
        let Leaf::One(run) = shape.leaf() else { unreachable!("the shapes are strided") };
        let mut axes =
            Vec::from_iter(shape.axes().iter().map(|axis| (axis.count, axis.stride.abs())));
        axes.push((run.len, 1));
        axes.sort_by_key(|&(_, stride)| -stride);
        let mut low = shape.low();
        let mut reach = shape.end() - 1 - low;
        for (count, stride) in axes.iter_mut().filter(|(_, stride)| *stride > 0) {
            let stride = stride.unsigned_abs();
            let reach_of_others = reach - (*count - 1) * stride;
            let first = window.start.saturating_sub(low + reach_of_others).div_ceil(stride);
            let end = window.end.saturating_sub(low).div_ceil(stride).min(*count);
            *count = end.checked_sub(first).filter(|&count| count > 0)?;
            low += first * stride;
            reach = reach_of_others + (*count - 1) * stride;
        }
        Some(Shape::strided(low, &axes).expect("part of a shape is a shape"))
    };
    shapes.iter().filter_map(trim).collect()
}
