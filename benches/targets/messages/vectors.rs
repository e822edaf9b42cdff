//! Values with several vectors, against postcard and a hand-written struct datatype.

use std::cell::RefCell;
use std::rc::Rc;

use mpi::datatype::{MutView, UserDatatype, View};
use mpi::traits::*;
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
        compare(bench, name, fields, 20 * len, Some(add_struct_datatype), |fields, bytes| {
            Deserialize::deserialize_in_place(&mut *bytes, &mut fields.pressure)?;
            Deserialize::deserialize_in_place(&mut *bytes, &mut fields.density)?;
            Deserialize::deserialize_in_place(bytes, &mut fields.tracer)
        });
    }

    let count = 10_000 * bench.scale();
    let mut random = fastrand::Rng::with_seed(1);
    let rows = || (0..count).map(|row| vec![row as f32; random.usize(1..=16)]).collect::<Rows>();
    compare(bench, "10,000 vectors of 1 to 16", rows, 64 * count, None, |rows, bytes| {
        Deserialize::deserialize_in_place(bytes, rows)
    });
}

type AddRoute<T> = for<'a> fn(&mut Case<'a>, &'a RefCell<Echo<T>>);

/// Both ranks know the lengths, and the vectors never move, so the datatype is committed once.
fn add_struct_datatype<'a>(case: &mut Case<'a>, echo: &'a RefCell<Echo<Fields>>) {
    let datatype = {
        let Fields { pressure, density, tracer } = &echo.borrow().value;
        let starts = [pressure.as_ptr().addr(), density.as_ptr().addr(), tracer.as_ptr().addr()];
        Rc::new(UserDatatype::structured(
            &[pressure.len(), density.len(), tracer.len()].map(|len| len as mpi::Count),
            &starts.map(|start| start.wrapping_sub(starts[0]) as mpi::Address),
            &[f64::equivalent_datatype(), f64::equivalent_datatype(), f32::equivalent_datatype()],
        ))
    };
    let received = Rc::clone(&datatype);
    Echo::add_route(
        case,
        "struct datatype",
        echo,
        move |fields, other| {
            // SAFETY: from the first vector, the datatype is the three vectors, which are borrowed.
            other.send(&unsafe {
                View::with_count_and_datatype(&fields.pressure[..], 1, &*datatype)
            })
        },
        move |fields, other| {
            // SAFETY: as above.
            other.receive_into(&mut unsafe {
                MutView::with_count_and_datatype(&mut fields.pressure[..], 1, &*received)
            });
        },
    );
}

fn compare<T: Payload + MpiMessage + Serialize + DeserializeOwned>(
    bench: &mut Bench,
    name: &str,
    value: impl FnOnce() -> T,
    payload_bytes: usize,
    by_hand: Option<AddRoute<T>>,
    refill: fn(&mut T, &mut Deserializer<'_>) -> ::postcard::Result<()>,
) {
    if !bench.selects(name) {
        return;
    }
    let value = value();
    let fixed = by_hand.map(|add_route| (add_route, Echo::new(value.clone())));
    let echo = Echo::new(value);
    let mut case = Case::new(name);
    fixed.iter().for_each(|(add_route, echo)| add_route(&mut case, echo));
    Echo::add_message_routes(&mut case, &echo);
    postcard::add_routes(&mut case, &echo, payload_bytes, refill);
    let times = case.run(bench);
    if by_hand.is_some() {
        let ratio = &times["receive_message_into"] / &times["struct datatype"];
        bench.ratio(name, "receive_message_into / struct datatype", &ratio, Target::AtMost(1.2));
    }
    let best = times["postcard"].better(&times["postcard in place"]);
    let usual = &times["postcard, new buffers"] / &times["receive_message"];
    bench.ratio(name, "postcard, new buffers / receive_message", &usual, Target::None);
    for (peer, route) in [(best, "receive_message_into"), (&times["postcard"], "receive_message")] {
        let measure = format!("postcard / {route}");
        bench.ratio(name, &measure, &(peer / &times[route]), Target::None);
    }
}
