//! The collectives on slices, against counts and then data by hand.

use std::cell::RefCell;

use mpi::Count;
use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target};
use crate::messages::memory::peak_heap_of;

const SIZES: [(&str, usize); 3] = [("64 KiB", 64 << 10), ("1 MiB", 1 << 20), ("16 MiB", 16 << 20)];

/// What one rank passes to a collective.
pub struct Input {
    pub world: SimpleCommunicator,
    pub items: Vec<u64>,
    pub counts: Vec<usize>,
}

pub type Step = fn(&Input, &mut Vec<u64>);

/// Each collective, by our call and by hand.
pub const CALLS: [(&str, Step, Step); 4] = [
    (
        "all-to-all",
        |input, target| {
            _ = input.world.all_to_all_slices_into(&input.items, &input.counts, target).unwrap()
        },
        |Input { world, items, counts }, target| {
            let (sent, mut received) = (as_counts(counts), vec![0; counts.len()]);
            world.all_to_all_into(&sent, &mut received);
            world.all_to_all_varcount_into(
                &Partition::new(items, &sent[..], starts(&sent)),
                &mut room(target, received),
            );
        },
    ),
    (
        "all-gather",
        |input, target| _ = input.world.all_gather_slices_into(&input.items, target).unwrap(),
        |Input { world, items, counts }, target| {
            let mut received = vec![0; counts.len()];
            world.all_gather_into(&(items.len() as Count), &mut received);
            world.all_gather_varcount_into(items, &mut room(target, received));
        },
    ),
    (
        "gather",
        |input, target| {
            let root = input.world.process_at_rank(0);
            if root.gather_slices_into(&input.items, target).unwrap().is_none() {
                target.clear();
            }
        },
        |Input { world, items, counts }, target| {
            let (root, count, mut received) =
                (world.process_at_rank(0), items.len() as Count, vec![0; counts.len()]);
            if root.is_self() {
                root.gather_into_root(&count, &mut received);
                root.gather_varcount_into_root(items, &mut room(target, received));
            } else {
                root.gather_into(&count);
                root.gather_varcount_into(items);
                target.clear();
            }
        },
    ),
    (
        "scatter",
        |Input { world, items, counts }, target| {
            world.process_at_rank(0).scatter_slices_into(Some((items, counts)), target).unwrap()
        },
        |Input { world, items, counts }, target| {
            let (root, sent, mut count) = (world.process_at_rank(0), as_counts(counts), 0);
            if root.is_self() {
                root.scatter_into_root(&sent, &mut count);
                root.scatter_varcount_into_root(
                    &Partition::new(items, &sent[..], starts(&sent)),
                    sized(target, count),
                );
            } else {
                root.scatter_into(&mut count);
                root.scatter_varcount_into(sized(target, count));
            }
        },
    ),
];

fn as_counts(counts: &[usize]) -> Vec<Count> {
    counts.iter().map(|&count| count as Count).collect()
}

pub fn starts(counts: &[Count]) -> Vec<Count> {
    counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect()
}

fn sized(target: &mut Vec<u64>, len: Count) -> &mut [u64] {
    if target.len() != len as usize {
        *target = vec![0; len as usize];
    }
    target
}

fn room(
    target: &mut Vec<u64>,
    counts: Vec<Count>,
) -> PartitionMut<'_, [u64], Vec<Count>, Vec<Count>> {
    let starts = starts(&counts);
    PartitionMut::new(sized(target, counts.iter().sum()), counts, starts)
}

pub struct Output {
    pub got: Vec<u64>,
    pub expected: Vec<u64>,
}

impl Received for Output {
    fn spoil(&mut self) {
        self.got = vec![u64::MAX; self.expected.len() + 1];
    }

    fn is_right(&self) -> bool {
        self.got == self.expected
    }
}

pub fn run(bench: &mut Bench) {
    for ((call, ours, by_hand), (size, bytes)) in
        CALLS.into_iter().flat_map(|call| SIZES.map(|size| (call, size)))
    {
        let name = format!("{call}, {size}");
        if !bench.selects(&name) {
            continue;
        }
        let (world, len) = (SimpleCommunicator::world(), bytes * bench.scale() / size_of::<u64>());
        let items = (0..len as u64).map(|nth| 2 * nth + world.rank() as u64).collect();
        let input = Input { world, items, counts: vec![len / 2 - 1, len / 2 + 1] };
        let mut expected = Vec::new();
        let heap = [ours, by_hand]
            .map(|step| peak_heap_of(|| step(&input, &mut Vec::new())) + bytes as f64);
        by_hand(&input, &mut expected);

        let output = RefCell::new(Output { got: Vec::new(), expected });
        let mut case = Case::new(&name);
        case.route("slices", &output, |output| ours(&input, &mut output.got));
        case.route("counts, then data", &output, |output| by_hand(&input, &mut output.got));
        let timings = case.run(bench);
        bench.ratio(
            &name,
            "slices / by hand",
            &(&timings["slices"] / &timings["counts, then data"]),
            Target::AtMost(1.1),
        );
        bench.ratio(
            &name,
            "peak heap, slices / by hand",
            &(heap[0] / heap[1]).into(),
            Target::AtMost(1.1),
        );
    }
}
