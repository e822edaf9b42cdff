//! The cells that one block owns and another wants. Both ends of a transfer list them by this code.

use std::ops::Range;

use super::boundary::{Boundary, Wanted, Widening};
use super::box_tree::Bounds;
use super::shape::Order;
use crate::base::error::{ArgumentKind, Result};

/// The most boxes that one block's ghosts take from another. Only ghosts that wrap around a periodic
/// array many times come near it.
const MOST_BOXES: usize = 1 << 20;

/// Between blocks of different orders, cells travel in strips this wide, so that both ends use
/// whole cache lines.
const STRIP_CELLS: usize = 64;
const MOST_STRIPS: usize = 4096;

/// What all ranks know of a block.
#[derive(Clone, Copy)]
pub(super) struct Outline<'a> {
    pub(super) start: &'a [usize],
    pub(super) shape: &'a [usize],
    pub(super) ghosts: &'a [usize],
    pub(super) order: Order,
}

/// An array, and what its blocks want of each other.
#[derive(Clone, Copy)]
pub(super) struct Space<'a> {
    pub(super) global: &'a [usize],
    pub(super) wanted: Wanted<'a>,
}

impl Space<'_> {
    /// The positions that a block owns on one axis, with those behind a wall that it touches.
    fn owned_along(self, block: Outline<'_>, axis: usize) -> Range<isize> {
        let start = block.start[axis] as isize;
        let end = start + block.shape[axis] as isize;
        if self.wanted.boundary(axis) != Boundary::Wall || block.shape.contains(&0) {
            return start..end;
        }
        let behind_wall = |touches: bool| if touches { block.ghosts[axis] as isize } else { 0 };
        start - behind_wall(start == 0)..end + behind_wall(end == self.global[axis] as isize)
    }

    /// The positions of one of a holder's wanted boxes on one axis.
    pub(super) fn held_along(
        self,
        block: Outline<'_>,
        axis: usize,
        widening: Widening,
    ) -> Range<isize> {
        if !widening.includes(axis) {
            return self.owned_along(block, axis);
        }
        let start = block.start[axis] as isize;
        let width = block.ghosts[axis] as isize;
        start - width..start + block.shape[axis] as isize + width
    }

    pub(super) fn bounds(self, block: Outline<'_>, widening: Widening) -> Bounds {
        (0..self.global.len()).map(|axis| self.held_along(block, axis, widening)).collect()
    }

    /// The numbers of periods by which `owned` can be moved to meet `held`.
    pub(super) fn images(
        self,
        axis: usize,
        owned: &Range<isize>,
        held: &Range<isize>,
    ) -> Range<isize> {
        if owned.is_empty() || held.is_empty() {
            return 0..0;
        }
        let period = self.global[axis] as isize;
        if self.wanted.boundary(axis) != Boundary::Periodic || period == 0 {
            return 0..isize::from(owned.start < held.end && held.start < owned.end);
        }
        let first = (held.start - owned.end).div_euclid(period) + 1;
        first..(held.end - owned.start - 1).div_euclid(period) + 1
    }
}

/// Consecutive cells of one axis that two blocks share, counted from the start of each.
#[derive(Clone, Copy)]
pub(super) struct CommonCells {
    pub(super) in_owner: isize,
    pub(super) in_holder: isize,
    pub(super) len: usize,
}

/// A block that owns cells, and one that wants copies.
pub(super) struct Pair<'a> {
    pub(super) space: Space<'a>,
    pub(super) owner: Outline<'a>,
    pub(super) holder: Outline<'a>,
    /// The two are one block of a halo.
    pub(super) is_one_block: bool,
}

impl Pair<'_> {
    pub(super) fn each_box(&self, mut visit: impl FnMut(&[CommonCells])) -> Result<()> {
        // A block meets itself in what it owns, at the same place on both sides.
        let mut visit = |spans: &[CommonCells]| {
            if !(self.is_one_block && spans.iter().all(|span| span.in_owner == span.in_holder)) {
                visit(spans);
            }
        };
        let widenings = self.space.wanted.widenings(self.space.global.len());
        widenings.into_iter().try_for_each(|widening| self.each_box_within(widening, &mut visit))
    }

    /// Visits what the owner and its periodic images have of one of the holder's wanted boxes.
    fn each_box_within(
        &self,
        widening: Widening,
        visit: &mut impl FnMut(&[CommonCells]),
    ) -> Result<()> {
        let Self { space, owner, holder, .. } = *self;
        let owned = |axis| space.owned_along(owner, axis);
        let held = |axis| space.held_along(holder, axis, widening);
        let images = |axis| space.images(axis, &owned(axis), &held(axis));
        let axes = 0..space.global.len();
        let boxes = axes.clone().map(|axis| images(axis).len()).fold(1, usize::saturating_mul);
        if boxes > MOST_BOXES {
            return Err(ArgumentKind::TooLarge.error(format!(
                "ghosts of widths {:?} wrap around an array of shape {:?} in more than \
                 {MOST_BOXES} pieces; use narrower ghosts",
                holder.ghosts, space.global
            )));
        }
        for mut rest in 0..boxes {
            let spans = axes.clone().map(|axis| {
                let images = images(axis);
                let image = images.start + (rest % images.len()) as isize;
                rest /= images.len();
                let shift = image * space.global[axis] as isize;
                let first = held(axis).start.max(owned(axis).start + shift);
                let end = held(axis).end.min(owned(axis).end + shift);
                CommonCells {
                    in_owner: first - shift - owner.start[axis] as isize,
                    in_holder: first - holder.start[axis] as isize,
                    len: (end - first) as usize,
                }
            });
            visit(&spans.collect::<Vec<_>>());
        }
        Ok(())
    }

    /// Visits the parts of a box in the order that they travel, each with its axes, slowest first.
    pub(super) fn each_strip(
        &self,
        spans: &[CommonCells],
        mut visit: impl FnMut(&[CommonCells], &[usize]),
    ) {
        let mut axes = Vec::from_iter(self.owner.order.slowest_first(spans.len()));
        if self.owner.order == self.holder.order || axes.len() < 2 {
            return visit(spans, &axes);
        }
        // The owner's slowest axis is the holder's fastest.
        let (&mut fastest, slower) = axes.split_last_mut().expect("there are two axes");
        slower.rotate_left(1);
        let CommonCells { in_owner, in_holder, len } = spans[fastest];
        let (mut strip, width) = (spans.to_vec(), STRIP_CELLS.max(len.div_ceil(MOST_STRIPS)));
        for skipped in (0..len).step_by(width) {
            strip[fastest] = CommonCells {
                in_owner: in_owner + skipped as isize,
                in_holder: in_holder + skipped as isize,
                len: width.min(len - skipped),
            };
            visit(&strip, &axes);
        }
    }
}
