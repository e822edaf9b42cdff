//! What one decomposition writes, any other reads.

use std::fmt::Debug;
use std::fs;

use fastrand::Rng;
use launcher::{Job, scratch_dir};
use mpi::collective::SystemOperation;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::{Block, MpiDatatype, Order, npy};

use crate::grid::{GHOST, check, check_list, filled};
use crate::samples::{cell, event, everything, number, point};
use crate::spy::{self, Transfer};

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
        let axes = rng.usize(1..=3);
        // Half of the arrays take several stripes for each rank.
        let longest = if rng.bool() { 9 } else { [9000, 100, 24][axes - 1] };
        let global: Vec<_> =
            (0..axes).map(|_| rng.usize(0..longest).max(rng.usize(0..3))).collect();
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
    Job::ranks(4).tuned("stripe_bytes=0").run(|world| {
        let some = world.split_by_color(Color::with_value((world.rank() == 0).into())).unwrap();
        let mut rng = Rng::with_seed(14);
        for _ in 0..12 {
            trial(&mut rng, [world, &some], number);
            trial(&mut rng, [world, &some], cell);
            trial(&mut rng, [world, &some], point);
            trial(&mut rng, [world, &some], |n| [event(n), event(n + 2)]);
            trial(&mut rng, [world, &some], everything);
        }
    });
}

#[test]
fn values_may_be_larger_than_a_stripe() {
    let value = |n| std::array::from_fn::<_, 1500, _>(|nth| cell(n + nth));
    Job::ranks(3).tuned("stripe_bytes=0").run(|world| {
        let path = scratch_dir().join("large_values.npy");
        let [columns, rows] =
            [[1, 3], [3, 1]].map(|grid| Block::split(&[4, 5], &grid, world.rank()).unwrap());
        npy::write(world, &path, &columns, &filled(&columns, value)).unwrap();
        check(world, &path, &rows, value);
        check(world, &path, &Block::new(&[4, 5], &[0, 0], &[4, 5]).unwrap(), value);
    });
}

#[test]
fn uneven_shares_move_in_bounded_memory() {
    Job::ranks(3).untuned().run(|world| {
        let (path, rank) = (scratch_dir().join("rounds.npy"), world.rank() as usize);
        let bounded = |body: &mut dyn FnMut()| {
            let largest = spy::largest_allocation(body);
            assert!(largest <= 3 << 20, "it allocated {largest} bytes");
        };
        let (starts, lens) = ([0, 5, 5], [5, 0, 1_200_000]);
        let mine: Vec<_> = (starts[rank]..).take(lens[rank]).map(number).collect();
        bounded(&mut || npy::write_list(world, &path, &mine).unwrap());
        check_list(world, &path, 1_200_005, number);

        // One rank has a great many short runs, and another has planes larger than a stripe.
        let (global, starts, widths) = ([2, 40_000, 15], [0, 1, 1], [1, 0, 14]);
        let block = Block::new(&global, &[0, 0, starts[rank]], &[2, 40_000, widths[rank]]).unwrap();
        let block = block.with_ghosts(&[0, 0, 1]).unwrap();
        let (data, mut found) = (filled(&block, number), filled(&block, |_| number(GHOST)));
        bounded(&mut || npy::write(world, &path, &block, &data).unwrap());
        bounded(&mut || npy::read(world, &path, &block, &mut found).unwrap());
        assert!(found == data);
        if rank == 0 {
            let bytes = fs::read(&path).unwrap();
            let values =
                bytes[128..].chunks(8).map(|it| f64::from_le_bytes(it.try_into().unwrap()));
            assert!(values.eq((0..1_200_000).map(number)));
            fs::remove_file(&path).unwrap();
        }
    });
}

#[test]
fn each_byte_reaches_the_file_system_once_in_large_calls() {
    const GLOBAL: [usize; 3] = [6, 200, 700];
    const BYTES: usize = 6 * 200 * 700 * 8;
    Job::ranks(4).untuned().run(|world| {
        let path = scratch_dir().join("counted.npy");
        let assert_frugal = |transfers: &[Transfer], block: &Block| {
            let own = [transfers.iter().map(|it| it.len).sum(), transfers.len()];
            let mut all = [0_usize; 2];
            world.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum());
            let [bytes, calls] = all;
            assert!((BYTES..=BYTES + BYTES / 10).contains(&bytes), "{bytes} bytes for {block:?}");
            assert!(calls <= BYTES / (64 << 10), "{calls} calls for {block:?}");
        };
        for grid in [[4, 1, 1], [1, 4, 1], [1, 1, 4], [1, 2, 2]] {
            let block = Block::split(&GLOBAL, &grid, world.rank()).unwrap();
            let block = block.with_ghosts(&[1, 1, 1]).unwrap();
            let data = filled(&block, number);
            let writes = spy::transfers(|| npy::write(world, &path, &block, &data).unwrap());
            assert_frugal(&writes, &block);
            // No two ranks write to one page, or to one stripe of a parallel file system.
            let is_aligned = |it: &Transfer| it.offset == 128 || it.offset.is_multiple_of(1 << 20);
            assert!(writes.iter().all(is_aligned), "{writes:?}");
            assert_frugal(&spy::transfers(|| check(world, &path, &block, number)), &block);
        }
        let whole = Block::new(&GLOBAL, &[0; 3], &GLOBAL).unwrap();
        assert_frugal(&spy::transfers(|| check(world, &path, &whole, number)), &whole);

        let corner = Block::new(&GLOBAL, &[3, 0, 0], &[1, 2, 2]).unwrap();
        let reads = spy::transfers(|| check(world, &path, &corner, number));
        assert!(reads.iter().map(|it| it.len).sum::<usize>() < 8 << 10, "{reads:?}");
    });
}
