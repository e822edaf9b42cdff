//! Time and memory at ten times the largest size.

use std::time::Instant;

use mpi_datatype::Domain;

use super::by_hand::ByHand;
use super::cycles::{Exchanger, STEPS, Simulation};
use super::liquid::{Atom, Liquid};
use super::stores::{Store, Structs};
use crate::harness::{Bench, Samples, Target, Unit, peak_growth_in};

pub fn run(bench: &mut Bench) {
    for count in [500_000, 5_000_000] {
        let name = format!("growth, {count} atoms");
        if bench.selects(&name) {
            measure::<Domain<3>>(bench, &name, "Domain", count);
            measure::<ByHand<Structs>>(bench, &name, "by hand", count);
        }
    }
}

fn measure<E: Exchanger<Structs>>(bench: &mut Bench, case: &str, route: &str, count: usize) {
    let liquid = Liquid::new(count);
    // The ghosts have their pages already, so only the exchange's own memory counts.
    let mut atoms = liquid.atoms();
    atoms.resize(count + count / 4, Atom { id: 1, ..Atom::default() });
    atoms.truncate(count);
    // SAFETY: it only gives free pages back, so that memory which is used again counts.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
    let (seconds, growth) = peak_growth_in(|| {
        let mut simulation = Simulation::<_, E>::new(liquid, Structs::new(atoms));
        let seconds = |_| {
            simulation.drift();
            let start = Instant::now();
            simulation.cycle(STEPS);
            start.elapsed().as_secs_f64()
        };
        Samples((0..5).map(seconds).collect())
    });
    bench.time(case, route, &seconds);
    if let Some(growth) = growth {
        let measure = format!("{route}, memory beyond the atoms");
        bench.record(case, &measure, Unit::Bytes, &growth.into(), Target::None);
    }
}
