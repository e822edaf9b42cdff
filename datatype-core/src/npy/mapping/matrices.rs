//! Matches a matrix with two axes of a file, which may hold its rows or its columns.

use super::{Mapped, Part};
use crate::npy::conversion::{At, Conversion};
use crate::types::layout::{Layout, Matrix};

/// Which of a matrix's two axes in a file comes first. See
/// [`ReadOptions::unmarked_matrices`](crate::npy::ReadOptions::unmarked_matrices).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixAxes {
    /// Row `i` and column `j` meet at `[i, j]`, as in NumPy, in C order and Fortran order alike.
    RowsFirst,
    /// They meet at `[j, i]`, as in version 1 of the checkpoint format.
    ColumnsFirst,
}

impl Part<'_> {
    pub(super) fn matrix(
        &self,
        layout: &Layout,
        matrix: Matrix,
        list: &mut Vec<Conversion>,
    ) -> Mapped {
        let Matrix { rows, columns, entry, column, lanes } = matrix;
        let axes = self.matrix_axes(layout, matrix)?;
        if axes == MatrixAxes::ColumnsFirst && self.shape[1] == lanes {
            return self.array(layout, column, columns, list);
        }
        let first = self.first_element(2);
        let mut each = Vec::new();
        first.value(entry, &mut each)?;
        let [slow, fast] = match axes {
            MatrixAxes::RowsFirst => [entry.size(), column.size()],
            MatrixAxes::ColumnsFirst => [column.size(), entry.size()],
        };
        let line = Conversion::Repeat {
            at: At::default(),
            count: self.shape[1],
            stride: At { memory: fast, file: first.size() },
            each,
            path: String::new(),
        };
        list.push(Conversion::Repeat {
            at: self.at,
            count: self.shape[0],
            stride: At { memory: slow, file: self.shape[1] * first.size() },
            each: vec![line],
            path: self.path.clone(),
        });
        if lanes > rows {
            list.extend((0..columns).map(|nth| {
                let memory = self.at.memory + nth * column.size() + rows * entry.size();
                Conversion::zeros(At { memory, file: 0 }, (lanes - rows) * entry.size())
            }));
        }
        Ok(())
    }

    /// How the next two axes hold `matrix`.
    fn matrix_axes(&self, layout: &Layout, matrix: Matrix) -> Mapped<MatrixAxes> {
        let Matrix { rows, columns, lanes, .. } = matrix;
        let fits_rows = self.shape.starts_with(&[rows, columns]);
        let fits_columns =
            self.shape.starts_with(&[columns, rows]) || self.shape.starts_with(&[columns, lanes]);
        let is_marked = self
            .dtype
            .meaning
            .matrices
            .iter()
            .any(|&after| self.shape.len().checked_sub(2) == Some(after));
        match if is_marked { Some(MatrixAxes::RowsFirst) } else { self.unmarked } {
            None if fits_rows && fits_columns => Err(format!(
                "its {} is not marked as a matrix, so it may hold the rows of `{}` or its \
                 columns; say which with `npy::ReadOptions::unmarked_matrices`: \
                 `MatrixAxes::RowsFirst` for a file from NumPy, or `MatrixAxes::ColumnsFirst` \
                 for one that an earlier release of mpi-datatype wrote",
                self.subject(),
                layout.name()
            )),
            None | Some(MatrixAxes::RowsFirst) if fits_rows => Ok(MatrixAxes::RowsFirst),
            None | Some(MatrixAxes::ColumnsFirst) if fits_columns => Ok(MatrixAxes::ColumnsFirst),
            Some(MatrixAxes::ColumnsFirst) => {
                Err(self.mismatch(&format!("{columns} columns of {rows} entries")))
            }
            _ => Err(self.mismatch(&format!("{rows} rows of {columns} entries"))),
        }
    }
}
