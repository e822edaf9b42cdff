//! `ndarray` arrays as views.

use std::ptr::slice_from_raw_parts_mut;
use std::sync::Arc;

use mpi::Count;
use ndarray::{ArrayRef, Dimension};

use super::array_buffer::{ArrayBuffer, Rows};
use super::dyn_view::{DynView, DynViewMut};
use super::select::Selection;
use crate::base::error::Result;
use crate::cells::geometry::Shape;
use crate::runtime::ffi::Committed;
use crate::runtime::registry::datatype_of;
use crate::types::datatype::MpiDatatype;

/// Lends an `ndarray` array or array view of any strides to MPI, in logical order: the last index
/// varies fastest, however the elements lie in memory. It needs the feature `ndarray`, and is sealed.
///
/// This crate's view calls take any array. Unless it is in standard layout, each view commits a
/// datatype, so keep the view, or use a [`Selection`], for many small messages.
///
/// In the `mpi` crate's calls an array in standard layout acts as its slice does: it counts
/// elements, and built-in reductions work on it. Any other panics there, before MPI is called.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
/// use ndarray::{Array2, s};
///
/// # mpi_datatype::run(|world| {
/// # let process = mpi_datatype::OptionalProcess::new(world, None)?;
/// let mut grid = Array2::<f64>::zeros((40, 60));
/// process.send(&grid.mpi_view()?);
/// process.send_view(&grid.t().mpi_view()?)?;
/// process.receive_view(&mut grid.slice_mut(s![..;-1, 7]).mpi_view_mut()?)?;
/// # Ok(()) });
/// ```
pub trait AsMpiView: Sealed {
    /// The elements, for reading.
    ///
    /// # Errors
    /// If MPI cannot be called now.
    fn mpi_view(&self) -> Result<DynView<'_>>;

    /// The elements, for writing.
    ///
    /// # Errors
    /// If MPI cannot be called now.
    fn mpi_view_mut(&mut self) -> Result<DynViewMut<'_>>;
}

pub trait Sealed {}

impl<T, D> Sealed for ArrayRef<T, D> {}

impl<T: MpiDatatype, D: Dimension> AsMpiView for ArrayRef<T, D> {
    fn mpi_view(&self) -> Result<DynView<'_>> {
        let (selection, span, buffer) = select(self, self.as_ptr().cast_mut())?;
        selection.check_readable(span.len())?;
        // SAFETY: the selection is the array's elements, which `self` borrows.
        Ok(unsafe { DynView::owning(selection.into_compiled(), span, buffer) })
    }

    fn mpi_view_mut(&mut self) -> Result<DynViewMut<'_>> {
        let first = self.as_mut_ptr();
        let (selection, span, buffer) = select(self, first)?;
        selection.check_writable(span.len())?;
        // SAFETY: the selection is the array's elements, which `self` borrows exclusively.
        Ok(unsafe { DynViewMut::owning(selection.into_compiled(), span, buffer) })
    }
}

/// The array's elements within the memory that they span. Other views may own the gaps, so the
/// span never becomes a reference.
fn select<T: MpiDatatype, D: Dimension>(
    array: &ArrayRef<T, D>,
    first: *mut T,
) -> Result<(Selection<T>, *mut [T], ArrayBuffer)> {
    let is_count = |count: usize| Count::try_from(count).is_ok();
    if array.is_standard_layout() && is_count(array.len()) {
        let element = ArrayBuffer::Slice(Arc::new(Committed::permanent(datatype_of::<T>()?)));
        let selection = Selection::every()?;
        return Ok((selection, slice_from_raw_parts_mut(first, array.len()), element));
    }
    let axes = Vec::from_iter(array.shape().iter().copied().zip(array.strides().iter().copied()));
    let reach = |backwards: bool| -> usize {
        let along = axes.iter().filter(|(_, stride)| (*stride < 0) == backwards);
        along.map(|(count, stride)| count.saturating_sub(1) * stride.unsigned_abs()).sum()
    };
    let before = reach(true);
    let span = slice_from_raw_parts_mut(first.wrapping_sub(before), before + reach(false) + 1);
    let rows = match axes[..] {
        [(count @ 2.., stride), ref others @ ..] if is_count(count) => {
            Some(Rows::new(Shape::strided(before, others)?, count, stride))
        }
        _ => None,
    };
    Ok((Selection::<T>::strided(before, &axes)?, span, ArrayBuffer::Strided(rows)))
}
