//! Small collectives, against the `mpi` crate's unchecked calls.

use std::cell::RefCell;
use std::env;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Samples, Target};
use crate::slices::{CALLS, Input, Output, Step};

/// Of a sum's operand, or of what a rank sends to each other one.
const SIZES: [(&str, usize); 6] = [
    ("8 B", 8),
    ("64 B", 64),
    ("256 B", 256),
    ("1 KiB", 1 << 10),
    ("4 KiB", 4 << 10),
    ("16 KiB", 16 << 10),
];

const MEASURE: &str = "checked / unchecked";

pub fn run(bench: &mut Bench) {
    let is_over_tcp = env::var("MPI_TRANSPORT").is_ok_and(|transport| transport == "tcp");
    let mut ratios = Vec::new();
    for call in ["sum", "all-gather", "all-to-all"] {
        for (size, bytes) in SIZES {
            let name = format!("{call}, {size}");
            if !bench.selects(&name) {
                continue;
            }
            let len = bytes * bench.scale() / size_of::<u64>();
            let ratio = match CALLS.iter().find(|(known, ..)| *known == call) {
                Some(&(_, ours, by_hand)) => time_slices(bench, &name, len, [ours, by_hand]),
                None => time_sums(bench, &name, len),
            };
            let target = if is_over_tcp { Target::AtMost(1.25) } else { Target::None };
            bench.ratio(&name, MEASURE, &ratio, target);
            ratios.push(ratio);
        }
    }
    bench.geometric_mean(MEASURE, &ratios, Target::AtMost(if is_over_tcp { 1.1 } else { 1.3 }));
}

fn time_slices(bench: &mut Bench, name: &str, len: usize, [ours, by_hand]: [Step; 2]) -> Samples {
    let world = SimpleCommunicator::world();
    let shares = if name.starts_with("all-to-all") { 2 } else { 1 };
    let items = (0..(shares * len) as u64).map(|nth| 2 * nth + world.rank() as u64).collect();
    let input = Input { world, items, counts: vec![len; 2] };
    let mut expected = Vec::new();
    by_hand(&input, &mut expected);

    let output = RefCell::new(Output { got: Vec::new(), expected });
    let mut case = Case::new(name);
    case.route("checked", &output, |output| ours(&input, &mut output.got));
    case.route("unchecked", &output, |output| by_hand(&input, &mut output.got));
    let times = case.run(bench);
    &times["checked"] / &times["unchecked"]
}

/// Each is three times its index.
struct Sums(Vec<f64>);

impl Received for Sums {
    fn spoil(&mut self) {
        self.0.fill(-1.0);
    }

    fn is_right(&self) -> bool {
        self.0.iter().enumerate().all(|(nth, &sum)| sum == 3.0 * nth as f64)
    }
}

fn time_sums(bench: &mut Bench, name: &str, len: usize) -> Samples {
    // Each route has a communicator of its own, and with it a history of calls.
    let [looping, irregular] = [(); 2].map(|()| SimpleCommunicator::world().duplicate());
    let mine = Vec::from_iter((0..len).map(|nth| f64::from(looping.rank() + 1) * nth as f64));
    let sum = |comm: &SimpleCommunicator, values: &[f64]| {
        comm.all_reduce_commutative_with(values, |a, b| a + b).unwrap()
    };
    // The harness warms a route up with too few steps to be a loop, if they are slow.
    (0..16).for_each(|_| drop(sum(&looping, &mine)));

    let sums = RefCell::new(Sums(vec![0.0; len]));
    let mut case = Case::new(name);
    case.route("checked", &sums, |sums| sums.0 = sum(&looping, &mine));
    case.route("unchecked", &sums, |sums| {
        looping.all_reduce_into(&mine[..], &mut sums.0[..], SystemOperation::sum());
    });
    // Every sixteenth call has another size, which is too long a period to be foreseen.
    let mut calls = 0;
    case.route("outside a loop", &sums, |sums| {
        calls += 1;
        if calls % 15 == 0 && len > 12 {
            sum(&irregular, &mine[..1]);
        }
        sums.0 = sum(&irregular, &mine);
    });
    let times = case.run(bench);
    let outside = &times["outside a loop"] / &times["unchecked"];
    bench.ratio(name, "outside a loop / unchecked", &outside, Target::None);
    &times["checked"] / &times["unchecked"]
}
