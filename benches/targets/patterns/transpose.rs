//! The transpose of a complex matrix whose rows are divided among the ranks, as in a 2-D FFT.

use std::cell::RefCell;

use bytemuck::{cast_slice, cast_slice_mut};
use mpi::datatype::{MutView, UncommittedUserDatatype, UserDatatype, View};
use mpi::raw::FromRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use super::Outcome;
use crate::harness::{Bench, Case, Received};

const NAME: &str = "FFT";
const RANKS: usize = 2;

type Complex = [f64; 2];

struct Buffers {
    rank: usize,
    n: usize,
    matrix: Vec<Complex>,
    result: Vec<Complex>,
    sent: Vec<Complex>,
    received: Vec<Complex>,
    /// Whether the last route was one that transposes.
    transposed: bool,
}

fn entry(row: usize, column: usize) -> Complex {
    [row as f64, column as f64]
}

impl Received for Buffers {
    fn spoil(&mut self) {
        self.result.fill([-1.0; 2]);
    }

    fn is_right(&self) -> bool {
        let (n, rows) = (self.n, self.n / RANKS);
        let share = rows * rows;
        self.result.iter().enumerate().all(|(at, &got)| {
            let sent = self.rank * share + at % share;
            got == match self.transposed {
                true => entry(at % n, self.rank * rows + at / n),
                false => entry(at / share * rows + sent / n, sent % n),
            }
        })
    }
}

pub fn run(bench: &mut Bench) -> Option<Outcome> {
    if !bench.selects(NAME) {
        return None;
    }
    let world = SimpleCommunicator::world();
    let rank = world.rank() as usize;
    let rows = (512 * 512 * bench.scale()).isqrt().next_multiple_of(PATCH);
    let n = rows * RANKS;
    let matrix: Vec<_> = (0..rows * n).map(|at| entry(rank * rows + at / n, at % n)).collect();
    let [result, sent, received] = [(); 3].map(|()| matrix.clone());
    let buffers =
        RefCell::new(Buffers { rank, n, matrix, result, sent, received, transposed: true });

    let by_column = Selection::<Complex>::vector(rows, 1, n).unwrap().tiled(n, 1).unwrap();
    let by_row = Selection::<Complex>::vector(rows, rows, n).unwrap().tiled(RANKS, rows).unwrap();
    let column = (n as i32, tile(rows, 1, n));
    let square = (RANKS as i32, tile(rows, rows, n));

    let mut case = Case::new(NAME);
    case.route("plain bytes", &buffers, |all| {
        world.all_to_all_into(all.matrix.as_flattened(), all.result.as_flattened_mut());
        all.transposed = false;
    });
    for (route, from, to) in [
        ("datatype, sender turns", &column, &square),
        ("datatype, receiver turns", &square, &column),
    ] {
        let world = &world;
        case.route(route, &buffers, move |all| {
            world.all_to_all_into(&view(&all.matrix, from), &mut view_mut(&mut all.result, to));
            all.transposed = true;
        });
    }
    case.route("MPI_Pack", &buffers, |all| {
        world.pack_into(&view(&all.matrix, &column), cast_slice_mut(&mut all.sent), 0);
        world.all_to_all_into(all.sent.as_flattened(), all.received.as_flattened_mut());
        // SAFETY: the bytes were packed from as many numbers.
        unsafe {
            world.unpack_into(cast_slice(&all.received), &mut view_mut(&mut all.result, &square), 0)
        };
        all.transposed = true;
    });
    case.route("hand loop", &buffers, |all| {
        turn(&all.matrix, &mut all.sent, rows, n);
        world.all_to_all_into(all.sent.as_flattened(), all.received.as_flattened_mut());
        for (nth, piece) in all.received.chunks_exact(rows).enumerate() {
            all.result[nth % rows * n + nth / rows * rows..][..rows].copy_from_slice(piece);
        }
        all.transposed = true;
    });
    for (route, from, to) in
        [("views", &by_column, &by_row), ("views, receiver turns", &by_row, &by_column)]
    {
        let world = &world;
        case.route(route, &buffers, move |all| {
            let mut target = to.view_mut(&mut all.result).unwrap();
            world.all_to_all_view(&from.view(&all.matrix).unwrap(), &mut target).unwrap();
            all.transposed = true;
        });
    }
    let times = case.run(bench);
    let datatype =
        times["datatype, sender turns"].better(&times["datatype, receiver turns"]).clone();
    let outcome =
        Outcome { ours: times["views"].clone(), datatype, hand_loop: times["hand loop"].clone() };
    Some(outcome.report(bench, NAME, &times["plain bytes"], &times["MPI_Pack"]))
}

/// The side of the squares in which the hand loop transposes.
const PATCH: usize = 8;

/// Writes the transpose of `rows` x `n` numbers, in squares that stay in cache.
fn turn(matrix: &[Complex], turned: &mut [Complex], rows: usize, n: usize) {
    assert!(matrix.len() == rows * n && turned.len() == rows * n);
    assert!(rows.is_multiple_of(PATCH) && n.is_multiple_of(PATCH));
    for left in (0..n).step_by(PATCH) {
        for top in (0..rows).step_by(PATCH) {
            for column in left..left + PATCH {
                for row in top..top + PATCH {
                    // SAFETY: the row and the column are in range, as asserted.
                    unsafe {
                        *turned.get_unchecked_mut(column * rows + row) =
                            *matrix.get_unchecked(row * n + column)
                    };
                }
            }
        }
    }
}

/// `rows` x `width` numbers of a matrix with `n` columns, with the extent of `width` numbers.
fn tile(rows: usize, width: usize, n: usize) -> UserDatatype {
    let number = f64::equivalent_datatype();
    let vector =
        UncommittedUserDatatype::vector(rows as i32, 2 * width as i32, 2 * n as i32, &number);
    let (extent, mut resized) = ((width * size_of::<Complex>()) as mpi::Address, vector.as_raw());
    // SAFETY: the call replaces `resized` by a new datatype. The `mpi` crate lacks it.
    unsafe {
        mpi::ffi::MPI_Type_create_resized(vector.as_raw(), 0, extent, &mut resized);
        UncommittedUserDatatype::from_raw(resized).commit()
    }
}

fn view<'a>(matrix: &'a [Complex], (count, tile): &'a (i32, UserDatatype)) -> impl Buffer {
    // SAFETY: the tiles cover the matrix.
    unsafe { View::with_count_and_datatype(matrix.as_flattened(), *count, tile) }
}

fn view_mut<'a>(
    matrix: &'a mut [Complex],
    (count, tile): &'a (i32, UserDatatype),
) -> impl BufferMut {
    // SAFETY: the tiles cover the matrix once.
    unsafe { MutView::with_count_and_datatype(matrix.as_flattened_mut(), *count, tile) }
}
