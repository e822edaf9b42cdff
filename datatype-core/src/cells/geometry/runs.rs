//! The walk through a shape: the positions of its axes, and the runs at each.

use std::convert::Infallible;

use super::shape::{Axis, Leaf, Run, Shape};

/// Visits the positions of `axes` in order, until `visit` has an answer. A position is given as its
/// distance in elements from the first, plus `shift`.
fn find_position<R>(
    axes: &[Axis],
    shift: isize,
    visit: &mut impl FnMut(isize) -> Option<R>,
) -> Option<R> {
    let [axis, inner @ ..] = axes else { return visit(shift) };
    (0..axis.count as isize)
        .find_map(|step| find_position(inner, shift + step * axis.stride, visit))
}

/// Visits the positions of `axes` in order, each as its distance in elements from the first.
#[inline]
pub(crate) fn each_position(axes: &[Axis], mut visit: impl FnMut(isize)) {
    find_position(axes, 0, &mut |shift| {
        visit(shift);
        None::<Infallible>
    });
}

impl Shape {
    /// How many runs [`each_run`](Self::each_run) visits.
    pub(crate) fn runs(&self) -> usize {
        let in_leaf = match self.leaf() {
            Leaf::One(run) => run.len.min(1),
            Leaf::Even { starts, .. } => starts.len(),
            Leaf::Uneven(runs) => runs.len(),
        };
        self.axes().iter().fold(in_leaf, |runs, axis| runs * axis.count)
    }

    /// The indices, if they are consecutive.
    #[inline]
    pub(crate) fn as_run(&self) -> Option<Run> {
        if let (Leaf::One(run), []) = (self.leaf(), self.axes()) { Some(*run) } else { None }
    }

    /// Visits the runs in order, until `visit` has an answer. The innermost loops are compiled for
    /// `visit`.
    #[inline]
    pub(crate) fn find_run<R>(&self, mut visit: impl FnMut(Run) -> Option<R>) -> Option<R> {
        match (self.leaf(), self.axes().split_last()) {
            _ if self.is_empty() => None,
            (&Leaf::One(first), Some((&row, outer))) => {
                find_position(outer, 0, &mut |shift| find_in_row(first, row, shift, &mut visit))
            }
            (leaf, _) => {
                find_position(self.axes(), 0, &mut |shift| leaf.find_run(shift, &mut visit))
            }
        }
    }

    /// Visits all the runs in order.
    #[inline]
    pub(crate) fn each_run(&self, mut visit: impl FnMut(Run)) {
        self.find_run(move |run| {
            visit(run);
            None::<Infallible>
        });
    }
}

/// Visits `first` at each position of `row`, moved by `shift`.
fn find_in_row<R>(
    first: Run,
    row: Axis,
    shift: isize,
    visit: &mut impl FnMut(Run) -> Option<R>,
) -> Option<R> {
    let mut starts = (0..row.count as isize)
        .map(move |step| first.start.wrapping_add_signed(shift + step * row.stride));
    match first.len {
        // Single elements get a loop of their own, in which the length is a constant.
        1 => starts.find_map(|start| visit(Run { start, len: 1 })),
        len => starts.find_map(|start| visit(Run { start, len })),
    }
}

impl Leaf {
    /// Visits its runs, moved by `shift`, until `visit` has an answer.
    pub(crate) fn find_run<R>(
        &self,
        shift: isize,
        visit: &mut impl FnMut(Run) -> Option<R>,
    ) -> Option<R> {
        let mut at =
            |start: usize, len| visit(Run { start: start.wrapping_add_signed(shift), len });
        match self {
            Self::One(run) => at(run.start, run.len),
            Self::Even { starts, len: 1 } => starts.iter().find_map(|&start| at(start, 1)),
            &Self::Even { ref starts, len } => starts.iter().find_map(|&start| at(start, len)),
            Self::Uneven(runs) => runs.iter().find_map(|run| at(run.start, run.len)),
        }
    }
}
