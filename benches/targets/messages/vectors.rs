//! Values with several vectors, against postcard.

use mpi_datatype::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::echo::{Echo, Payload};
use super::postcard::{self, Deserializer};
use crate::harness::{Bench, Case, Target};

/// Floats only: postcard copies those, but would spend more on integers, as varints.
#[derive(Clone, PartialEq, MpiMessage, Serialize, Deserialize)]
struct Fields {
    pressure: Vec<f64>,
    density: Vec<f64>,
    tracer: Vec<f32>,
}

impl Payload for Fields {
    fn spoil(&mut self) {
        self.pressure.fill(-1.0);
        self.density.fill(-1.0);
        self.tracer.fill(-1.0);
    }
}

type Rows = Vec<Vec<f32>>;

impl Payload for Rows {
    fn spoil(&mut self) {
        self.iter_mut().for_each(|row| row.fill(-1.0));
    }
}

pub fn run(bench: &mut Bench) {
    for (name, len) in [("3 vectors of 100,000", 100_000), ("3 vectors of 1,000,000", 1_000_000)] {
        let len = len * bench.scale();
        let fields = || Fields {
            pressure: (0..len).map(|index| index as f64).collect(),
            density: (0..len).map(|index| 0.5 * index as f64).collect(),
            tracer: (0..len).map(|index| index as f32).collect(),
        };
        compare(bench, name, fields, 20 * len, |fields, bytes| {
            Deserialize::deserialize_in_place(&mut *bytes, &mut fields.pressure)?;
            Deserialize::deserialize_in_place(&mut *bytes, &mut fields.density)?;
            Deserialize::deserialize_in_place(bytes, &mut fields.tracer)
        });
    }

    let count = 10_000 * bench.scale();
    let mut random = fastrand::Rng::with_seed(1);
    let rows = || (0..count).map(|row| vec![row as f32; random.usize(1..=16)]).collect::<Rows>();
    compare(bench, "10,000 vectors of 1 to 16", rows, 64 * count, |rows, bytes| {
        Deserialize::deserialize_in_place(bytes, rows)
    });
}

fn compare<T: Payload + MpiMessage + Serialize + DeserializeOwned>(
    bench: &mut Bench,
    name: &str,
    value: impl FnOnce() -> T,
    payload_bytes: usize,
    refill: fn(&mut T, &mut Deserializer<'_>) -> ::postcard::Result<()>,
) {
    if !bench.selects(name) {
        return;
    }
    let echo = Echo::new(value());
    let mut case = Case::new(name);
    Echo::add_message_routes(&mut case, &echo);
    postcard::add_routes(&mut case, &echo, payload_bytes, refill);
    let times = case.run(bench);
    let best = times["postcard"].better(&times["postcard in place"]);
    let usual = &times["postcard, new buffers"] / &times["receive_message"];
    bench.ratio(name, "postcard, new buffers / receive_message", &usual, Target::None);
    for (peer, route) in [(best, "receive_message_into"), (&times["postcard"], "receive_message")] {
        let measure = format!("postcard / {route}");
        bench.ratio(name, &measure, &(peer / &times[route]), Target::AtLeast(2.0));
    }
}
