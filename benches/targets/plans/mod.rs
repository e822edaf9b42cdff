//! Exchange plans against hand-written exchanges and PETSc. docs/performance.md has the method.

mod building;
mod by_hand;
mod cases;
mod petsc;
mod work;

use std::cell::RefCell;

use mpi::topology::SimpleCommunicator;
use mpi_datatype::{Exchange, ExchangeBuilder, Result};

use self::by_hand::ByHand;
use self::petsc::Petsc;
use self::work::{Arrays, Cell, Step, Work};
use crate::harness::{Bench, Case, Samples, Target};

/// Runs cases, and keeps their ratios for the means.
struct Series<'a> {
    bench: &'a mut Bench,
    petsc: Option<Petsc>,
    /// Over TCP the ranks stand for two hosts, so no plan may share memory.
    shares_memory: bool,
    against_hand: Vec<Samples>,
    against_petsc: Vec<Samples>,
}

pub fn run(bench: &mut Bench) {
    let mut series = Series {
        bench,
        petsc: Petsc::load(),
        shares_memory: !std::env::var("MPI_TRANSPORT").is_ok_and(|transport| transport == "tcp"),
        against_hand: Vec::new(),
        against_petsc: Vec::new(),
    };
    cases::run(&mut series);
    building::run(series.bench, series.petsc, series.shares_memory);
    for (measure, ratios, most) in [
        ("plan / better by hand", &series.against_hand, 0.65),
        ("plan / PETSc", &series.against_petsc, 0.5),
    ] {
        if !ratios.is_empty() {
            series.bench.geometric_mean(measure, ratios, Target::AtMost(most));
        }
    }
    if let Some(petsc) = series.petsc {
        petsc.finalize();
    }
}

impl Series<'_> {
    fn compare<T: Cell>(
        &mut self,
        name: &str,
        work: &Work,
        build: impl Fn(ExchangeBuilder<T>, &SimpleCommunicator) -> Result<Exchange<T>>,
    ) {
        let world = SimpleCommunicator::world();
        let arrays = RefCell::new(Arrays::<T>::new(work));
        let mut case = Case::new(name);
        let (mut packed, mut typed) = (ByHand::<T>::new(work), ByHand::<T>::new(work));
        case.route("packed by hand", &arrays, move |arrays| packed.packed(arrays));
        case.route("datatype", &arrays, move |arrays| typed.by_datatype(arrays));
        let petsc = self.petsc.filter(|_| self.shares_memory);
        let peers = petsc.map_or(Vec::new(), |petsc| petsc.add_routes(&mut case, &arrays, work));
        for (route, shared) in [("plan", true), ("plan, messages only", false)] {
            if shared && !self.shares_memory {
                continue;
            }
            let mut plan = build(Exchange::builder().shared_memory(shared), &world).unwrap();
            let step = move |arrays: &mut Arrays<T>| {
                arrays.begin_step();
                let Arrays { from, to, .. } = arrays;
                match work.step {
                    Step::Update => plan.update(to).unwrap(),
                    Step::Copy => plan.copy(from, to).unwrap(),
                    Step::Accumulate => plan.accumulate(to, T::add).unwrap(),
                }
            };
            case.route(route, &arrays, step);
        }
        let times = case.run(self.bench);
        let by_hand = times["datatype"].better(&times["packed by hand"]);
        let messages = &times["plan, messages only"] / by_hand;
        self.bench.ratio(name, "messages only / better by hand", &messages, Target::AtMost(1.1));
        if self.shares_memory {
            let ratio = &times["plan"] / by_hand;
            self.bench.ratio(name, "plan / better by hand", &ratio, Target::AtMost(1.1));
            self.against_hand.push(ratio);
        }
        if let Some(best) = peers.iter().map(|&peer| &times[peer]).reduce(Samples::better) {
            let ratio = &times["plan"] / best;
            self.bench.ratio(name, "plan / PETSc", &ratio, Target::AtMost(1.0));
            self.against_petsc.push(ratio);
        }
    }
}
