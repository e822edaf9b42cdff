//! Where a rank's values lie in its slice and in the file, and how they divide into rounds.

use std::cmp::Reverse;

use crate::geometry::{Block, Order};

/// A transposing copy takes this many values of each row at a time, so that the cache lines
/// fetched for one row are still there for the next.
const STRIP_LEN: usize = 64;

/// Bytes of a file, counted from the end of its header.
pub(super) struct FileRanges {
    pub(super) start: u64,
    /// Of each range.
    pub(super) len: usize,
    /// The count and stride of each axis along which they recur, slowest first.
    pub(super) axes: Vec<(usize, u64)>,
}

#[derive(Clone, Copy, Debug)]
struct SlabAxis {
    count: usize,
    /// The stride in the slice, in bytes.
    memory: usize,
    /// The stride in the file, in values.
    file: u64,
}

/// Values on a grid, which are numbered in the order of the file.
#[derive(Clone, Debug)]
pub(super) struct Slab {
    /// The first value's offset in the slice, in bytes.
    pub(super) memory: usize,
    /// The first value's index in the file.
    file: u64,
    /// Slowest first, and at least one.
    axes: Vec<SlabAxis>,
}

/// Values of a slab that follow each other in the file.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    /// The first one's offset in the slice, and its number in the slab.
    pub(super) memory: usize,
    pub(super) number: usize,
    pub(super) count: usize,
    pub(super) stride: usize,
}

impl Slab {
    /// The cells of `block` that are not ghosts, in a file of `order`. A slice of `block.len()`
    /// values of `size` bytes can exist, and so can the file.
    pub(super) fn of(block: &Block, size: usize, order: Order) -> Self {
        if block.shape().contains(&0) {
            return Self::empty();
        }
        let (strides, mut merged) = (block.strides(), Vec::<SlabAxis>::new());
        let (mut first, mut file, mut stride) = (0, 0, 1);
        for axis in order.slowest_first(strides.len()).rev() {
            let (count, memory) = (block.shape()[axis], strides[axis] * size);
            match merged.last_mut() {
                _ if count == 1 => {}
                Some(inner)
                    if inner.memory * inner.count == memory
                        && inner.file * inner.count as u64 == stride =>
                {
                    inner.count *= count;
                }
                _ => merged.push(SlabAxis { count, memory, file: stride }),
            }
            first += block.ghosts()[axis] * memory;
            file += block.start()[axis] as u64 * stride;
            stride *= block.global()[axis] as u64;
        }
        if merged.is_empty() {
            merged.push(SlabAxis { count: 1, memory: size, file: 1 });
        }
        merged.reverse();
        Self { memory: first, file, axes: merged }
    }

    fn empty() -> Self {
        Self { memory: 0, file: 0, axes: vec![SlabAxis { count: 0, memory: 0, file: 1 }] }
    }

    pub(super) fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.count).product()
    }

    /// The slab's bytes in a file whose values have `size` bytes.
    pub(super) fn in_file(&self, size: usize) -> FileRanges {
        let (run, axes) = self.side_by_side(|axis, run| axis.file == run as u64);
        let axes = axes.iter().map(|axis| (axis.count, axis.file * size as u64)).collect();
        FileRanges { start: self.file * size as u64, len: run * size, axes }
    }

    /// Whether values of `size` bytes lie side by side in the slice, in the order of the file.
    pub(super) fn is_dense(&self, size: usize) -> bool {
        self.side_by_side(|axis, run| axis.memory == run * size).1.is_empty()
    }

    fn side_by_side(&self, continues: impl Fn(&SlabAxis, usize) -> bool) -> (usize, &[SlabAxis]) {
        let (mut run, mut axes) = (1, &self.axes[..]);
        while let [outer @ .., axis] = axes
            && (axis.count <= 1 || continues(axis, run))
        {
            (run, axes) = (run * axis.count, outer);
        }
        (run, axes)
    }

    /// The index of the value `number` in the whole array.
    pub(super) fn index(&self, number: usize, global: &[usize], order: Order) -> Vec<usize> {
        unravel(self.file + position(&self.axes, number).1, global, order)
    }

    /// Visits every value once, in an order that suits the cache.
    pub(super) fn each_strip<E>(
        &self,
        mut visit: impl FnMut(Strip) -> Result<(), E>,
    ) -> Result<(), E> {
        let (last, outer) = self.axes.split_last().expect("a slab has an axis");
        let mut outer = outer.to_vec();
        // From here on, `file` is the stride in the slab's own numbering.
        outer.iter_mut().rfold(last.count, |stride, axis| {
            axis.file = stride as u64;
            stride * axis.count
        });
        outer.sort_by_key(|axis| Reverse(axis.memory));
        let transposes = outer.iter().any(|axis| axis.count > 1 && axis.memory < last.memory);
        let len = if transposes { STRIP_LEN } else { last.count.max(1) };
        (0..last.count).step_by(len).try_for_each(|first| {
            let (count, stride) = (len.min(last.count - first), last.memory);
            let memory = self.memory + first * stride;
            each_position(&outer, Strip { memory, number: first, count, stride }, &mut visit)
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
        let number = strip.number + step * axis.file as usize;
        each_position(inner, Strip { memory, number, ..strip }, visit)
    })
}

/// How far the `number`th position on `axes` is from the first, in the slice and in the file.
fn position(axes: &[SlabAxis], mut number: usize) -> (usize, u64) {
    axes.iter().rfold((0, 0), |(memory, file), axis| {
        let step = number % axis.count;
        number /= axis.count;
        (memory + step * axis.memory, file + step as u64 * axis.file)
    })
}

/// The index of the `nth` cell of an array that lies in `order`.
pub(super) fn unravel(mut nth: u64, shape: &[usize], order: Order) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for axis in order.slowest_first(shape.len()).rev() {
        let len = shape[axis] as u64;
        (index[axis], nth) = ((nth % len) as usize, nth / len);
    }
    index
}

/// A rank's whole slab, cut across one axis into slabs of bounded size.
pub(super) struct Rounds {
    pub(super) whole: Slab,
    /// A round takes one position of the axes before this, `steps` of it, and all of those after.
    cut: usize,
    steps: usize,
}

impl Rounds {
    /// No round has more than `most_values` values, nor more than `most_ranges` ranges in the file.
    pub(super) fn new(whole: Slab, most_values: usize, most_ranges: usize) -> Self {
        let most = most_values.min(most_ranges.saturating_mul(whole.in_file(1).len)).max(1);
        let (mut cut, mut inside) = (whole.axes.len() - 1, 1);
        while cut > 0 && inside * whole.axes[cut].count <= most {
            (cut, inside) = (cut - 1, inside * whole.axes[cut].count);
        }
        Self { whole, cut, steps: most / inside }
    }

    pub(super) fn count(&self) -> usize {
        let outer = self.whole.axes[..self.cut].iter().map(|axis| axis.count);
        outer.product::<usize>() * self.count_along_cut()
    }

    fn count_along_cut(&self) -> usize {
        self.whole.axes[self.cut].count.div_ceil(self.steps)
    }

    /// Empty after this rank's last round. None is larger than the first.
    pub(super) fn slab(&self, round: usize) -> Slab {
        if round >= self.count() {
            return Slab::empty();
        }
        let (outer, inner) = self.whole.axes.split_at(self.cut);
        let (memory, file) = position(outer, round / self.count_along_cut());
        let first = round % self.count_along_cut() * self.steps;
        let mut axes = inner.to_vec();
        axes[0].count = self.steps.min(inner[0].count - first);
        Slab {
            memory: self.whole.memory + memory + first * inner[0].memory,
            file: self.whole.file + file + first as u64 * inner[0].file,
            axes,
        }
    }
}
