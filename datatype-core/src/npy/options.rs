//! What a program may say about the files that it reads.

use super::mapping::MatrixAxes;

/// What a program must say about a file that does not say it itself. All ranks pass the same.
///
/// ```
/// use mpi_datatype::npy::{self, MatrixAxes, ReadOptions};
///
/// mpi_datatype::run(|world| {
///     let path = std::env::temp_dir().join("mpi-datatype-matrices.npy");
///     npy::write_list(world, &path, &[[[1.0_f64, 2.0], [3.0, 4.0]]])?;
/// #   #[cfg(feature = "nalgebra")] {
///
///     let by_rows = ReadOptions::new().unmarked_matrices(MatrixAxes::RowsFirst);
///     let matrices: Vec<nalgebra::Matrix2<f64>> = by_rows.read_list(world, &path)?;
///     assert_eq!(matrices[0][(0, 1)], 2.0);
/// #   }
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ReadOptions {
    pub(super) unmarked_matrices: Option<MatrixAxes>,
    pub(super) largest_inflated: u64,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { unmarked_matrices: None, largest_inflated: 4 << 30 }
    }
}

impl ReadOptions {
    /// The options of [`read`](super::read), [`read_list`](super::read_list) and
    /// [`Reader::open`](super::Reader::open).
    pub fn new() -> Self {
        Self::default()
    }

    /// How to take arrays that are read as nalgebra or glam matrices, but that the file does not
    /// mark as matrices. Without this, a square one is an error, and another is told by its shape.
    /// A marked matrix is read rightly whatever this says.
    pub fn unmarked_matrices(mut self, axes: MatrixAxes) -> Self {
        self.unmarked_matrices = Some(axes);
        self
    }

    /// The most bytes that a compressed member may inflate to; 4 GiB without this. A larger one is
    /// refused before it is inflated, since a small file could otherwise fill the job's memory.
    pub fn largest_inflated(mut self, bytes: u64) -> Self {
        self.largest_inflated = bytes;
        self
    }
}
