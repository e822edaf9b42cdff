//! Cuts a shape into consecutive parts, and visits its runs quickly.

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
        let runs = if let Leaf::Uneven(runs) = &shape.leaf { &runs[..] } else { &[] };
        let before = runs.iter().scan(0, |sum, run| Some(std::mem::replace(sum, *sum + run.len)));
        Self { shape, before: before.collect() }
    }

    /// Emits shapes that make up the elements at `places` in the sequence, each with a shift to add
    /// to its indices. There are at most two for each axis, and one more.
    pub(crate) fn cut(&self, places: Range<usize>, emit: &mut impl FnMut(isize, Shape)) {
        if places == (0..self.shape.len) {
            emit(0, self.shape.clone());
        } else {
            self.cut_within(&self.shape.axes, self.shape.len, 0, places, emit);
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
        let blocks: Vec<_> = match &self.shape.leaf {
            Leaf::One(run) => vec![clipped(0, *run)],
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

impl Shape {
    /// Visits the runs in order. The innermost loops are compiled for `visit`.
    #[inline]
    pub(crate) fn each_run(&self, mut visit: impl FnMut(Run)) {
        if self.len > 0 {
            each_run(&self.axes, &self.leaf, 0, &mut visit);
        }
    }

    /// The indices, if they are consecutive.
    pub(crate) fn as_run(&self) -> Option<Run> {
        if let (Leaf::One(run), []) = (&self.leaf, &self.axes[..]) { Some(*run) } else { None }
    }
}

fn each_run(axes: &[Axis], leaf: &Leaf, shift: isize, visit: &mut impl FnMut(Run)) {
    let mut at = |start: usize, len| visit(Run { start: start.wrapping_add_signed(shift), len });
    let along = |first: usize, &Axis { count, stride }| {
        (0..count as isize).map(move |step| first.wrapping_add_signed(step * stride))
    };
    match (axes, leaf) {
        ([], Leaf::One(run)) => at(run.start, run.len),
        ([], Leaf::Even { starts, len: 1 }) => starts.iter().for_each(|&start| at(start, 1)),
        ([], &Leaf::Even { ref starts, len }) => starts.iter().for_each(|&start| at(start, len)),
        ([], Leaf::Uneven(runs)) => runs.iter().for_each(|run| at(run.start, run.len)),
        ([axis], &Leaf::One(Run { start, len: 1 })) => along(start, axis).for_each(|i| at(i, 1)),
        ([axis], &Leaf::One(Run { start, len })) => along(start, axis).for_each(|i| at(i, len)),
        ([axis, inner @ ..], _) => {
            for step in 0..axis.count as isize {
                each_run(inner, leaf, shift + step * axis.stride, visit);
            }
        }
    }
}
