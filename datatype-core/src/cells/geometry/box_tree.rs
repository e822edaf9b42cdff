//! A hierarchy of bounding boxes, which finds those of many boxes that meet another in about
//! logarithmic time.

use std::ops::Range;

/// A range of positions on each axis.
pub(super) type Bounds = Vec<Range<isize>>;

pub(crate) struct BoxTree {
    /// Of all its boxes together.
    bounds: Bounds,
    contents: Contents,
}

enum Contents {
    /// The number of a box.
    One(usize),
    Halves(Box<[BoxTree; 2]>),
}

impl BoxTree {
    /// Of boxes with their numbers. `None` if all are empty.
    pub(crate) fn new(boxes: impl Iterator<Item = (usize, Bounds)>) -> Option<Self> {
        let mut boxes = Vec::from_iter(boxes);
        boxes.retain(|(_, bounds)| bounds.iter().all(|range| !range.is_empty()));
        (!boxes.is_empty()).then(|| Self::of(&mut boxes))
    }

    fn of(boxes: &mut [(usize, Bounds)]) -> Self {
        if let [(number, bounds)] = boxes {
            return Self { bounds: std::mem::take(bounds), contents: Contents::One(*number) };
        }
        let centre = |bounds: &Bounds, axis: usize| bounds[axis].start.midpoint(bounds[axis].end);
        let spread = |axis: &usize| {
            let centres = boxes.iter().map(|(_, bounds)| centre(bounds, *axis));
            centres.clone().max().unwrap_or(0) - centres.min().unwrap_or(0)
        };
        let middle = boxes.len() / 2;
        if let Some(axis) = (0..boxes[0].1.len()).max_by_key(spread) {
            boxes.select_nth_unstable_by_key(middle, |(_, bounds)| centre(bounds, axis));
        }
        let (lower, upper) = boxes.split_at_mut(middle);
        let [lower, upper] = [lower, upper].map(Self::of);
        let both = lower.bounds.iter().zip(&upper.bounds);
        let bounds = both.map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect();
        Self { bounds, contents: Contents::Halves(Box::new([lower, upper])) }
    }

    /// Visits the number of each box that `meets`. That must also hold for any larger box.
    pub(crate) fn each_meeting(
        &self,
        meets: &impl Fn(&[Range<isize>]) -> bool,
        visit: &mut impl FnMut(usize),
    ) {
        if !meets(&self.bounds) {
            return;
        }
        match &self.contents {
            Contents::One(number) => visit(*number),
            Contents::Halves(halves) => {
                halves.iter().for_each(|half| half.each_meeting(meets, visit))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Among `side * side` patches in a random order.
    fn comparisons_for_each_patch(side: isize) -> usize {
        let mut corners = Vec::from_iter((0..side * side).map(|nth| [nth / side, nth % side]));
        fastrand::Rng::with_seed(1).shuffle(&mut corners);
        let boxes = corners.iter().map(|corner| Vec::from(corner.map(|at| 8 * at..8 * at + 8)));
        let tree = BoxTree::new(boxes.enumerate()).unwrap();
        let comparisons = Cell::new(0);
        let mut found = 0;
        for corner in &corners {
            let meets = |bounds: &[Range<isize>]| {
                comparisons.set(comparisons.get() + 1);
                let along = |at: isize, range: &Range<isize>| {
                    range.start <= 8 * at + 8 && 8 * at <= range.end
                };
                along(corner[0], &bounds[0]) && along(corner[1], &bounds[1])
            };
            tree.each_meeting(&meets, &mut |_| found += 1);
        }
        assert_eq!(found, (3 * side - 2).pow(2));
        comparisons.get() / corners.len()
    }

    #[test]
    #[cfg_attr(miri, ignore = "it has no unsafe code, and is long")]
    fn neighbours_among_100_000_blocks_are_found_in_near_linear_time() {
        let among_a_thousand = comparisons_for_each_patch(32);
        let among_100_000 = comparisons_for_each_patch(317);
        assert!(among_100_000 < 2 * among_a_thousand, "{among_a_thousand}, {among_100_000}");
        assert!(among_100_000 < 120, "{among_100_000}");
    }
}
