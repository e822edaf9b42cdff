//! Broadcasts the 4x10 block at row 20, column 30 of a column-major 100x100 matrix: what Fortran
//! calls `a(20:23, 30:39)`.

use mpi::traits::*;
use mpi_datatype::prelude::*;

const N: usize = 100;

fn main() {
    mpi_datatype::run(|world| {
        let entry = |rank: i32, index: usize| f64::from(rank) * 1e6 + index as f64;

        let mut matrix: Vec<f64> = (0..N * N).map(|index| entry(world.rank(), index)).collect();
        // Starts count from 0.
        let block = Selection::<f64>::subarray(&[N, N], &[4, 10], &[19, 29], Order::ColumnMajor)?;
        world.process_at_rank(0).broadcast_into(&mut block.view_mut(&mut matrix)?);

        for (index, &value) in matrix.iter().enumerate() {
            let (row, column) = (index % N + 1, index / N + 1);
            let in_block = (20..=23).contains(&row) && (30..=39).contains(&column);
            assert_eq!(value, entry(if in_block { 0 } else { world.rank() }, index));
        }
        println!("rank {}: a(20:23, 30:39) is rank 0's, and nothing else changed", world.rank());
        Ok(())
    });
}
