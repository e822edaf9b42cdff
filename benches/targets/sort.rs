//! `sort_by_key`, against a sample sort on the `mpi` crate's calls.
//!
//! The peer takes evenly spaced samples once, which balances keys that are all different. Each step of
//! each route starts from a copy of the same records.

use std::cell::RefCell;

use mpi::Count;
use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target};
use crate::slices::starts;

const SAMPLES_PER_RANK: usize = 32;

#[derive(Clone, Copy, MpiDatatype, bytemuck::Zeroable)]
#[repr(C)]
struct Record {
    key: u64,
    weight: f64,
}

fn sample_sort(world: &SimpleCommunicator, records: &mut Vec<Record>, sort: fn(&mut [Record])) {
    let ranks = world.size() as usize;
    sort(records);
    let sample = |nth: usize| records[nth * records.len() / SAMPLES_PER_RANK].key;
    let mut samples = vec![0; SAMPLES_PER_RANK * ranks];
    world.all_gather_into(&Vec::from_iter((0..SAMPLES_PER_RANK).map(sample))[..], &mut samples[..]);
    samples.sort_unstable();

    let start_of = |rank: usize| match samples.get(rank * SAMPLES_PER_RANK) {
        Some(&splitter) => records.partition_point(|record| record.key < splitter) as Count,
        None => records.len() as Count,
    };
    let sent = Vec::from_iter((0..ranks).map(|rank| start_of(rank + 1) - start_of(rank)));
    let mut counts = vec![0; ranks];
    world.all_to_all_into(&sent[..], &mut counts[..]);
    let mut received = bytemuck::zeroed_vec(counts.iter().sum::<Count>() as usize);
    world.all_to_all_varcount_into(
        &Partition::new(&records[..], &sent[..], starts(&sent)),
        &mut PartitionMut::new(&mut received[..], &counts[..], starts(&counts)),
    );
    sort(&mut received);
    *records = received;
}

struct Sorted {
    records: Vec<Record>,
    /// Of all ranks.
    total: usize,
}

impl Received for Sorted {
    fn spoil(&mut self) {
        self.records.clear();
    }

    fn is_right(&self) -> bool {
        let (world, mut total) = (SimpleCommunicator::world(), 0);
        world.all_reduce_into(&self.records.len(), &mut total, SystemOperation::sum());
        let ends =
            [self.records.first(), self.records.last()].map(|end| end.map_or(0, |end| end.key));
        let mut all_ends = [0_u64; 4];
        world.all_gather_into(&ends[..], &mut all_ends[..]);
        total == self.total && all_ends.is_sorted() && self.records.is_sorted_by_key(|one| one.key)
    }
}

pub fn run(bench: &mut Bench) {
    let world = SimpleCommunicator::world();
    let mut ratios = Vec::new();
    for len in [1000, 10_000, 100_000, 1_000_000] {
        let name = format!("{len} records a rank");
        if !bench.selects(&name) {
            continue;
        }
        let mut rng = fastrand::Rng::with_seed(world.rank() as u64);
        let record = |_| Record { key: rng.u64(..), weight: 1.0 };
        let unsorted = Vec::from_iter((0..len * bench.scale()).map(record));
        let sorted = RefCell::new(Sorted { records: Vec::new(), total: 2 * unsorted.len() });
        let mut case = Case::new(&name);
        case.route("sort_by_key", &sorted, |Sorted { records, .. }| {
            records.clone_from(&unsorted);
            world.sort_by_key(records, |record| record.key).unwrap();
        });
        case.route("sample sort", &sorted, |Sorted { records, .. }| {
            records.clone_from(&unsorted);
            sample_sort(&world, records, |part| part.sort_unstable_by_key(|record| record.key));
        });
        case.route("stable sample sort", &sorted, |Sorted { records, .. }| {
            records.clone_from(&unsorted);
            sample_sort(&world, records, |part| part.sort_by_key(|record| record.key));
        });
        let times = case.run(bench);
        let ratio = &times["sort_by_key"] / &times["sample sort"];
        bench.ratio(&name, "sort_by_key / sample sort", &ratio, Target::AtMost(1.0));
        let of_stable = &times["sort_by_key"] / &times["stable sample sort"];
        bench.ratio(&name, "sort_by_key / stable sample sort", &of_stable, Target::None);
        ratios.push(ratio);
    }
    bench.geometric_mean("sort_by_key / sample sort", &ratios, Target::AtMost(1.0));
}
