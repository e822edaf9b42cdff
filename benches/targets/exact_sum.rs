//! `exact_sum`, against a plain loop and a built-in reduction.

use std::cell::RefCell;
use std::hint::black_box;

use fastrand::Rng;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target};

type Draw = fn(&mut Rng) -> f64;

const KINDS: [(&str, Draw); 4] = [
    ("one exponent", |rng| 1.0 + rng.f64()),
    ("0 to 1", Rng::f64),
    ("13 magnitudes", |rng| (rng.f64() - 0.3) * 10_f64.powi(rng.i32(-6..=6))),
    ("half zeros", |rng| if rng.bool() { rng.f64() } else { 0.0 }),
];

struct Sum {
    got: f64,
    expected: f64,
}

impl Received for Sum {
    fn spoil(&mut self) {
        self.got = f64::NAN;
    }

    fn is_right(&self) -> bool {
        (self.got / self.expected - 1.0).abs() < 1e-9
    }
}

pub fn run(bench: &mut Bench) {
    for (kind, draw) in KINDS {
        report(bench, &format!("a million, {kind}"), 1_000_000, draw, Target::AtMost(3.0));
    }
    for len in [1, 1000, 10_000] {
        report(bench, &format!("{len}, 0 to 1"), len, Rng::f64, Target::None);
    }
}

fn report(bench: &mut Bench, name: &str, len: usize, draw: Draw, target: Target) {
    if !bench.selects(name) {
        return;
    }
    let world = SimpleCommunicator::world();
    let mut rng = Rng::with_seed(world.rank() as u64);
    let values = Vec::from_iter((0..len * bench.scale()).map(|_| draw(&mut rng)));
    let plain = || {
        let (own, mut all): (f64, f64) = (black_box(&values).iter().sum(), 0.0);
        world.all_reduce_into(&own, &mut all, SystemOperation::sum());
        all
    };
    let sum = RefCell::new(Sum { got: 0.0, expected: plain() });
    let mut case = Case::new(name);
    case.route("exact_sum", &sum, |sum| {
        sum.got = world.exact_sum(black_box(&values).iter().copied()).unwrap();
    });
    case.route("plain loop", &sum, |sum| sum.got = plain());
    let times = case.run(bench);
    let ratio = &times["exact_sum"] / &times["plain loop"];
    bench.ratio(name, "exact_sum / plain loop", &ratio, target);
}
