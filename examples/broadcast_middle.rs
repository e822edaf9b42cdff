//! Broadcasts four elements in the middle of a vector, and leaves the rest alone.

use mpi::traits::*;
use mpi_datatype::prelude::*;

fn main() {
    mpi_datatype::run(|world| {
        let numbers_of = |rank: i32| Vec::from_iter((0..10).map(|index| 100 * rank + index));

        let mut numbers = numbers_of(world.rank());
        let middle = Selection::<i32>::blocks(&[(3, 4)])?;
        world.process_at_rank(0).broadcast_into(&mut middle.view_mut(&mut numbers)?);

        let mut expected = numbers_of(world.rank());
        expected[3..7].copy_from_slice(&numbers_of(0)[3..7]);
        assert_eq!(numbers, expected);
        println!("rank {}: {numbers:?}", world.rank());
        Ok(())
    });
}
