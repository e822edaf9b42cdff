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
const SAMPLES_PER_RANK: usize = 32;

fn sample_sort(
    comm: &impl Communicator,
    mut records: Vec<Record>,
) -> mpi_datatype::Result<Vec<Record>> {
    records.sort_unstable_by_key(|record| record.key);
    let step = records.len().div_ceil(SAMPLES_PER_RANK).max(1);
    let mine = Vec::from_iter(records.iter().step_by(step).map(|record| record.key));
    let (mut samples, _) = comm.all_gather_slices(&mine)?;
    samples.sort_unstable();

    let ranks = comm.size() as usize;
    let mut counts = vec![0; ranks];
    for record in &records {
        counts[samples.partition_point(|&sample| sample < record.key) * ranks
            / (samples.len() + 1)] += 1;
    }
    let (mut records, _) = comm.all_to_all_slices(&records, &counts)?;
    records.sort_unstable_by_key(|record| record.key);
    Ok(records)
}

fn main() {
    mpi_datatype::run(|world| {
        let scramble = |id: u64| id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
        let first = world.rank() as u64 * RECORDS_PER_RANK;
        let records =
            (first..first + RECORDS_PER_RANK).map(|id| Record { key: scramble(id), weight: 1.0 });
        let sorted = sample_sort(world, records.collect())?;

        if let Some((all, counts)) = world.process_at_rank(0).gather_slices(&sorted)? {
            let mut expected =
                Vec::from_iter((0..world.size() as u64 * RECORDS_PER_RANK).map(scramble));
            expected.sort_unstable();
            assert!(all.iter().map(|record| record.key).eq(expected));
            println!("sorted {} records; the ranks hold {counts:?}", all.len());
        }
        Ok(())
    });
}
