//! Sorts records that are spread over the ranks, so that each rank ends with one range of keys.

use mpi_datatype::mpi::traits::*;
use mpi_datatype::prelude::*;

#[derive(MpiDatatype)]
#[repr(C)]
struct Record {
    key: u64,
    weight: f32,
}

const RECORDS_PER_RANK: u64 = 10_000;

fn main() {
    mpi_datatype::run(|world| {
        let scramble = |id: u64| id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
        let first = world.rank() as u64 * RECORDS_PER_RANK;
        let ids = first..first + RECORDS_PER_RANK;
        let mut records = Vec::from_iter(ids.map(|id| Record { key: scramble(id), weight: 1.0 }));

        world.sort_by_key(&mut records, |record| record.key)?;

        if let Some((all, counts)) = world.process_at_rank(0).gather_slices(&records)? {
            let mut expected =
                Vec::from_iter((0..world.size() as u64 * RECORDS_PER_RANK).map(scramble));
            expected.sort_unstable();
            assert!(all.iter().map(|record| record.key).eq(expected));
            println!("sorted {} records; the ranks hold {counts:?}", all.len());
        }
        Ok(())
    });
}
