//! Finds a cell that is wanted and has no owner, without visiting the cells.
//!
//! Owners do not overlap, so they cover a set of cells exactly if their parts of it add up to it.

use std::ops::Range;

/// The cells whose coordinate on each axis is in one of that axis's ranges.
#[derive(Clone)]
pub(super) struct CellSet {
    /// The ranges of an axis do not overlap.
    axes: Vec<Vec<Range<usize>>>,
}

/// The cells that one block owns, as a range on each axis.
pub(super) type OwnedBox = Vec<Range<usize>>;

/// The cells of an axis of `length` that `positions` stand for. Those beyond its ends wrap around if
/// it is `periodic`, and otherwise stand for none.
pub(super) fn within_axis(
    positions: Range<isize>,
    length: usize,
    periodic: bool,
) -> Vec<Range<usize>> {
    if !periodic || length == 0 {
        let clipped = |position: isize| position.clamp(0, length as isize) as usize;
        let inside = clipped(positions.start)..clipped(positions.end);
        return vec![inside];
    }
    let start = positions.start.rem_euclid(length as isize) as usize;
    let end = start + positions.len().min(length);
    vec![start..end.min(length), 0..end.saturating_sub(length)]
}

fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

impl CellSet {
    pub(super) fn new(axes: Vec<Vec<Range<usize>>>) -> Self {
        Self { axes }
    }

    /// How many of its cells lie in a box, which `along` gives for each axis.
    pub(super) fn count_within(&self, along: impl Fn(usize) -> Range<usize>) -> usize {
        let on_axis = |(axis, ranges): (usize, &Vec<Range<usize>>)| -> usize {
            ranges.iter().map(|range| common(range, &along(axis)).len()).sum()
        };
        self.axes.iter().enumerate().map(on_axis).fold(1, usize::saturating_mul)
    }

    fn is_covered_by(&self, owners: &[OwnedBox]) -> bool {
        let owned = owners.iter().map(|owner| self.count_within(|axis| owner[axis].clone()));
        owned.fold(0, usize::saturating_add) >= self.count_within(|_| 0..usize::MAX)
    }

    fn restricted(&self, axis: usize, to: Range<usize>) -> Self {
        let mut part = self.clone();
        part.axes[axis].iter_mut().for_each(|range| *range = common(range, &to));
        part
    }

    /// The first of its cells, in row-major order, that none of `owners` has.
    pub(super) fn first_gap(mut self, owners: &[OwnedBox]) -> Option<Vec<usize>> {
        if self.is_covered_by(owners) {
            return None;
        }
        let mut cell = Vec::new();
        for axis in 0..self.axes.len() {
            // Halves the coordinates, among which is the first with a gap, until one is left.
            let mut left = 0..self.axes[axis].iter().map(|range| range.end).max()?;
            while left.len() > 1 {
                let middle = left.start.midpoint(left.end);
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
