//! `ndarray` arrays as views.

use ndarray::{ArrayRef, Dimension};

use super::dyn_view::{DynView, DynViewMut};
use super::select::Selection;
use crate::datatype::MpiDatatype;
use crate::error::Result;

/// Lends an `ndarray` array or array view of any strides to MPI, in logical order: the last index
/// varies fastest, however the elements lie in memory. The trait is sealed.
///
/// Each call commits a datatype, so keep the view, or use a [`Selection`], for many small messages.
///
/// ```no_run
/// use mpi::traits::*;
/// use mpi_datatype::prelude::*;
/// use ndarray::{Array2, s};
///
/// # fn main() -> mpi_datatype::Result<()> {
/// # let universe = mpi::initialize().unwrap();
/// # let world = universe.world();
/// # let process = world.process_at_rank(1);
/// let mut grid = Array2::<f64>::zeros((40, 60));
/// process.send(&grid.t().mpi_view()?);
/// process.receive_view(&mut grid.slice_mut(s![..;-1, 7]).mpi_view_mut()?)?;
/// # Ok(()) }
/// ```
pub trait AsMpiView: Sealed {
    /// The elements, as a `Buffer` with a count of 1.
    ///
    /// # Errors
    /// If MPI cannot be called now.
    fn mpi_view(&self) -> Result<DynView<'_>>;

    /// The elements, as a `BufferMut` with a count of 1.
    ///
    /// # Errors
    /// If MPI cannot be called now.
    fn mpi_view_mut(&mut self) -> Result<DynViewMut<'_>>;
}

pub trait Sealed {}

impl<T, D> Sealed for ArrayRef<T, D> {}

impl<T: MpiDatatype, D: Dimension> AsMpiView for ArrayRef<T, D> {
    fn mpi_view(&self) -> Result<DynView<'_>> {
        let (selection, span) = select(self.as_ptr().cast_mut(), self.shape(), self.strides())?;
        // SAFETY: the selection is the array's elements, which `self` borrows.
        unsafe { DynView::owning(selection.compiled, span) }
    }

    fn mpi_view_mut(&mut self) -> Result<DynViewMut<'_>> {
        let (selection, span) = select(self.as_mut_ptr(), self.shape(), self.strides())?;
        // SAFETY: the selection is the array's elements, which `self` borrows exclusively.
        unsafe { DynViewMut::owning(selection.compiled, span) }
    }
}

/// The array's elements within the memory that they span. Other views may own the gaps, so the
/// span never becomes a reference.
fn select<T: MpiDatatype>(
    first: *mut T,
    counts: &[usize],
    strides: &[isize],
) -> Result<(Selection<T>, *mut [T])> {
    let axes: Vec<_> = counts.iter().copied().zip(strides.iter().copied()).collect();
    let reach = |backwards: bool| -> usize {
        let along = axes.iter().filter(|(_, stride)| (*stride < 0) == backwards);
        along.map(|(count, stride)| count.saturating_sub(1) * stride.unsigned_abs()).sum()
    };
    let before = reach(true);
    let span =
        std::ptr::slice_from_raw_parts_mut(first.wrapping_sub(before), before + reach(false) + 1);
    Ok((Selection::strided(before, &axes)?, span))
}
