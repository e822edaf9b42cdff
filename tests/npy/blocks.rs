//! What one decomposition writes, any other reads.

use std::fmt::Debug;
use std::fs;

use fastrand::Rng;
use launcher::{Job, scratch_dir};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::{Block, MpiDatatype, Order, npy};

use crate::grid::{check, check_list, filled};
use crate::samples::{cell, event, everything, number, point};
use crate::spy;

/// Runs `body` on each implementation of MPI-IO that the library has.
#[track_caller]
pub fn on_each_io(ranks: usize, body: impl Fn(&SimpleCommunicator)) {
    Job::ranks(ranks).run(&body);
    if mpi::environment::library_version().unwrap().contains("Open MPI") {
        Job::ranks(ranks).env("OMPI_MCA_io", "^ompio").run(&body);
    }
}

/// Every rank draws the same numbers.
fn random_block(rng: &mut Rng, global: &[usize], comm: &SimpleCommunicator) -> Block {
    let mut grid = vec![1; global.len()];
    match comm.size() {
        4 => (0..2).for_each(|_| grid[rng.usize(..global.len())] *= 2),
        ranks => grid[rng.usize(..global.len())] = ranks as usize,
    }
    // The bits choose each rank's order; often all have the same.
    let orders = [0, 0, u8::MAX, rng.u8(..)][rng.usize(..4)];
    let order = [Order::RowMajor, Order::ColumnMajor][usize::from(orders >> comm.rank() & 1)];
    let ghosts: Vec<_> = global.iter().map(|_| rng.usize(..3)).collect();
    let place = (comm.rank() + rng.i32(0..4)) % comm.size();
    Block::split(global, &grid, place).unwrap().with_ghosts(&ghosts).unwrap().with_order(order)
}

#[test]
fn random_decompositions_read_each_other() {
    fn trial<T: MpiDatatype + PartialEq + Debug>(
        rng: &mut Rng,
        [all, some]: [&SimpleCommunicator; 2],
        value: fn(usize) -> T,
    ) {
        let path = scratch_dir().join("random.npy");
        let global: Vec<_> =
            (0..rng.usize(1..=3)).map(|_| rng.usize(0..9).max(rng.usize(0..3))).collect();
        let block = random_block(rng, &global, all);
        npy::write(all, &path, &block, &filled(&block, value)).unwrap();
        check(all, &path, &random_block(rng, &global, all), value);
        check(some, &path, &random_block(&mut rng.fork(), &global, some), value);

        // Readers may overlap, and leave cells out.
        let mut own = Rng::with_seed(rng.u64(..) ^ all.rank() as u64);
        let start: Vec<_> = global.iter().map(|&len| own.usize(..=len / 2)).collect();
        let shape: Vec<_> =
            global.iter().zip(&start).map(|(len, at)| own.usize(..=len - at)).collect();
        check(all, &path, &Block::new(&global, &start, &shape).unwrap(), value);
    }
    on_each_io(4, |world| {
        let some = world.split_by_color(Color::with_value((world.rank() == 0).into())).unwrap();
        let mut rng = Rng::with_seed(14);
        for _ in 0..6 {
            trial(&mut rng, [world, &some], number);
            trial(&mut rng, [world, &some], cell);
            trial(&mut rng, [world, &some], point);
            trial(&mut rng, [world, &some], |n| [event(n), event(n + 2)]);
            trial(&mut rng, [world, &some], everything);
        }
    });
}

#[test]
fn ranks_may_need_different_numbers_of_bounded_rounds() {
    on_each_io(3, |world| {
        let (path, rank) = (scratch_dir().join("rounds.npy"), world.rank() as usize);
        let in_rounds = |body: &dyn Fn()| {
            let sizes = spy::transfer_sizes(body);
            assert!(sizes.len() > 2 && sizes.iter().all(|&size| size <= 4 << 20), "{sizes:?}");
        };
        let (starts, lens) = ([0, 5, 5], [5, 0, 1_200_000]);
        let mine: Vec<_> = (starts[rank]..).take(lens[rank]).map(number).collect();
        in_rounds(&|| npy::write_list(world, &path, &mine).unwrap());
        check_list(world, &path, 1_200_005, number);

        // One rank has a great many short runs, and another has planes larger than a round.
        let (global, starts, widths) = ([2, 40_000, 15], [0, 1, 1], [1, 0, 14]);
        let block = Block::new(&global, &[0, 0, starts[rank]], &[2, 40_000, widths[rank]]).unwrap();
        let block = block.with_ghosts(&[0, 0, 1]).unwrap();
        let data = filled(&block, number);
        in_rounds(&|| npy::write(world, &path, &block, &data).unwrap());
        in_rounds(&|| check(world, &path, &block, number));
        world.barrier();
        if rank == 0 {
            let bytes = fs::read(&path).unwrap();
            let values =
                bytes[128..].chunks(8).map(|it| f64::from_le_bytes(it.try_into().unwrap()));
            assert!(values.eq((0..1_200_000).map(number)));
            fs::remove_file(&path).unwrap();
        }
    });
}
