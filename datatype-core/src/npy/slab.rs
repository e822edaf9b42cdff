//! Where a rank's values lie in its slice, when they are taken in the order of the file.

use std::cmp::Reverse;
use std::iter;
use std::ops::Range;

use crate::cells::geometry::{Block, Order};

/// A transposing copy takes this many values of each row at a time, so that the cache lines
/// fetched for one row are still there for the next.
const STRIP_LEN: usize = 64;

#[derive(Clone, Copy)]
struct SlabAxis {
    count: usize,
    /// The stride in the slice, in bytes.
    memory: usize,
    /// The stride in the numbering of the values.
    numbers: usize,
}

/// Values on a grid, which are numbered in the order of the file.
pub(super) struct Slab {
    /// The first value's offset in the slice, in bytes.
    memory: usize,
    /// The first value's number.
    number: usize,
    /// Slowest first, and at least one.
    axes: Vec<SlabAxis>,
}

/// Values of a slab that have consecutive numbers.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    /// The first one's offset in the slice, and its number.
    pub(super) memory: usize,
    pub(super) number: usize,
    pub(super) count: usize,
    pub(super) stride: usize,
}

impl Slab {
    /// The cells of `block` that are not ghosts, in a file of `order`. A slice of `block.len()`
    /// values of `size` bytes can exist.
    pub(super) fn of(block: &Block, size: usize, order: Order) -> Self {
        if block.shape().contains(&0) {
            let axes = vec![SlabAxis { count: 0, memory: size, numbers: 1 }];
            return Self { memory: 0, number: 0, axes };
        }
        let strides = block.strides();
        let mut slab = Self { memory: 0, number: 0, axes: Vec::new() };
        let mut numbers = 1;
        for axis in order.slowest_first(strides.len()).rev() {
            let count = block.shape()[axis];
            let memory = strides[axis] * size;
            match slab.axes.first_mut() {
                _ if count == 1 => {}
                Some(inner) if inner.memory * inner.count == memory => inner.count *= count,
                _ => slab.axes.insert(0, SlabAxis { count, memory, numbers }),
            }
            slab.memory += block.local_start()[axis] * memory;
            numbers *= count;
        }
        if slab.axes.is_empty() {
            slab.axes.push(SlabAxis { count: 1, memory: size, numbers: 1 });
        }
        slab
    }

    pub(super) fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.count).product()
    }

    /// Visits each value of `numbers` once, in an order that suits the cache.
    pub(super) fn each_strip<E>(
        &self,
        numbers: Range<usize>,
        mut visit: impl FnMut(Strip) -> Result<(), E>,
    ) -> Result<(), E> {
        self.parts(numbers).try_for_each(|part| part.each_strip_of_all(&mut visit))
    }

    /// The values of `numbers` as a few smaller slabs: the rest of a row, whole rows, and so on.
    fn parts(&self, mut numbers: Range<usize>) -> impl Iterator<Item = Self> {
        assert!(self.number == 0 && numbers.end <= self.len());
        iter::from_fn(move || {
            let number = numbers.start;
            let step_along = |axis: &SlabAxis| number / axis.numbers % axis.count;
            let fits = |axis: &SlabAxis| {
                axis.numbers <= numbers.len() && number.is_multiple_of(axis.numbers)
            };
            let mut axes = self.axes[self.axes.iter().position(fits)?..].to_vec();
            let slowest = axes[0];
            axes[0].count =
                (slowest.count - step_along(&slowest)).min(numbers.len() / slowest.numbers);
            numbers.start += axes[0].count * slowest.numbers;
            let offset: usize = self.axes.iter().map(|axis| step_along(axis) * axis.memory).sum();
            Some(Self { memory: self.memory + offset, number, axes })
        })
    }

    fn each_strip_of_all<E>(
        mut self,
        visit: &mut impl FnMut(Strip) -> Result<(), E>,
    ) -> Result<(), E> {
        let (last, outer) = self.axes.split_last_mut().expect("a slab has an axis");
        outer.sort_by_key(|axis| Reverse(axis.memory));
        let transposes = outer.iter().any(|axis| axis.count > 1 && axis.memory < last.memory);
        let len = if transposes { STRIP_LEN } else { last.count };
        (0..last.count).step_by(len).try_for_each(|first| {
            let strip = Strip {
                memory: self.memory + first * last.memory,
                number: self.number + first,
                count: len.min(last.count - first),
                stride: last.memory,
            };
            each_position(outer, strip, visit)
        })
    }
}

fn each_position<E>(
    axes: &[SlabAxis],
    strip: Strip,
    visit: &mut impl FnMut(Strip) -> Result<(), E>,
) -> Result<(), E> {
    let [axis, inner @ ..] = axes else { return visit(strip) };
    (0..axis.count).try_for_each(|step| {
        let memory = strip.memory + step * axis.memory;
        let number = strip.number + step * axis.numbers;
        each_position(inner, Strip { memory, number, ..strip }, visit)
    })
}
