//! Reads consecutive values of an array from a file.

use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use super::cells::unravel;
use super::convert::first_bytes;
use super::header::Header;
use super::open::changed;
use super::stripes::Extent;
use crate::cells::geometry::Order;

pub(super) struct Source<'a> {
    pub(super) file: &'a File,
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

impl<'a> Source<'a> {
    /// The array begins at `start`. Its axes after the first `axes` are a value's own.
    pub(super) fn new(file: &'a File, header: &Header, axes: usize, start: u64) -> Self {
        let extent = header.extent(axes, start);
        let element_size = header.dtype().size();
        let is_in_planes = header.order() == Order::ColumnMajor && extent.value_size > element_size;
        let shape = header.shape()[axes..].to_vec();
        let planes = is_in_planes.then_some(Planes { shape, element_size, buffer: Vec::new() });
        Self { file, extent, planes }
    }

    /// In how many places the file has a run of values.
    pub(super) fn reads_for_a_run(&self) -> usize {
        self.planes.as_ref().map_or(1, |planes| planes.shape.iter().product())
    }

    /// Fills `bytes` with whole values, from the one at `index` on.
    pub(super) fn read(&mut self, index: u64, bytes: &mut [u8]) -> io::Result<()> {
        let Self { file, extent, planes } = self;
        let Some(Planes { shape, element_size, buffer }) = planes else {
            return read_exact_at(file, bytes, extent.offset_of(index));
        };
        let size = *element_size;
        let elements = first_bytes(buffer, bytes.len() / extent.value_size * size);
        for plane in 0..(extent.value_size / size) as u64 {
            let offset = extent.start + (plane * extent.values + index) * size as u64;
            read_exact_at(file, elements, offset)?;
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
    pub(super) fn read_rows(&mut self, index: u64, mut rows: &mut [IoSliceMut]) -> io::Result<()> {
        assert!(self.planes.is_none());
        // No other process shares this position.
        self.file.seek(SeekFrom::Start(self.extent.offset_of(index)))?;
        while !rows.is_empty() {
            match self.file.read_vectored(rows) {
                Ok(0) => return Err(changed()),
                Ok(len) => IoSliceMut::advance_slices(&mut rows, len),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
        .map_err(|error| if error.kind() == ErrorKind::UnexpectedEof { changed() } else { error })
}
