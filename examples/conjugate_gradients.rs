//! Solves a linear system by conjugate gradients, on a mesh whose cells have scattered ids, belong to
//! ranks in no order, and have from one to four unknowns each.
//!
//! Its sums are exact, so the solution has the same bits on any number of ranks. Every rank checks its
//! unknowns against a solution that it finds alone.

use std::collections::HashMap;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Exchange, Pattern, Result};

const SIDE: u64 = 20;
const TOLERANCE: f64 = 1e-12;

/// A cell as a mesh file would list it.
struct Cell {
    id: u64,
    neighbours: [u64; 4],
    unknowns: usize,
    /// What a partitioner has made of it.
    part: u64,
}

/// A torus of squares.
fn read_mesh() -> Vec<Cell> {
    let id = |row: u64, column: u64| {
        (row % SIDE * SIDE + column % SIDE + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let cell = |nth: u64| {
        let (row, column) = (nth / SIDE + SIDE, nth % SIDE + SIDE);
        Cell {
            id: id(row, column),
            neighbours: [
                id(row - 1, column),
                id(row + 1, column),
                id(row, column - 1),
                id(row, column + 1),
            ],
            unknowns: 1 + (id(row, column) >> 62) as usize,
            part: id(row / 3, column / 4) >> 40,
        }
    };
    (0..SIDE * SIDE).map(cell).collect()
}

/// The rows of the matrix for some cells. A vector has their unknowns, and then those of their ghosts.
struct System<'a> {
    cells: &'a [&'a Cell],
    /// The place of each own cell and each ghost.
    places: HashMap<u64, usize>,
    offsets: Vec<usize>,
}

impl System<'_> {
    fn own_len(&self) -> usize {
        self.offsets[self.cells.len()]
    }

    fn unknowns<'v>(&self, id: u64, vector: &'v [f64]) -> &'v [f64] {
        let place = self.places[&id];
        &vector[self.offsets[place]..self.offsets[place + 1]]
    }

    /// Each unknown is coupled to all those of the neighbours, which the diagonal outweighs.
    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let rows = self.cells.iter().flat_map(|cell| {
            let around: f64 =
                cell.neighbours.iter().flat_map(|&id| self.unknowns(id, vector)).sum();
            self.unknowns(cell.id, vector).iter().map(move |own| 17.0 * own - around)
        });
        rows.collect()
    }

    fn solve(
        &self,
        comm: &impl Communicator,
        mut fill_ghosts: impl FnMut(&mut [f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let dot = |a: &[f64], b: &[f64]| comm.exact_sum(a.iter().zip(b).map(|(a, b)| a * b));
        let load = |cell: &&Cell| vec![(cell.id % 9) as f64; cell.unknowns];
        let mut residual: Vec<f64> = self.cells.iter().flat_map(load).collect();
        let mut solution = vec![0.0; self.own_len()];
        let mut direction = residual.clone();
        direction.resize(self.offsets[self.places.len()], 0.0);
        let mut square = dot(&residual, &residual)?;
        while square.sqrt() > TOLERANCE {
            fill_ghosts(&mut direction)?;
            let image = self.times(&direction);
            let step = square / dot(&direction, &image)?;
            for nth in 0..self.own_len() {
                solution[nth] += step * direction[nth];
                residual[nth] -= step * image[nth];
            }
            let before = std::mem::replace(&mut square, dot(&residual, &residual)?);
            for (direction, residual) in direction.iter_mut().zip(&residual) {
                *direction = residual + square / before * *direction;
            }
        }
        Ok(solution)
    }
}

fn main() {
    mpi_datatype::run(|world| {
        let mesh = read_mesh();
        let is_own = |cell: &&Cell| cell.part % world.size() as u64 == world.rank() as u64;
        let cells: Vec<&Cell> = mesh.iter().filter(is_own).collect();
        let ids: Vec<u64> = cells.iter().map(|cell| cell.id).collect();
        let counts: Vec<usize> = cells.iter().map(|cell| cell.unknowns).collect();
        let mut places: HashMap<u64, usize> = ids.iter().copied().zip(0..).collect();
        let mut ghost_ids = Vec::new();
        for id in cells.iter().flat_map(|cell| cell.neighbours) {
            places.entry(id).or_insert_with(|| {
                ghost_ids.push(id);
                ids.len() + ghost_ids.len() - 1
            });
        }

        let (pattern, offsets) = Pattern::by_ids(world, &ids, &ghost_ids)?.expand(&counts)?;
        let mut plan = Exchange::<f64>::on(&pattern)?;
        let system = System { cells: &cells, places, offsets };
        let solution = system.solve(world, |vector| plan.update(vector))?;

        let mut offsets = vec![0];
        mesh.iter().enumerate().for_each(|(nth, cell)| offsets.push(offsets[nth] + cell.unknowns));
        let places = mesh.iter().map(|cell| cell.id).zip(0..).collect();
        let whole = System { cells: &Vec::from_iter(&mesh), places, offsets };
        let serial = whole.solve(&SimpleCommunicator::self_comm(), |_| Ok(()))?;
        for &id in &ids {
            let mut pairs = system.unknowns(id, &solution).iter().zip(whole.unknowns(id, &serial));
            assert!(
                pairs.all(|(a, b)| a.to_bits() == b.to_bits()),
                "cell {id} depends on the ranks"
            );
        }
        if world.rank() == 0 {
            println!(
                "{} unknowns, {} ghost cells on rank 0: the same bits as on one rank",
                serial.len(),
                ghost_ids.len()
            );
        }
        Ok(())
    })
}
