//! Multiplies a sparse matrix, divided by rows, and its transpose by a vector.
//!
//! The product needs other ranks' entries of the vector, which `update` fetches. The transposed
//! product adds to other ranks' entries, which `accumulate` delivers. Every rank checks its part
//! against products without MPI. All numbers are whole, so the order of a sum does not matter.

use std::ops::Range;

use mpi::traits::*;
use mpi_datatype::{Block, Exchange};

const SIZE: usize = 1000;
const ROUNDS: usize = 4;

/// The entries of a row, as columns and values: a band, and two that lie far from it.
fn row(row: usize) -> [(usize, f64); 5] {
    let columns = [row + SIZE - 1, row, row + 1, row * 37 + 11, row * row];
    std::array::from_fn(|nth| (columns[nth] % SIZE, ((row + nth) % 5) as f64 - 2.0))
}

/// Some rows, with columns renumbered to index a local vector: its own entries, then its ghosts.
struct Rows {
    entries: Vec<[(usize, f64); 5]>,
    /// The global index of each ghost.
    ghosts: Vec<usize>,
}

impl Rows {
    fn new(own: Range<usize>) -> Self {
        let columns = own.clone().flat_map(row).map(|(column, _)| column);
        let mut ghosts: Vec<usize> = columns.filter(|column| !own.contains(column)).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        let local = |column| match ghosts.binary_search(&column) {
            Ok(nth) => own.len() + nth,
            Err(_) => column - own.start,
        };
        let renumbered = |index| row(index).map(|(column, value)| (local(column), value));
        Self { entries: own.clone().map(renumbered).collect(), ghosts }
    }

    fn vector(&self, first: usize) -> Vec<f64> {
        let own = (first..first + self.entries.len()).map(|index| (index % 7) as f64);
        own.chain(self.ghosts.iter().map(|_| 0.0)).collect()
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let dot = |row: &[(usize, f64); 5]| row.iter().map(|&(at, value)| value * vector[at]).sum();
        self.entries.iter().map(dot).collect()
    }

    fn transposed_times(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.entries.len() + self.ghosts.len()];
        for (row, factor) in self.entries.iter().zip(vector) {
            row.iter().for_each(|&(at, value)| product[at] += value * factor);
        }
        product
    }
}

fn main() {
    mpi_datatype::run(|world| {
        let block = Block::split(&[SIZE], &[world.size() as usize], world.rank())?;
        let own = block.start()[0]..block.start()[0] + block.len();
        let rows = Rows::new(own.clone());
        let mut plan = Exchange::<f64>::ghosts(world, own.len(), &rows.ghosts)?;

        let mut vector = rows.vector(own.start);
        for _ in 0..ROUNDS {
            plan.update(&mut vector)?;
            vector = rows.transposed_times(&rows.times(&vector));
            plan.accumulate(&mut vector, |owner, ghost| *owner += *ghost)?;
        }

        let all = Rows::new(0..SIZE);
        let serial = (0..ROUNDS).fold(all.vector(0), |x, _| all.transposed_times(&all.times(&x)));
        assert!(vector[..own.len()] == serial[own], "the product depends on the number of ranks");
        if world.rank() == 0 {
            let (ghosts, ranks) = (rows.ghosts.len(), world.size());
            println!("{ranks} ranks, {ghosts} ghosts on rank 0: the same vector as without MPI");
        }
        Ok(())
    })
}
