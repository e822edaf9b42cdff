//! Arrays of columns that stand for a matrix. A checkpoint stores those by rows, as NumPy does.

use super::tree::{Kind, Layout};

/// A matrix, which lies in memory column by column.
#[cfg(feature = "npy")]
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) entry: &'static Layout,
    /// An array of the entries, and perhaps of spare lanes after them.
    pub(crate) column: &'static Layout,
    pub(crate) lanes: usize,
}

impl Layout {
    /// Says that this array of arrays is the columns of a matrix. Its fingerprint stays the same.
    #[allow(dead_code, reason = "it depends on the features")]
    pub(crate) const fn with_matrix_rows(mut self, rows: usize) -> Self {
        let Kind::Array { element, .. } = self.kind else { panic!("a matrix is an array") };
        assert!(matches!(element.kind, Kind::Array { len, .. } if rows <= len));
        self.matrix_rows = Some(rows);
        self
    }

    #[cfg(feature = "npy")]
    pub(crate) fn matrix(&self) -> Option<Matrix> {
        let rows = self.matrix_rows?;
        let Kind::Array { element: column, len: columns } = self.kind else { return None };
        let Kind::Array { element: entry, len: lanes } = column.kind else { return None };
        Some(Matrix { rows, columns, entry, column, lanes })
    }
}
