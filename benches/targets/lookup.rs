//! The time to find a type's committed datatype.

use std::cell::RefCell;
use std::hint::black_box;

use mpi::datatype::DatatypeRef;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target, Unit};

#[derive(MpiDatatype)]
#[repr(C)]
struct Plain {
    position: [f64; 3],
    id: u32,
}

#[derive(MpiDatatype)]
#[repr(C)]
struct Generic<T, const N: usize> {
    position: [T; N],
    id: u32,
}

struct Lookup {
    found: Option<DatatypeRef<'static>>,
    expected: DatatypeRef<'static>,
}

impl Received for Lookup {
    fn spoil(&mut self) {
        self.found = None;
    }

    fn is_right(&self) -> bool {
        self.found.is_some_and(|found| found.as_raw() == self.expected.as_raw())
    }
}

pub fn run(bench: &mut Bench) {
    measure::<Plain>(bench, "plain struct");
    measure::<Generic<f32, 3>>(bench, "generic struct");
}

fn measure<T>(bench: &mut Bench, name: &str)
where
    T: MpiDatatype + Equivalence<Out = DatatypeRef<'static>>,
{
    if !bench.selects(name) {
        return;
    }
    let expected = mpi_datatype::datatype_of::<T>().unwrap();
    let lookup = RefCell::new(Lookup { found: None, expected });
    let mut case = Case::new(name);
    case.route("datatype_of", &lookup, |lookup| {
        lookup.found = black_box(mpi_datatype::datatype_of::<T>().ok());
    });
    case.route("equivalent_datatype", &lookup, |lookup| {
        lookup.found = Some(black_box(T::equivalent_datatype()));
    });
    let times = case.run(bench);
    let [first, second] = [&times["datatype_of"], &times["equivalent_datatype"]];
    let slower = if first.median() > second.median() { first } else { second };
    bench.record(name, "cached lookup", Unit::Seconds, slower, Target::AtMost(10e-9));
}
