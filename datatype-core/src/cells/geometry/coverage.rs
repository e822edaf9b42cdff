//! Finds a cell that is wanted and has no owner, without visiting the cells.
//!
//! Owners do not overlap, so they cover a set of cells exactly if their parts of it add up to it.

use std::ops::Range;

use super::boundary::Boundary;
use super::box_tree::Bounds;

/// The cells whose coordinate on each axis is in one of that axis's ranges.
#[derive(Clone)]
pub(super) struct CellSet {
    /// The ranges of an axis do not overlap.
    axes: Vec<Vec<Range<isize>>>,
}

/// The cells that `positions` stand for, on an axis of `length`.
pub(super) fn within_axis(
    positions: Range<isize>,
    length: isize,
    boundary: Boundary,
) -> Vec<Range<isize>> {
    match boundary {
        _ if length == 0 => Vec::new(),
        Boundary::Open => vec![common(&positions, &(0..length))],
        Boundary::Wall => vec![positions],
        Boundary::Periodic => {
            let start = positions.start.rem_euclid(length);
            let end = start + (positions.end - positions.start).min(length);
            vec![start..end.min(length), 0..end - length]
        }
    }
}

fn common(a: &Range<isize>, b: &Range<isize>) -> Range<isize> {
    a.start.max(b.start)..a.end.min(b.end)
}

impl CellSet {
    pub(super) fn new(axes: Vec<Vec<Range<isize>>>) -> Self {
        Self { axes }
    }

    /// How many of its cells lie in a box, which `along` gives for each axis.
    fn count_within(&self, along: impl Fn(usize) -> Range<isize>) -> usize {
        let on_axis = |(axis, ranges): (usize, &Vec<Range<isize>>)| -> usize {
            ranges.iter().map(|range| common(range, &along(axis)).len()).sum()
        };
        self.axes.iter().enumerate().map(on_axis).fold(1, usize::saturating_mul)
    }

    fn is_covered_by(&self, owners: &[Bounds]) -> bool {
        let owned = owners.iter().map(|owner| self.count_within(|axis| owner[axis].clone()));
        owned.fold(0, usize::saturating_add) >= self.count_within(|_| isize::MIN..isize::MAX)
    }

    fn restricted(&self, axis: usize, to: Range<isize>) -> Self {
        let mut part = self.clone();
        part.axes[axis].iter_mut().for_each(|range| *range = common(range, &to));
        part
    }

    /// The first of its cells, in row-major order, that none of `owners` has.
    pub(super) fn first_gap(mut self, owners: &[Bounds]) -> Option<Vec<isize>> {
        if self.is_covered_by(owners) {
            return None;
        }
        let mut cell = Vec::new();
        for axis in 0..self.axes.len() {
            // Halves the coordinates, among which is the first with a gap, until one is left.
            let ranges = self.axes[axis].iter();
            let lowest = ranges.clone().map(|range| range.start).min()?;
            let mut left = lowest..ranges.map(|range| range.end).max()?;
            while left.len() > 1 {
                let middle = left.start + (left.end - left.start) / 2;
                if self.restricted(axis, left.start..middle).is_covered_by(owners) {
                    left.start = middle;
                } else {
                    left.end = middle;
                }
            }
            cell.push(left.start);
            self = self.restricted(axis, left);
        }
        Some(cell)
    }
}
