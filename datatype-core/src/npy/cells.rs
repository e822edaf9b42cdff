//! Where the cells of a box lie in the array around it, be that a file or a slice with ghosts.

use std::iter;
use std::ops::Range;

use crate::cells::geometry::Order;

/// A box of an array. A cell's *index* is its place in the array, and its *number* is its place
/// among the cells of the box. Both rise together, so any stretch of the array holds consecutive
/// numbers.
pub(super) struct Cells {
    /// The index of cell 0.
    first: u64,
    /// So many cells at a time lie side by side. 0 if the box is empty.
    run_len: usize,
    /// The axes along which such runs recur, slowest first.
    axes: Vec<Axis>,
}

#[derive(Clone, Copy)]
struct Axis {
    count: usize,
    stride: u64,
}

/// Cells that lie side by side.
pub(super) struct Run {
    /// Of the first.
    pub(super) index: u64,
    pub(super) len: usize,
}

impl Cells {
    /// The box of `shape` at `start`, in an array of shape `array` that lies in `order`. The array
    /// is one that a file or a slice can hold.
    pub(super) fn new(array: &[usize], start: &[usize], shape: &[usize], order: Order) -> Self {
        if shape.contains(&0) {
            return Self { first: 0, run_len: 0, axes: Vec::new() };
        }
        let mut cells = Self { first: 0, run_len: 1, axes: Vec::new() };
        let mut stride = 1;
        for axis in order.slowest_first(array.len()).rev() {
            let count = shape[axis];
            if stride == cells.run_len as u64 {
                cells.run_len *= count;
            } else if count > 1 {
                cells.axes.insert(0, Axis { count, stride });
            }
            cells.first += start[axis] as u64 * stride;
            stride *= array[axis] as u64;
        }
        cells
    }

    pub(super) fn len(&self) -> usize {
        self.run_len * self.run_count()
    }

    pub(super) fn run_len(&self) -> usize {
        self.run_len
    }

    pub(super) fn run_count(&self) -> usize {
        if self.run_len == 0 { 0 } else { self.axes.iter().map(|axis| axis.count).product() }
    }

    /// The numbers of the cells whose indices are in `indices`.
    pub(super) fn within(&self, indices: &Range<u64>) -> Range<usize> {
        self.count_before(indices.start)..self.count_before(indices.end)
    }

    fn count_before(&self, index: u64) -> usize {
        let Some(mut rest) = index.checked_sub(self.first) else { return 0 };
        let mut before = 0;
        let mut inside = self.len();
        for axis in &self.axes {
            if rest / axis.stride >= axis.count as u64 {
                return before + inside;
            }
            inside /= axis.count;
            before += (rest / axis.stride) as usize * inside;
            rest %= axis.stride;
        }
        before + rest.min(inside as u64) as usize
    }

    /// The index of a cell of the box.
    pub(super) fn index_of(&self, number: usize) -> u64 {
        let mut index = self.first + (number % self.run_len) as u64;
        let mut run = number / self.run_len;
        for axis in self.axes.iter().rev() {
            index += (run % axis.count) as u64 * axis.stride;
            run /= axis.count;
        }
        index
    }

    /// The cells of `numbers`, in order.
    pub(super) fn runs(&self, mut numbers: Range<usize>) -> impl Iterator<Item = Run> {
        let row = self.axes.last().copied().unwrap_or(Axis { count: 1, stride: 0 });
        // Runs may be single cells, so only the first of each row is found by division.
        let mut left_in_row = 0;
        let mut run_start = 0;
        iter::from_fn(move || {
            if numbers.is_empty() {
                return None;
            }
            let mut skipped = 0;
            if left_in_row == 0 {
                skipped = numbers.start % self.run_len;
                run_start = self.index_of(numbers.start - skipped);
                left_in_row = row.count - numbers.start / self.run_len % row.count;
            }
            let len = numbers.len().min(self.run_len - skipped);
            let run = Run { index: run_start + skipped as u64, len };
            numbers.start += len;
            run_start += row.stride;
            left_in_row -= 1;
            Some(run)
        })
    }
}

/// How many cells of all these `boxes` have their indices in `indices`.
pub(super) fn count_within(boxes: &[Cells], indices: &Range<u64>) -> usize {
    boxes.iter().map(|cells| cells.within(indices).len()).sum()
}

impl Run {
    /// Its bytes in a buffer of values of `size` bytes, which begins with the index `first`.
    pub(super) fn bytes_from(&self, first: u64, size: usize) -> Range<usize> {
        let start = (self.index - first) as usize * size;
        start..start + self.len * size
    }
}

/// The position of the cell at `index` of an array that lies in `order`.
pub(super) fn unravel(mut index: u64, shape: &[usize], order: Order) -> Vec<usize> {
    let mut position = vec![0; shape.len()];
    for axis in order.slowest_first(shape.len()).rev() {
        let len = shape[axis] as u64;
        position[axis] = (index % len) as usize;
        index /= len;
    }
    position
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stretch_of_an_array_holds_the_cells_that_a_search_finds() {
        let mut rng = fastrand::Rng::with_seed(20);
        for _ in 0..if cfg!(miri) { 20 } else { 5000 } {
            let array = Vec::from_iter((0..rng.usize(..5)).map(|_| rng.usize(1..5)));
            let shape = Vec::from_iter(array.iter().map(|&len| rng.usize(..len + 3).min(len)));
            let start = Vec::from_iter(array.iter().zip(&shape).map(|(a, s)| rng.usize(..=a - s)));
            let order = if rng.bool() { Order::RowMajor } else { Order::ColumnMajor };
            let is_in_box = |index: &u64| {
                let mut position = unravel(*index, &array, order).into_iter().enumerate();
                position.all(|(axis, at)| (start[axis]..start[axis] + shape[axis]).contains(&at))
            };
            let end = rng.u64(..=array.iter().product::<usize>() as u64);
            let stretch = rng.u64(..=end)..end;
            let expected = Vec::from_iter(stretch.clone().filter(is_in_box));

            let cells = Cells::new(&array, &start, &shape, order);
            let numbers = cells.within(&stretch);
            let runs = cells.runs(numbers.clone());
            let in_runs = runs.flat_map(|run| run.index..run.index + run.len as u64);
            assert_eq!(Vec::from_iter(in_runs), expected);
            assert_eq!(Vec::from_iter(numbers.map(|number| cells.index_of(number))), expected);
        }
    }
}
