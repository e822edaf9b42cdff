//! Inputs that trouble hand-written exchanges, with their results spelled out.

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Exchange, Order, Stencil};

use crate::{WAYS, divide};

const BLANK: i64 = -1;

/// A 2-D block's slice. Own cells hold `100 * row + column`, and ghosts what `ghost` says.
fn numbered(block: &Block, ghost: impl Fn(i64, i64) -> i64) -> Vec<i64> {
    let along = |axis: usize| {
        let (start, width) = (block.start()[axis] as i64, block.ghosts()[axis] as i64);
        let end = start + block.shape()[axis] as i64;
        (start - width..end + width).map(move |at| (at, (start..end).contains(&at)))
    };
    let cell = |(row, a), (column, b)| if a && b { 100 * row + column } else { ghost(row, column) };
    along(0).flat_map(|row| along(1).map(move |column| cell(row, column))).collect()
}

fn plain(block: &Block) -> Vec<i64> {
    numbered(block, |_, _| BLANK)
}

#[test]
fn periodic_ghosts_are_never_swapped() {
    launcher::on_ranks(4, |world| {
        for (size, grid) in [(1, [1, 1]), (2, [2, 1]), (2, [1, 2]), (4, [2, 2])] {
            let comm = divide(world, size);
            for way in WAYS.into_iter().filter(|_| world.rank() < size) {
                let [rows, columns] = [3 * grid[0], 4 * grid[1]];
                let block = Block::split(&[rows, columns], &grid, comm.rank()).unwrap();
                let block = block.with_ghosts(&[1, 1]).unwrap();
                let plan = way.builder(&comm).halo(&comm, &block, &[true; 2], Stencil::Box);
                let mut data = plain(&block);
                plan.unwrap().update(&mut data).unwrap();
                let across = |row: i64, column: i64| {
                    100 * row.rem_euclid(rows as i64) + column.rem_euclid(columns as i64)
                };
                assert_eq!(data, numbered(&block, across), "{grid:?}, {way:?}");
            }
        }
    });
}

#[test]
fn corners_are_filled_and_the_outside_is_left_alone() {
    launcher::on_ranks(8, |world| {
        let block = Block::split(&[12, 20], &[2, 4], world.rank()).unwrap();
        let block = block.with_ghosts(&[2, 2]).unwrap();
        let mut data = plain(&block);
        let mut plan = Exchange::halo(world, &block, &[false; 2], Stencil::Box).unwrap();
        plan.update(&mut data).unwrap();
        let inside = |row, column| (0..12).contains(&row) && (0..20).contains(&column);
        assert_eq!(data, numbered(&block, |i, j| if inside(i, j) { 100 * i + j } else { BLANK }));
        assert_eq!(
            plan.neighbours().len(),
            if [0, 3].contains(&(world.rank() % 4)) { 3 } else { 5 }
        );
    });
}

#[test]
fn ghosts_of_every_lower_rank_are_filled_and_counted() {
    launcher::on_ranks(5, |world| {
        let rank = world.rank() as usize;
        let wanted: Vec<_> = (0..rank).flat_map(|lower| [3 * lower + 2, 3 * lower]).collect();
        for way in WAYS {
            let mut plan = way.builder::<usize>(world).ghosts(world, 3, &wanted).unwrap();
            let mut nodes: Vec<_> = (3 * rank..3 * rank + 3).collect();
            nodes.resize(3 + wanted.len(), 999);
            plan.update(&mut nodes).unwrap();
            assert_eq!(nodes[3..], wanted);

            nodes.fill(1);
            plan.accumulate(&mut nodes, |owner, ghost| *owner += *ghost).unwrap();
            assert_eq!(nodes[..3], [5 - rank, 1, 5 - rank]);

            // Not commutative: the holders must be seen in the order of their ranks.
            nodes.fill(rank);
            plan.accumulate(&mut nodes, |owner, ghost| *owner = 10 * *owner + ghost).unwrap();
            assert_eq!(nodes[0], [1234, 1234, 234, 34, 4][rank]);
        }
    });
}

fn moved(comm: &SimpleCommunicator, from: &Block, to: &Block, data: &[i64]) -> Vec<i64> {
    let mut moved = vec![BLANK; to.len()];
    Exchange::redistribute(comm, from, to).unwrap().copy(data, &mut moved).unwrap();
    moved
}

#[test]
fn matrices_are_scattered_gathered_and_turned() {
    launcher::on_ranks(9, |world| {
        for global in [[10, 10], [2, 2]] {
            let on_root = if world.rank() == 0 { global } else { [0, 0] };
            let whole = Block::new(&global, &[0, 0], &on_root).unwrap();
            let share = Block::split(&global, &[3, 3], world.rank()).unwrap();
            let mine = moved(world, &whole, &share, &plain(&whole));
            assert_eq!(mine, plain(&share));
            assert_eq!(moved(world, &share, &whole, &mine), plain(&whole));
            let everything = Block::new(&global, &[0, 0], &global).unwrap();
            assert_eq!(moved(world, &share, &everything, &mine), plain(&everything));
        }
        for size in [4, 9] {
            let comm = divide(world, size);
            let (size, rank) = (comm.size() as usize, comm.rank());
            let rows = Block::split(&[7, 7], &[size, 1], rank).unwrap();
            let columns = Block::split(&[7, 7], &[1, size], rank).unwrap();
            assert_eq!(moved(&comm, &rows, &columns, &plain(&rows)), plain(&columns));
        }
        let alone = SimpleCommunicator::self_comm();
        let rows = Block::new(&[2, 3], &[0, 0], &[2, 3]).unwrap();
        let columns = rows.with_order(Order::ColumnMajor);
        assert_eq!(moved(&alone, &columns, &rows, &[0, 100, 1, 101, 2, 102]), plain(&rows));
    });
}
