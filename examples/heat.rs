//! Solves the heat equation on a plate that is divided among the ranks. The cells that need no
//! ghosts are computed while the ghosts travel.
//!
//! Rank 0 checks the result against a solution without MPI, bit for bit.

use mpi::traits::*;
use mpi_datatype::{Block, Exchange, Stencil};

const PLATE: [usize; 2] = [47, 61];
const STEPS: usize = 200;

/// The global position of each of a block's own cells, and its index in the block's slice.
fn cells(block: &Block) -> impl Iterator<Item = ([usize; 2], usize)> {
    let along = |axis: usize| block.start()[axis]..block.start()[axis] + block.shape()[axis];
    let positions = along(0).flat_map(move |row| along(1).map(move |column| [row, column]));
    positions.map(|at| (at, block.index_of(&at.map(|at| at as isize)).expect("it is in the block")))
}

/// A hot disc on a cold plate. Ghosts beyond the plate's edge stay cold.
fn initial_grid(block: &Block) -> Vec<f64> {
    let mut grid = vec![0.0; block.len()];
    for ([row, column], index) in cells(block) {
        if row.abs_diff(20).pow(2) + column.abs_diff(27).pow(2) < 150 {
            grid[index] = 100.0;
        }
    }
    grid
}

fn diffuse(block: &Block, indices: &[usize], grid: &[f64], next: &mut [f64]) {
    let below = block.shape()[1] + 2;
    for &at in indices {
        let around = grid[at - 1] + grid[at + 1] + grid[at - below] + grid[at + below];
        next[at] = grid[at] + 0.2 * (around - 4.0 * grid[at]);
    }
}

/// The indices of the cells that have no ghost beside them, and of those that have.
fn inner_and_rim(block: &Block) -> [Vec<usize>; 2] {
    let mut lists = [Vec::new(), Vec::new()];
    for (position, index) in cells(block) {
        let on_rim = (0..2).any(|axis| {
            [0, block.shape()[axis] - 1].contains(&(position[axis] - block.start()[axis]))
        });
        lists[usize::from(on_rim)].push(index);
    }
    lists
}

fn solve_without_mpi(whole: &Block) -> Vec<f64> {
    let (mut grid, mut next) = (initial_grid(whole), initial_grid(whole));
    let all = inner_and_rim(whole).concat();
    for _ in 0..STEPS {
        diffuse(whole, &all, &grid, &mut next);
        std::mem::swap(&mut grid, &mut next);
    }
    grid
}

fn main() {
    mpi_datatype::run(|world| {
        let ranks = Block::suggest_grid(&PLATE, world.size())?;
        let block = Block::split(&PLATE, &ranks, world.rank())?.with_ghosts(&[1, 1])?;
        let mut halo = Exchange::<f64>::halo(world, &block, &[false, false], Stencil::Star)?;

        let (mut grid, mut next) = (initial_grid(&block), initial_grid(&block));
        let [inner, rim] = inner_and_rim(&block);
        for _ in 0..STEPS {
            let pending = halo.start(&grid)?;
            diffuse(&block, &inner, &grid, &mut next);
            pending.finish(&mut grid)?;
            diffuse(&block, &rim, &grid, &mut next);
            std::mem::swap(&mut grid, &mut next);
        }

        // A gather is a redistribution in which only one rank wants anything.
        let wanted = if world.rank() == 0 { PLATE } else { [0, 0] };
        let whole = Block::new(&PLATE, &[0, 0], &wanted)?.with_ghosts(&[1, 1])?;
        let mut plate = vec![0.0; whole.len()];
        Exchange::redistribute(world, &block, &whole)?.copy(&grid, &mut plate)?;
        if world.rank() == 0 {
            assert!(plate == solve_without_mpi(&whole), "the grid depends on the number of ranks");
            let (down, across, heat) = (ranks[0], ranks[1], plate.iter().sum::<f64>());
            println!(
                "{down}x{across} ranks, {STEPS} steps: total heat {heat}, the same grid as without MPI"
            );
        }
        Ok(())
    })
}
