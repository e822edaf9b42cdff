//! Arrays whose values tell their place.

use std::fmt::Debug;
use std::path::Path;

use mpi::traits::*;
use mpi_datatype::{Block, MpiDatatype, Order, npy};

/// What a ghost holds.
pub const GHOST: usize = 7_777_777;

/// For each cell of the slice, its row-major index in the whole array, or `GHOST`.
pub fn places(block: &Block) -> Vec<usize> {
    let local = block.local_shape();
    let mut fastest_first: Vec<_> = (0..local.len()).collect();
    if block.order() == Order::RowMajor {
        fastest_first.reverse();
    }
    let place = |mut rest: usize| {
        let mut place = 0;
        for &axis in &fastest_first {
            let at = (rest % local[axis]).checked_sub(block.ghosts()[axis]);
            let Some(at) = at.filter(|&at| at < block.shape()[axis]) else { return GHOST };
            place +=
                (block.start()[axis] + at) * block.global()[axis + 1..].iter().product::<usize>();
            rest /= local[axis];
        }
        place
    };
    (0..block.len()).map(place).collect()
}

pub fn filled<T>(block: &Block, value: impl Fn(usize) -> T) -> Vec<T> {
    places(block).into_iter().map(value).collect()
}

/// Reads `block`, and checks that its cells are right and its ghosts untouched.
#[track_caller]
pub fn check<T: MpiDatatype + PartialEq + Debug>(
    comm: &impl Communicator,
    path: &Path,
    block: &Block,
    value: impl Fn(usize) -> T,
) {
    let mut data = filled(block, |_| value(GHOST));
    npy::read(comm, path, block, &mut data).unwrap();
    for (found, place) in data.iter().zip(places(block)) {
        assert_eq!(*found, value(place), "at {place} of {path:?}, in {block:?}");
    }
}

/// Reads a list of `len` values, and checks this rank's share.
#[track_caller]
pub fn check_list<T: MpiDatatype + PartialEq + Debug>(
    comm: &impl Communicator,
    path: &Path,
    len: usize,
    value: impl Fn(usize) -> T,
) {
    let share = Block::split(&[len], &[comm.size() as usize], comm.rank()).unwrap();
    let found: Vec<T> = npy::read_list(comm, path).unwrap();
    assert_eq!(found.len(), share.len(), "the share of {path:?}");
    for (found, place) in found.iter().zip(share.start()[0]..) {
        assert_eq!(*found, value(place), "at {place} of {path:?}");
    }
}

/// Writes a list of `len` values, in even shares.
#[track_caller]
pub fn write_list<T: MpiDatatype>(
    comm: &impl Communicator,
    path: &Path,
    len: usize,
    value: impl Fn(usize) -> T,
) {
    let share = Block::split(&[len], &[comm.size() as usize], comm.rank()).unwrap();
    npy::write_list(comm, path, &filled(&share, value)).unwrap();
}
