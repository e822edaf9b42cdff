//! A matrix has entry (i, j) at `[i, j]`, and no file is read transposed.

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use glam::{DMat3, Mat2, Mat3A};
use launcher::{on_ranks, scratch_dir};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::npy::MatrixAxes::{self, ColumnsFirst, RowsFirst};
use mpi_datatype::npy::ReadOptions;
use mpi_datatype::{ArgumentKind, Block, MpiDatatype, npy};
use nalgebra::{Matrix2, Matrix2x3, Matrix3, Matrix3x2, Rotation3, RowVector3, SMatrix, Vector3};

use crate::grid::{check_list, filled, write_list};
use crate::{assert_invalid, python};

fn matrix<const R: usize, const C: usize>(n: usize) -> SMatrix<f64, R, C> {
    SMatrix::from_fn(|i, j| (100 * n + 10 * i + j) as f64)
}

fn padded(n: usize) -> Mat3A {
    Mat3A::from_cols_slice(matrix::<3, 3>(n).cast().as_slice())
}

#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Body {
    alive: bool,
    stress: Matrix3<f64>,
    wide: Matrix2x3<f64>,
    row: RowVector3<f64>,
    turns: [Mat2; 2],
    padded: Mat3A,
    place: Vector3<f64>,
}

fn body(n: usize) -> Body {
    Body {
        alive: n % 2 == 1,
        stress: matrix(n),
        wide: matrix(n),
        row: matrix(n),
        turns: [Mat2::from_cols_slice(matrix::<2, 2>(n).cast().as_slice()); 2],
        padded: padded(n),
        place: matrix(n),
    }
}

fn file(name: &str) -> PathBuf {
    scratch_dir().join(format!("{name}.npy"))
}

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/npy/golden/{name}.npy"))
}

/// Reads five values, both as a list and as a block.
#[track_caller]
fn check_as<T: MpiDatatype + PartialEq + Debug>(
    world: &SimpleCommunicator,
    axes: MatrixAxes,
    path: &Path,
    value: fn(usize) -> T,
) {
    let options = ReadOptions::new().unmarked_matrices(axes);
    let block = Block::split(&[5], &[world.size() as usize], world.rank()).unwrap();
    assert_eq!(options.read_list::<T>(world, path).unwrap(), filled(&block, value));
    let mut data = filled(&block, |_| value(9));
    options.read(world, path, &block, &mut data).unwrap();
    assert_eq!(data, filled(&block, value));
}

#[test]
fn numpy_finds_each_entry_at_its_row_and_column() {
    let of_vectors = |n| matrix::<2, 2>(n).map(|entry| [entry, -entry]);
    on_ranks(2, |world| {
        write_list(world, &file("matrices"), 5, matrix::<2, 3>);
        write_list(world, &file("bodies"), 5, body);
        write_list(world, &file("of_vectors"), 5, of_vectors);
        check_list::<Matrix2<[f64; 2]>>(world, &file("of_vectors"), 5, of_vectors);
        check_list(world, &golden("version2/matrices"), 5, matrix::<2, 3>);
        check_list(world, &golden("version2/bodies"), 5, body);
        // The mark counts for more than the option, and than a shape that fits the transpose.
        check_as(world, ColumnsFirst, &file("bodies"), body);
        let tall = npy::read_list::<Matrix3x2<f64>>(world, file("matrices"));
        assert_invalid(tall, "('<f8', (2, 3)), but the program expects 3 rows of 2 entries");

        // Each kind of matrix reads what another has written.
        write_list(world, &file("glam"), 5, |n| {
            DMat3::from_cols_slice(matrix::<3, 3>(n).as_slice())
        });
        check_list(world, &file("glam"), 5, |n| Rotation3::from_matrix_unchecked(matrix(n)));
        write_list(world, &file("padded"), 5, padded);
        check_list(world, &file("padded"), 5, |n| matrix::<3, 3>(n).cast::<f32>());
    });
    python("load_matrices.py");
    for name in ["matrices", "bodies"] {
        let pinned = fs::read(golden(&format!("version2/{name}"))).unwrap();
        assert!(fs::read(file(name)).unwrap() == pinned, "the format of {name}.npy has changed");
    }
}

#[test]
fn an_unmarked_square_matrix_is_read_only_when_the_program_says_which_way() {
    python("save_matrices.py");
    on_ranks(2, |world| {
        let remedy = "say which with `npy::ReadOptions::unmarked_matrices`";
        for (name, axes) in [
            ("square_rows", RowsFirst),
            ("square_rows_fortran", RowsFirst),
            ("square_columns", ColumnsFirst),
        ] {
            assert_invalid(npy::read_list::<Matrix3<f64>>(world, file(name)), remedy);
            assert_invalid(npy::read_list::<DMat3>(world, file(name)), remedy);
            check_as(world, axes, &file(name), matrix::<3, 3>);
        }
        for (path, axes) in [
            (file("bodies_rows"), RowsFirst),
            (file("bodies_columns"), ColumnsFirst),
            (golden("version1/bodies"), ColumnsFirst),
        ] {
            assert_invalid(npy::read_list::<Body>(world, &path), "field `stress` is not marked");
            check_as(world, axes, &path, body);
        }
        check_list(world, &file("square_marked"), 5, matrix::<3, 3>);

        let own_way = [RowsFirst, ColumnsFirst][world.rank() as usize];
        let options = ReadOptions::new().unmarked_matrices(own_way);
        let outcome = options.read_list::<Matrix3<f64>>(world, file("square_rows"));
        assert_eq!(outcome.unwrap_err().argument_kind(), Some(ArgumentKind::RanksDiffer));
    });
}

#[test]
fn the_shape_tells_which_way_another_matrix_lies() {
    python("save_matrices.py");
    on_ranks(2, |world| {
        for name in ["wide_rows", "wide_rows_fortran", "wide_columns", "wide_marked"] {
            check_list(world, &file(name), 5, matrix::<2, 3>);
        }
        check_list(world, &golden("version1/matrices"), 5, matrix::<2, 3>);
        check_list(world, &file("padded_columns"), 5, padded);

        let by_rows = ReadOptions::new().unmarked_matrices(RowsFirst);
        let outcome = by_rows.read_list::<Matrix2x3<f64>>(world, file("wide_columns"));
        assert_invalid(outcome, "expects 2 rows of 3 entries");
        let outcome = npy::read_list::<Matrix2x3<f64>>(world, file("square_rows"));
        assert_invalid(outcome, "expects 2 rows of 3 entries");
    });
}
