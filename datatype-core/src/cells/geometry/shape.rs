//! Index sequences in one normal form: strided axes around a list of runs.
//!
//! Bounds checks rely on a shape's `low`, `end` and `len`, so only this module makes or changes one.

use std::sync::Arc;

use crate::base::error::{ArgumentKind, Result};

/// Runs of differing lengths are kept as single indices when they average less than this, since
/// a loop over fixed-size moves beats short copies of unpredictable length.
const SHORTEST_MEAN_RUN: usize = 12;

/// No slice of anything with a size is longer.
const MOST_ELEMENTS: usize = isize::MAX as usize;

/// How a multi-dimensional array lies in its slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last index varies fastest, as in C.
    RowMajor,
    /// The first index varies fastest, as in Fortran.
    ColumnMajor,
}

impl Order {
    /// The numbers of so many axes, from the one whose neighbours lie furthest apart.
    pub(crate) fn slowest_first(self, axes: usize) -> impl DoubleEndedIterator<Item = usize> {
        (0..axes).map(move |nth| if self == Self::RowMajor { nth } else { axes - 1 - nth })
    }
}

/// A sequence of indices into a slice, for elements of any type.
///
/// [`Selection`](crate::Selection) has the same constructors and documents them. Build a `Shape`
/// to apply it to chosen fields with [`with_shape`](crate::Selection::with_shape).
#[derive(Clone, Debug)]
pub struct Shape {
    axes: Vec<Axis>,
    leaf: Leaf,
    /// How many indices there are, repeats included.
    len: usize,
    low: usize,
    end: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub(crate) count: usize,
    pub(crate) stride: isize,
}

/// `len` consecutive indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Run {
    pub(crate) start: usize,
    pub(crate) len: usize,
}

/// What is selected at the first position of all axes. Only the empty shape has an empty run.
#[derive(Clone, Debug)]
pub(crate) enum Leaf {
    One(Run),
    Even { starts: Arc<[usize]>, len: usize },
    Uneven(Arc<[Run]>),
}

impl Run {
    pub(crate) fn end(self) -> usize {
        self.start + self.len
    }

    /// Lengthens the last of `runs` instead, if this continues it.
    pub(crate) fn append_to(self, runs: &mut Vec<Self>) {
        match runs.last_mut() {
            Some(last) if last.end() == self.start => last.len += self.len,
            _ => runs.push(self),
        }
    }
}

impl Shape {
    /// Slowest first. Each has a count of two or more, and no two neighbours could be one.
    #[inline(always)]
    pub(crate) fn axes(&self) -> &[Axis] {
        &self.axes
    }

    #[inline(always)]
    pub(crate) fn leaf(&self) -> &Leaf {
        &self.leaf
    }

    /// The lowest index, or 0 if there is none.
    #[inline(always)]
    pub(crate) fn low(&self) -> usize {
        self.low
    }

    /// One more than the highest index, or 0 if there is none.
    #[inline(always)]
    pub(crate) fn end(&self) -> usize {
        self.end
    }

    /// See [`Selection::contiguous`](crate::Selection::contiguous).
    pub fn contiguous(count: usize) -> Result<Self> {
        Self::run(0, count)
    }

    /// See [`Selection::vector`](crate::Selection::vector).
    pub fn vector(count: usize, blocklength: usize, stride: usize) -> Result<Self> {
        Self::lattice(0, &[(count, stride as i128), (blocklength, 1)])
    }

    /// See [`Selection::subarray`](crate::Selection::subarray).
    pub fn subarray(
        sizes: &[usize],
        subsizes: &[usize],
        starts: &[usize],
        order: Order,
    ) -> Result<Self> {
        if subsizes.len() != sizes.len() || starts.len() != sizes.len() {
            return Err(ArgumentKind::Length.error(format!(
                "a subarray needs one size, subsize and start for each axis, but got {}, {} and {}",
                sizes.len(),
                subsizes.len(),
                starts.len()
            )));
        }
        let (mut offset, mut stride, mut axes) = (0, 1_usize, Vec::new());
        for axis in order.slowest_first(sizes.len()).rev() {
            let (size, subsize, start) = (sizes[axis], subsizes[axis], starts[axis]);
            let end = start as u128 + subsize as u128;
            if end > size as u128 {
                let last = if subsize == 0 { end } else { end - 1 };
                return Err(ArgumentKind::OutOfBounds.error(format!(
                    "the subarray reaches index {last} on axis {axis}, whose length is {size}; \
                     its start ({start}, counted from 0) plus its subsize ({subsize}) must not \
                     exceed that length"
                )));
            }
            let next = stride.checked_mul(size).filter(|&total| total <= MOST_ELEMENTS);
            let next = next.ok_or_else(|| {
                ArgumentKind::TooLarge.error(format!(
                    "an array of sizes {sizes:?} overflows the greatest length of a slice, \
                     {MOST_ELEMENTS}"
                ))
            })?;
            offset = (start * stride).saturating_add(offset);
            axes.push((subsize, stride as i128));
            stride = next;
        }
        axes.reverse();
        Self::lattice(offset, &axes)
    }

    /// See [`Selection::strided`](crate::Selection::strided).
    pub fn strided(offset: usize, axes: &[(usize, isize)]) -> Result<Self> {
        let axes: Vec<_> = axes.iter().map(|&(count, stride)| (count, stride as i128)).collect();
        Self::lattice(offset, &axes)
    }

    /// See [`Selection::indexed`](crate::Selection::indexed).
    pub fn indexed(indices: &[usize]) -> Result<Self> {
        let runs = indices.iter().map(|&start| Run { start, len: 1 });
        Self::scattered(indices).map_or_else(|| Self::list(runs), Ok)
    }

    /// See [`Selection::blocks`](crate::Selection::blocks).
    pub fn blocks(blocks: &[(usize, usize)]) -> Result<Self> {
        Self::list(blocks.iter().map(|&(start, len)| Run { start, len }))
    }

    pub(super) fn empty() -> Self {
        let leaf = Leaf::One(Run { start: 0, len: 0 });
        Self { axes: Vec::new(), leaf, len: 0, low: 0, end: 0 }
    }

    fn run(start: usize, len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Self::empty());
        }
        let end = checked_end(start as i128 + len as i128)?;
        Ok(Self { axes: Vec::new(), leaf: Leaf::One(Run { start, len }), len, low: start, end })
    }

    fn lattice(offset: usize, axes: &[(usize, i128)]) -> Result<Self> {
        if axes.iter().any(|&(count, _)| count == 0) {
            return Ok(Self::empty());
        }
        let point = Self::run(offset, 1)?;
        axes.iter().rev().try_fold(point, |inner, &(count, stride)| inner.repeated(count, stride))
    }

    /// What [`list`](Self::list) would give, if that is plainly the indices as they are. It spares a
    /// long list of ghosts the detour through runs.
    fn scattered(indices: &[usize]) -> Option<Self> {
        let len = indices.len();
        let step = |pair: &[usize]| pair[1].wrapping_sub(pair[0]);
        let mut previous = *indices.first()?;
        let (mut runs, mut low, mut high) = (0, previous, previous);
        for &index in indices {
            runs += usize::from(index != previous.wrapping_add(1));
            low = low.min(index);
            high = high.max(index);
            previous = index;
        }
        let is_irregular = match runs == len {
            true => indices.windows(2).any(|pair| step(pair) != step(indices)),
            false => !len.is_multiple_of(runs) && len / runs < SHORTEST_MEAN_RUN,
        };
        if !is_irregular {
            return None;
        }
        let end = checked_end(high as i128 + 1).ok()?;
        let leaf = Leaf::Even { starts: indices.into(), len: 1 };
        Some(Self { axes: Vec::new(), leaf, len, low, end })
    }

    fn list(given: impl Iterator<Item = Run>) -> Result<Self> {
        let mut runs: Vec<Run> = Vec::new();
        let (mut len, mut low, mut end) = (0, usize::MAX, 0);
        for run in given.filter(|run| run.len > 0) {
            end = end.max(checked_end(run.start as i128 + run.len as i128)?);
            len = checked_len(len as u128 + run.len as u128)?;
            low = low.min(run.start);
            run.append_to(&mut runs);
        }
        let step = |pair: &[Run]| pair[1].start as i128 - pair[0].start as i128;
        let leaf = match runs[..] {
            [] => return Ok(Self::empty()),
            [only] => Leaf::One(only),
            [first, ..] if runs.iter().all(|run| run.len == first.len) => {
                if runs.windows(2).all(|pair| step(pair) == step(&runs)) {
                    return Self::run(first.start, first.len)?.repeated(runs.len(), step(&runs));
                }
                Leaf::Even { starts: runs.iter().map(|run| run.start).collect(), len: first.len }
            }
            _ if len / runs.len() < SHORTEST_MEAN_RUN => {
                let starts = runs.iter().flat_map(|run| run.start..run.end()).collect();
                Leaf::Even { starts, len: 1 }
            }
            _ => Leaf::Uneven(runs.into()),
        };
        Ok(Self { axes: Vec::new(), leaf, len, low, end })
    }

    /// This shape `count` times, each `stride` elements after the last.
    pub(crate) fn repeated(mut self, count: usize, stride: i128) -> Result<Self> {
        if count == 0 || self.len == 0 {
            return Ok(Self::empty());
        }
        if count == 1 {
            return Ok(self);
        }
        self.len = checked_len(self.len as u128 * count as u128)?;
        // The count is now below 2^63 and the stride below 2^64, so this cannot overflow.
        let reach = (count as i128 - 1) * stride;
        self.end = checked_end(self.end as i128 + reach.max(0))?;
        let low = self.low as i128 + reach.min(0);
        self.low = usize::try_from(low).map_err(|_| {
            ArgumentKind::OutOfBounds.error(format!(
                "the selection reaches index {low}, before the start of the slice, by an axis of \
                 length {count} and stride {stride}; with a negative stride, the offset is that \
                 of the first element visited, not of the lowest"
            ))
        })?;
        match (self.axes.first_mut(), &mut self.leaf) {
            (None, Leaf::One(run)) if stride == run.len as i128 => run.len *= count,
            (Some(inner), _) if stride == inner.count as i128 * inner.stride as i128 => {
                inner.count *= count;
            }
            _ => self.axes.insert(0, Axis { count, stride: stride as isize }),
        }
        Ok(self)
    }

    /// The number of indices, repeats included.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no indices.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Drops the widest axes for as long as each steps clear of all that the others reach: such an
    /// axis only makes disjoint copies.
    pub(super) fn without_nesting_axes(&self) -> Self {
        let mut rest = self.clone();
        rest.axes.sort_by_key(|axis| axis.stride.unsigned_abs());
        while let Some(&Axis { count, stride }) = rest.axes.last() {
            let reach = (count - 1) * stride.unsigned_abs();
            if stride.unsigned_abs() < rest.end - rest.low - reach {
                break;
            }
            rest.axes.pop();
            rest.len /= count;
            if stride < 0 {
                rest.low += reach;
            } else {
                rest.end -= reach;
            }
        }
        rest
    }

    /// The same set of indices, without the axes of stride 0, which only repeat them.
    pub(super) fn without_repeating_axes(&self) -> Self {
        let mut rest = self.clone();
        for axis in rest.axes.extract_if(.., |axis| axis.stride == 0) {
            rest.len /= axis.count;
        }
        rest
    }
}

fn checked_end(end: i128) -> Result<usize> {
    usize::try_from(end).ok().filter(|&end| end <= MOST_ELEMENTS).ok_or_else(|| {
        ArgumentKind::TooLarge.error(format!(
            "the selection reaches index {}, which overflows the greatest length of a slice, \
             {MOST_ELEMENTS}; counts, offsets and strides are in elements",
            end - 1
        ))
    })
}

fn checked_len(len: u128) -> Result<usize> {
    usize::try_from(len).ok().filter(|&len| len <= MOST_ELEMENTS).ok_or_else(|| {
        ArgumentKind::TooLarge.error(format!(
            "the selection has at least {len} elements, which overflows the greatest length of \
             a message, {MOST_ELEMENTS}"
        ))
    })
}
