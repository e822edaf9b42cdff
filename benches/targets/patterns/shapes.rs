//! The patterns that one rank sends to another.

use mpi::datatype::UserDatatype;
use mpi_datatype::prelude::*;

use super::Outcome;
use super::exchange::{Number, Pattern, compare};
use crate::harness::Bench;

pub fn run(bench: &mut Bench) -> Vec<Outcome> {
    let n = bench.scale();
    [
        face::<f64, 1>(bench, "NAS MG x", 1, [128 * n + 2, 130, 258], [128 * n, 128], [1, 1, 1]),
        face::<f64, 256>(bench, "NAS MG y", 1, [128 * n + 2, 130, 258], [128 * n, 1], [1, 1, 1]),
        face::<f64, 256>(bench, "NAS MG z", 1, [130, 128 * n + 2, 258], [1, 128 * n], [1, 1, 1]),
        face::<f64, 5>(bench, "NAS LU", 1, [1, 408 * n + 2, 410 * 5], [1, 408 * n], [0, 1, 5]),
        face::<f32, { 128 * 6 }>(bench, "MILC", 1, [1, 32 * n, 2048 * 6], [1, 32 * n], [0, 0, 0]),
        face::<f32, 3>(bench, "WRF x", 9, [52, 65 * n, 32], [46, 65 * n], [3, 0, 3]),
        face::<f32, 26>(bench, "WRF y", 9, [52, 65 * n, 32], [3, 65 * n], [3, 0, 3]),
        scattered::<f64>(bench, "LAMMPS", 6, 3062 * n, 3534 * n),
        scattered::<f32>(bench, "SPECFEM3D", 1, 3225 * n, 88_881 * n),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// A box of `planes` x `rows` x `BLOCK` at `starts`, in row-major arrays of `sizes`. The hand loop
/// knows the block's length at compile time, and checks no bounds.
fn face<T: Number, const BLOCK: usize>(
    bench: &mut Bench,
    name: &str,
    arrays: usize,
    sizes: [usize; 3],
    [planes, rows]: [usize; 2],
    starts: [usize; 3],
) -> Option<Outcome> {
    let (plane_len, row_len) = (sizes[1] * sizes[2], sizes[2]);
    let (array_len, first) =
        (sizes[0] * plane_len, starts[0] * plane_len + starts[1] * row_len + starts[2]);
    // This also proves that the box lies within the array.
    let selection =
        Selection::subarray(&sizes, &[planes, rows, BLOCK], &starts, Order::RowMajor).unwrap();

    // A single loop, and a single vector type, wherever one will do.
    let ([planes, rows], row_len) = match rows {
        1 => ([1, planes], plane_len),
        _ if rows == sizes[1] => ([1, planes * rows], row_len),
        _ => ([planes, rows], row_len),
    };
    let mut datatype =
        UserDatatype::vector(rows as i32, BLOCK as i32, row_len as i32, &T::equivalent_datatype());
    if planes > 1 {
        let stride = (plane_len * size_of::<T>()) as mpi::Address;
        datatype = UserDatatype::heterogeneous_vector(planes as i32, 1, stride, &datatype);
    }
    let pack = |array: &[T], wire: &mut [T]| {
        for (plane, blocks) in wire.as_chunks_mut::<BLOCK>().0.chunks_exact_mut(rows).enumerate() {
            for (row, block) in blocks.iter_mut().enumerate() {
                let at = first + plane * plane_len + row * row_len;
                // SAFETY: the box lies within the array.
                block.copy_from_slice(unsafe { array.get_unchecked(at..at + BLOCK) });
            }
        }
    };
    let unpack = |wire: &[T], array: &mut [T]| {
        for (plane, blocks) in wire.as_chunks::<BLOCK>().0.chunks_exact(rows).enumerate() {
            for (row, block) in blocks.iter().enumerate() {
                let at = first + plane * plane_len + row * row_len;
                // SAFETY: the box lies within the array.
                unsafe { array.get_unchecked_mut(at..at + BLOCK) }.copy_from_slice(block);
            }
        }
    };
    compare(bench, name, Pattern { arrays, array_len, selection, first, datatype, pack, unpack })
}

/// `count` distinct indices in random order. The hand loop checks no bounds.
fn scattered<T: Number>(
    bench: &mut Bench,
    name: &str,
    arrays: usize,
    count: usize,
    array_len: usize,
) -> Option<Outcome> {
    let mut indices = Vec::from_iter(0..array_len as i32);
    fastrand::Rng::with_seed(1).shuffle(&mut indices);
    indices.truncate(count);
    let selection =
        Selection::indexed(&Vec::from_iter(indices.iter().map(|&at| at as usize))).unwrap();
    let datatype = UserDatatype::indexed_block(1, &indices, &T::equivalent_datatype());
    let pack = |array: &[T], wire: &mut [T]| {
        for (&at, item) in indices.iter().zip(wire) {
            // SAFETY: every index is below the array's length.
            *item = unsafe { *array.get_unchecked(at as usize) };
        }
    };
    let unpack = |wire: &[T], array: &mut [T]| {
        for (&at, item) in indices.iter().zip(wire) {
            // SAFETY: every index is below the array's length.
            unsafe { *array.get_unchecked_mut(at as usize) = *item };
        }
    };
    compare(bench, name, Pattern { arrays, array_len, selection, first: 0, datatype, pack, unpack })
}
