//! A shape as the list of its indices.

use super::shape::{Leaf, Run, Shape};

impl Shape {
    /// The indices, in the order in which their elements travel.
    pub fn indices(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        let mut indices = (0..self.runs()).flat_map(|nth| {
            let run = self.nth_run(nth);
            run.start..run.end()
        });
        (0..self.len()).map(move |_| indices.next().expect("the runs add up to the length"))
    }

    fn nth_run(&self, nth: usize) -> Run {
        let (mut position, run) = match self.leaf() {
            Leaf::One(run) => (nth, *run),
            Leaf::Even { starts, len } => {
                (nth / starts.len(), Run { start: starts[nth % starts.len()], len: *len })
            }
            Leaf::Uneven(runs) => (nth / runs.len(), runs[nth % runs.len()]),
        };
        let mut shift = 0;
        for axis in self.axes().iter().rev() {
            shift += (position % axis.count) as isize * axis.stride;
            position /= axis.count;
        }
        Run { start: run.start.wrapping_add_signed(shift), ..run }
    }
}
