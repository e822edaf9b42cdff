//! Cuts a shape into consecutive parts.

use std::ops::Range;

use super::shape::{Axis, Leaf, Run, Shape};

/// Gives any stretch of a shape's sequence in time that depends on that stretch alone.
pub(crate) struct Cutter<'a> {
    shape: &'a Shape,
    /// For an uneven leaf, how many elements come before each run.
    before: Vec<usize>,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(shape: &'a Shape) -> Self {
        let runs = if let Leaf::Uneven(runs) = shape.leaf() { &runs[..] } else { &[] };
        let before = runs.iter().scan(0, |sum, run| Some(std::mem::replace(sum, *sum + run.len)));
        Self { shape, before: before.collect() }
    }

    /// Emits shapes that make up the elements at `places` in the sequence, each with a shift to add
    /// to its indices. There are at most two for each axis, and one more.
    pub(crate) fn cut(&self, places: Range<usize>, emit: &mut impl FnMut(isize, Shape)) {
        if places == (0..self.shape.len()) {
            emit(0, self.shape.clone());
        } else {
            self.cut_within(self.shape.axes(), self.shape.len(), 0, places, emit);
        }
    }

    /// As `cut`, for the `len` elements that the innermost `axes` reach from `shift`.
    fn cut_within(
        &self,
        axes: &[Axis],
        len: usize,
        shift: isize,
        Range { start, end }: Range<usize>,
        emit: &mut impl FnMut(isize, Shape),
    ) {
        if start == end {
            return;
        }
        let [axis, inner @ ..] = axes else { return emit(shift, self.of_leaf(start..end)) };
        let each = len / axis.count;
        let at = |step: usize| shift + step as isize * axis.stride;
        let (first_whole, last_whole) = (start.div_ceil(each), end / each);
        let head = start / each;
        if head < first_whole {
            let places = start % each..each.min(end - head * each);
            self.cut_within(inner, each, at(head), places, emit);
        }
        if first_whole < last_whole {
            let outer = Axis { count: last_whole - first_whole, ..*axis };
            let leaf = self.of_leaf(0..inner.iter().fold(each, |len, axis| len / axis.count));
            let whole = inner
                .iter()
                .rev()
                .chain([&outer])
                .try_fold(leaf, |shape, axis| shape.repeated(axis.count, axis.stride as i128));
            emit(at(first_whole), whole.expect("part of a shape is a shape"));
        }
        if first_whole <= last_whole {
            self.cut_within(inner, each, at(last_whole), 0..end % each, emit);
        }
    }

    fn of_leaf(&self, Range { start, end }: Range<usize>) -> Shape {
        let clipped = |before: usize, run: Run| {
            let skipped = start.saturating_sub(before);
            (run.start + skipped, run.len.min(end - before) - skipped)
        };
        let blocks: Vec<_> = match self.shape.leaf() {
            Leaf::One(run) => vec![clipped(0, *run)],
            Leaf::Even { starts, len: 1 } => {
                return Shape::indexed(&starts[start..end]).expect("part of a shape is a shape");
            }
            &Leaf::Even { ref starts, len } => (start / len..end.div_ceil(len))
                .map(|nth| clipped(nth * len, Run { start: starts[nth], len }))
                .collect(),
            Leaf::Uneven(runs) => {
                let first = self.before.partition_point(|&before| before <= start) - 1;
                let last = self.before.partition_point(|&before| before < end);
                (first..last).map(|nth| clipped(self.before[nth], runs[nth])).collect()
            }
        };
        Shape::blocks(&blocks).expect("part of a shape is a shape")
    }
}
