//! Reads consecutive values of an array from a file.

use std::io::{self, IoSliceMut};

use super::archive::Contents;
use super::cells::unravel;
use super::convert::first_bytes;
use super::header::Header;
use super::stripes::Extent;
use crate::cells::geometry::Order;

pub(super) struct Source<'c, 'f> {
    pub(super) contents: &'c mut Contents<'f>,
    pub(super) extent: Extent,
    planes: Option<Planes>,
}

/// Values that are arrays, such as `[f64; 3]`, in a file in Fortran order. Their axes are the
/// slowest there, so the file has a plane of all first elements, then one of all second ones.
struct Planes {
    /// Of one value.
    shape: Vec<usize>,
    element_size: usize,
    /// For a part of one plane.
    buffer: Vec<u8>,
}

impl<'c, 'f> Source<'c, 'f> {
    /// The array begins at `start`. Its axes after the first `axes` are a value's own.
    pub(super) fn new(
        contents: &'c mut Contents<'f>,
        header: &Header,
        axes: usize,
        start: u64,
    ) -> Self {
        let extent = header.extent(axes, start);
        let element_size = header.dtype().size();
        let is_in_planes = header.order() == Order::ColumnMajor && extent.value_size > element_size;
        let shape = header.shape()[axes..].to_vec();
        let planes = is_in_planes.then_some(Planes { shape, element_size, buffer: Vec::new() });
        Self { contents, extent, planes }
    }

    /// In how many places the file has a run of values.
    pub(super) fn reads_for_a_run(&self) -> usize {
        self.planes.as_ref().map_or(1, |planes| planes.shape.iter().product())
    }

    /// Fills `bytes` with whole values, from the one at `index` on.
    pub(super) fn read(&mut self, index: u64, bytes: &mut [u8]) -> io::Result<()> {
        let Self { contents, extent, planes } = self;
        let Some(Planes { shape, element_size, buffer }) = planes else {
            return contents.read(0, extent.offset_of(index), bytes);
        };
        let size = *element_size;
        let elements = first_bytes(buffer, bytes.len() / extent.value_size * size);
        // Whole planes follow each other.
        let needs_lanes = (elements.len() as u64) < extent.values * size as u64;
        for plane in 0..(extent.value_size / size) as u64 {
            let offset = extent.start + (plane * extent.values + index) * size as u64;
            contents.read(if needs_lanes { plane as usize } else { 0 }, offset, elements)?;
            let position = unravel(plane, shape, Order::ColumnMajor);
            let at = size * position.iter().zip(&*shape).fold(0, |at, (i, len)| at * len + i);
            let values = bytes.chunks_exact_mut(extent.value_size);
            for (element, value) in elements.chunks_exact(size).zip(values) {
                value[at..at + size].copy_from_slice(element);
            }
        }
        Ok(())
    }

    /// As [`read`](Self::read), into several places. The file must keep each value together.
    pub(super) fn read_rows(&mut self, index: u64, rows: &mut [IoSliceMut]) -> io::Result<()> {
        assert!(self.planes.is_none());
        self.contents.read_rows(self.extent.offset_of(index), rows)
    }
}
