//! Smooths a field on patches that are dealt out to the ranks in turn, so a rank may have several or
//! none. The channel is periodic sideways, and has a wall above and below.
//!
//! Rank 0 checks the result against a solution without MPI, bit for bit.

use mpi::traits::*;
use mpi_datatype::{Block, Boundary, Exchange, Pattern, Stencil};

const ROWS: isize = 23;
const COLUMNS: isize = 40;
const CHANNEL: [usize; 2] = [ROWS as usize, COLUMNS as usize];
const PATCHES: [usize; 2] = [2, 3];
const STEPS: usize = 30;

fn initial(row: isize, column: isize) -> f64 {
    ((7 * row + column * column) % 11) as f64
}

/// The mean of a cell and the eight around it.
fn smoothed(row: isize, column: isize, cell: impl Fn(isize, isize) -> f64) -> f64 {
    (0..9).map(|nth| cell(row + nth / 3 - 1, column + nth % 3 - 1)).sum::<f64>() / 9.0
}

/// The global row and column of each of a patch's own cells.
fn cells(patch: &Block) -> impl Iterator<Item = (isize, isize)> {
    let along = |axis: usize| {
        let start = patch.start()[axis] as isize;
        start..start + patch.shape()[axis] as isize
    };
    along(0).flat_map(move |row| along(1).map(move |column| (row, column)))
}

fn index(patch: &Block, row: isize, column: isize) -> usize {
    patch.index_of(&[row, column]).expect("it is in the patch or its ghosts")
}

/// Calls `work` with each patch and its part of the slice.
fn each_patch(patches: &[Block], mut field: &mut [f64], work: impl Fn(&Block, &mut [f64])) {
    for patch in patches {
        work(patch, field.split_off_mut(..patch.len()).expect("the patches lie end to end"));
    }
}

/// A patch sets only its own stretch of a wall. The exchange brings the corners.
fn mirror_at_walls(patch: &Block, field: &mut [f64]) {
    for (row, column) in cells(patch).filter(|&(row, _)| row == 0 || row == ROWS - 1) {
        let behind = if row == 0 { -1 } else { ROWS };
        field[index(patch, behind, column)] = field[index(patch, row, column)];
    }
}

fn smooth(patch: &Block, field: &mut [f64]) {
    let old = field.to_vec();
    for (row, column) in cells(patch) {
        field[index(patch, row, column)] = smoothed(row, column, |i, j| old[index(patch, i, j)]);
    }
}

fn solve_without_mpi() -> Vec<f64> {
    let positions = || (0..ROWS * COLUMNS).map(|nth| (nth / COLUMNS, nth % COLUMNS));
    let mut field: Vec<f64> = positions().map(|(row, column)| initial(row, column)).collect();
    for _ in 0..STEPS {
        let cell = |row: isize, column: isize| {
            field[(row.clamp(0, ROWS - 1) * COLUMNS + column.rem_euclid(COLUMNS)) as usize]
        };
        field = positions().map(|(row, column)| smoothed(row, column, cell)).collect();
    }
    field
}

fn main() {
    mpi_datatype::run(|world| {
        let numbers =
            (world.rank() as usize..PATCHES[0] * PATCHES[1]).step_by(world.size() as usize);
        let patches =
            numbers.map(|nth| Block::split(&CHANNEL, &PATCHES, nth)?.with_ghosts(&[1, 1]));
        let patches = patches.collect::<Result<Vec<_>, _>>()?;
        let boundaries = [Boundary::Wall, Boundary::Periodic];
        let pattern = Pattern::halo(world, &patches, &boundaries, Stencil::Box)?;
        let mut halo = Exchange::<f64>::on(&pattern)?;

        let mut field = vec![0.0; pattern.len()];
        each_patch(&patches, &mut field, |patch, field| {
            cells(patch).for_each(|(i, j)| field[index(patch, i, j)] = initial(i, j));
        });
        for _ in 0..STEPS {
            each_patch(&patches, &mut field, mirror_at_walls);
            halo.update(&mut field)?;
            each_patch(&patches, &mut field, smooth);
        }

        let whole = Block::new(&CHANNEL, &[0, 0], &CHANNEL)?;
        let wanted = if world.rank() == 0 { vec![whole] } else { Vec::new() };
        let gather = Pattern::redistribute(world, &patches, &wanted)?;
        let mut channel = vec![0.0; gather.target_len()];
        Exchange::on(&gather)?.copy(&field, &mut channel)?;
        if world.rank() == 0 {
            assert!(channel == solve_without_mpi(), "the field depends on the number of ranks");
            println!(
                "{} patches on rank 0, {STEPS} steps: the same field as without MPI",
                patches.len()
            );
        }
        Ok(())
    })
}
