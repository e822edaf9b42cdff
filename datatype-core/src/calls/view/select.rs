//! The reusable description of part of a slice.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::base::error::Result;
use crate::cells::geometry::{Order, Shape};
use crate::cells::selection::CompiledSelection;
use crate::runtime::ffi::Permit;
use crate::types::datatype::MpiDatatype;

/// Some of the elements of a slice of `T`, or some of their fields, in a fixed order.
///
/// Build it once and [`view`](Self::view) many slices with it. Counts, offsets and strides are in
/// elements, and indices start at 0. A selection may be empty, and a slice may be longer than its
/// selection needs. [`select_fields!`](crate::select_fields) makes a selection of fields.
///
/// It commits its MPI datatype when it is built. That is freed when the last clone is dropped or
/// MPI is finalized, whichever is first.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let mut matrix = vec![0.0; 100 * 100];
///     let block = Selection::<f64>::subarray(&[100, 100], &[4, 10], &[19, 29], Order::ColumnMajor)?;
///     world.process_at_rank(0).broadcast_into(&mut block.view_mut(&mut matrix)?);
///     Ok(())
/// });
/// ```
///
/// **Scatter, gather and all-to-all need a [`tiled`](Self::tiled) selection** on the side that is
/// divided among the ranks.
///
/// # Errors
/// Every constructor fails if an index would be negative or overflow, and if MPI is not running
/// or may not be called from this thread.
pub struct Selection<T> {
    /// Always one for `T`. The views' safety rests on that.
    compiled: Arc<CompiledSelection>,
    /// Invariant, and `Send` and `Sync` for any `T`: a selection holds no values.
    element: PhantomData<fn(T) -> T>,
}

impl<T: MpiDatatype> Selection<T> {
    /// The elements at the indices of `shape`.
    pub fn new(shape: Shape) -> Result<Self> {
        let permit = Permit::new::<T>()?;
        CompiledSelection::of_slices::<T>()?.reshaped(permit, shape).map(Self::of)
    }

    /// The first `count` elements.
    pub fn contiguous(count: usize) -> Result<Self> {
        Self::new(Shape::contiguous(count)?)
    }

    /// `count` blocks of `blocklength` elements, which start `stride` elements apart, from index 0.
    pub fn vector(count: usize, blocklength: usize, stride: usize) -> Result<Self> {
        Self::new(Shape::vector(count, blocklength, stride)?)
    }

    /// A box of `subsizes` that begins at `starts`, in an array of `sizes`. The elements travel in
    /// the array's `order`.
    ///
    /// # Errors
    /// Also if the three lists differ in length, or the box leaves the array.
    pub fn subarray(
        sizes: &[usize],
        subsizes: &[usize],
        starts: &[usize],
        order: Order,
    ) -> Result<Self> {
        Self::new(Shape::subarray(sizes, subsizes, starts, order)?)
    }

    /// Nested loops from index `offset`, with a `(count, stride)` for each, the slowest first.
    ///
    /// A stride may be negative or zero: `strided(9, &[(10, -1)])` is ten elements in reverse.
    pub fn strided(offset: usize, axes: &[(usize, isize)]) -> Result<Self> {
        Self::new(Shape::strided(offset, axes)?)
    }

    /// The elements at `indices`, in that order.
    pub fn indexed(indices: &[usize]) -> Result<Self> {
        Self::new(Shape::indexed(indices)?)
    }

    /// Blocks of elements, each given as `(start, length)`, in that order.
    pub fn blocks(blocks: &[(usize, usize)]) -> Result<Self> {
        Self::new(Shape::blocks(blocks)?)
    }
}

impl<T> Selection<T> {
    #[inline(always)]
    pub(crate) fn compiled(&self) -> &CompiledSelection {
        &self.compiled
    }

    #[cfg(feature = "ndarray")]
    pub(super) fn into_compiled(self) -> Arc<CompiledSelection> {
        self.compiled
    }

    /// Every element of any slice.
    #[cfg(feature = "ndarray")]
    pub(super) fn every() -> Result<Self>
    where
        T: MpiDatatype,
    {
        CompiledSelection::of_slices::<T>().cloned().map(Self::of)
    }

    /// # Safety
    /// Its element is a `T`, or fields of one.
    #[allow(unsafe_code)]
    pub(super) unsafe fn from_compiled(compiled: Arc<CompiledSelection>) -> Self {
        Self::of(compiled)
    }

    fn of(compiled: Arc<CompiledSelection>) -> Self {
        Self { compiled, element: PhantomData }
    }

    /// The number of elements that its views have. `None` for a selection of fields without a
    /// shape, which takes every element of any slice.
    pub fn len(&self) -> Option<usize> {
        self.compiled.shaped().map(|shaped| shaped.shape().len())
    }

    /// Whether it selects nothing from any slice.
    pub fn is_empty(&self) -> bool {
        self.len() == Some(0)
    }

    /// The same fields, of the elements at the indices of `shape`. This replaces the selection's
    /// own shape and tiles, if it has any.
    pub fn with_shape(&self, shape: Shape) -> Result<Self> {
        self.compiled.reshaped(Permit::new::<T>()?, shape).map(Self::of)
    }

    /// This selection `tiles` times, each `stride` elements after the last.
    ///
    /// A view of it has a count of `tiles`, so scatter, gather and all-to-all can divide it: with
    /// one tile for each rank, rank `r` has tile `r`. As with a slice, the `mpi` crate leaves out
    /// the remainder of an uneven division, and a `Partition` counts in tiles.
    ///
    /// Use it only on the side that is divided: Open MPI's gather scrambles tiles that interleave
    /// in the buffer it sends. For an all-to-all, use
    /// [`all_to_all_view`](crate::ViewCommunicator::all_to_all_view): with 16 ranks or more, Open
    /// MPI 4's own can write out of bounds when the two sides differ in shape.
    ///
    /// ```
    /// use mpi_datatype::mpi::traits::*;
    /// use mpi_datatype::prelude::*;
    ///
    /// # mpi_datatype::run(|world| {
    /// # let (root, ranks) = (world.this_process(), world.size() as usize);
    /// // On the root: rank r gets column r of a row-major matrix with four rows.
    /// let (matrix, mut column) = (vec![0.0; 4 * ranks], [0.0; 4]);
    /// let columns = Selection::<f64>::vector(4, 1, ranks)?.tiled(ranks, 1)?;
    /// root.scatter_into_root(&columns.view(&matrix)?, &mut column);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// Also for 2^31 tiles or more, and for a selection of fields that has no shape.
    pub fn tiled(&self, tiles: usize, stride: usize) -> Result<Self> {
        self.compiled.tiled(Permit::new::<T>()?, tiles, stride).map(Self::of)
    }
}

impl<T> Clone for Selection<T> {
    fn clone(&self) -> Self {
        Self::of(Arc::clone(&self.compiled))
    }
}

impl<T> fmt::Debug for Selection<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = f.debug_struct("Selection");
        text.field("element", &self.compiled.element().description());
        if let Some(shaped) = self.compiled.shaped() {
            text.field("len", &shaped.shape().len())
                .field("within", &(shaped.shape().low()..shaped.shape().end()));
        }
        text.finish()
    }
}
