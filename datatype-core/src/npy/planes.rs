//! Values that are arrays, such as `[f64; 3]`, in a file in Fortran order. Their axes are the
//! slowest there, so the file has a plane of all first elements, then one of all second ones.

use super::header::Header;
use super::slab::{FileRanges, Slab, unravel};
use crate::geometry::Order;
use crate::memory::Byte;

pub(super) struct Planes {
    /// Of one value.
    shape: Vec<usize>,
    element_size: usize,
    /// The bytes of one plane.
    stride: u64,
}

impl Planes {
    /// `None` if the file keeps each value together. Its first `axes` are not a value's own.
    pub(super) fn of(header: &Header, axes: usize) -> Option<Self> {
        let ((global, shape), element_size) =
            (header.shape().split_at(axes), header.dtype().size());
        let stride = global.iter().fold(element_size as u64, |bytes, &len| bytes * len as u64);
        let planes = Self { shape: shape.to_vec(), element_size, stride };
        (header.order() == Order::ColumnMajor && planes.count() > 1).then_some(planes)
    }

    pub(super) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The slab's part of every plane.
    pub(super) fn ranges(&self, slab: &Slab) -> FileRanges {
        let mut ranges = slab.in_file(self.element_size);
        ranges.axes.insert(0, (self.count(), self.stride));
        ranges
    }

    /// Puts the bytes of those ranges together into values.
    pub(super) fn interleave(&self, planes: &[Byte], values: &mut [Byte]) {
        let (size, count) = (self.element_size, self.count());
        for (nth, plane) in planes.chunks_exact((planes.len() / count).max(1)).enumerate() {
            let index = unravel(nth as u64, &self.shape, Order::ColumnMajor);
            let at = size * index.iter().zip(&self.shape).fold(0, |at, (i, len)| at * len + i);
            for (element, value) in
                plane.chunks_exact(size).zip(values.chunks_exact_mut(size * count))
            {
                value[at..at + size].copy_from_slice(element);
            }
        }
    }
}
