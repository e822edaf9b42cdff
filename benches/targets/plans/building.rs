//! Building a pattern and a plan, taking one step and dropping both, against PETSc and Zoltan.

use std::cell::RefCell;
use std::ffi::c_int;
use std::time::Instant;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Boundary, Exchange, Pattern, Result, Stencil};

use super::petsc::Petsc;
use super::work::swap;
use crate::harness::{Bench, Case, PeerLibrary, Received, Samples, Target};

/// A function of petsc.c or zoltan.c. It takes the numbers of own elements and of ghosts, two lists,
/// and the array.
type Once<I> = unsafe extern "C" fn(usize, usize, *const I, *const I, *mut f64);

/// Own elements, and then as many ghosts.
struct Array {
    values: Vec<f64>,
    ghosts: Vec<f64>,
}

impl Received for Array {
    fn spoil(&mut self) {
        self.values[self.ghosts.len()..].fill(-1.0);
    }

    fn is_right(&self) -> bool {
        self.values[self.ghosts.len()..] == self.ghosts
    }
}

pub fn run(bench: &mut Bench, petsc: Option<Petsc>, shares_memory: bool) {
    let zoltan = PeerLibrary::with_zoltan("plans/zoltan");
    if let (Some(petsc), Some(zoltan)) = (petsc, zoltan) {
        for count in [100, 10_000, 1_000_000] {
            lists(bench, petsc.0, zoltan, count, shares_memory);
        }
    }
    patches(bench);
}

/// Each rank wants all of the other's `count` elements, in random order.
fn lists(
    bench: &mut Bench,
    petsc: PeerLibrary,
    zoltan: PeerLibrary,
    count: usize,
    shares_memory: bool,
) {
    let name = format!("building, {count} ghosts");
    if !bench.selects(&name) {
        return;
    }
    let count = count * bench.scale();
    let world = &SimpleCommunicator::world();
    let other = 1 - world.rank();
    let mut wanted = Vec::from_iter(0..count);
    fastrand::Rng::with_seed(other as u64).shuffle(&mut wanted);
    let asked = swap(&wanted);

    let number = |rank: i32, index: usize| 2 * index as u64 + rank as u64;
    let id = |rank, index| number(rank, index).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let owned_ids = Vec::from_iter((0..count).map(|index| id(world.rank(), index)));
    let ghost_ids = Vec::from_iter(wanted.iter().map(|&index| id(other, index)));
    let [owners, sends] =
        [&wanted, &asked].map(|list| Vec::from_iter(list.iter().map(|&index| (other, index))));
    let [wanted_ints, asked_ints] =
        [&wanted, &asked].map(|list| Vec::from_iter(list.iter().map(|&index| index as c_int)));
    let ranks = vec![other; count];
    let array = RefCell::new(Array {
        values: (0..2 * count).map(|index| number(world.rank(), index) as f64).collect(),
        ghosts: wanted.iter().map(|&index| number(other, index) as f64).collect(),
    });

    let step = move |pattern: Result<Pattern>, array: &mut Array| {
        let plan = Exchange::builder().shared_memory(shares_memory).on(&pattern.unwrap());
        plan.unwrap().update(&mut array.values).unwrap();
    };
    let mut case = Case::new(&name);
    case.route("from_owners", &array, |array| {
        step(Pattern::from_owners(world, count, &owners), array)
    });
    case.route("from_sends", &array, |array| {
        step(Pattern::from_sends(world, count, &sends), array)
    });
    case.route("by_ids", &array, |array| {
        step(Pattern::by_ids(world, &owned_ids, &ghost_ids), array)
    });
    for (route, library, function, indices) in [
        ("PetscSF", petsc, "forest_once", &wanted_ints),
        ("Zoltan_Comm by owners", zoltan, "by_owners", &wanted_ints),
        ("Zoltan_Comm by sends", zoltan, "by_sends", &asked_ints),
    ] {
        // SAFETY: that is its type.
        let once = unsafe { library.function::<Once<c_int>>(function) };
        let ranks = &ranks;
        // SAFETY: the lists have `count` entries, which are within the array of twice as many.
        case.route(route, &array, move |array| unsafe {
            once(count, count, ranks.as_ptr(), indices.as_ptr(), array.values.as_mut_ptr());
        });
    }
    // SAFETY: that is its type.
    let by_ids = unsafe { zoltan.function::<Once<u64>>("by_ids") };
    let ids = [&owned_ids, &ghost_ids];
    // SAFETY: as above.
    case.route("Zoltan_DD", &array, move |array| unsafe {
        by_ids(count, count, ids[0].as_ptr(), ids[1].as_ptr(), array.values.as_mut_ptr());
    });
    let times = case.run(bench);
    for (ours, peer) in [
        ("from_owners", "PetscSF"),
        ("from_owners", "Zoltan_Comm by owners"),
        ("from_sends", "Zoltan_Comm by sends"),
        ("by_ids", "Zoltan_DD"),
    ] {
        bench.ratio(
            &name,
            &format!("{ours} / {peer}"),
            &(&times[ours] / &times[peer]),
            Target::AtMost(1.0),
        );
    }
}

/// How the time of a halo grows with the number of its blocks, which the ranks have in turn.
fn patches(bench: &mut Bench) {
    let name = "building, 100000 blocks";
    if !bench.selects(name) {
        return;
    }
    let world = SimpleCommunicator::world();
    let [fewer, more] = [100, 1000].map(|rows| {
        let patch = |nth| Block::split(&[8 * rows, 800], &[rows, 100], nth)?.with_ghosts(&[1, 1]);
        let own = (world.rank() as usize..100 * rows).step_by(2).map(patch);
        let own = own.collect::<Result<Vec<_>>>().unwrap();
        let seconds = |_| {
            let start = Instant::now();
            drop(Pattern::halo(&world, &own, &[Boundary::Periodic; 2], Stencil::Star).unwrap());
            start.elapsed().as_secs_f64()
        };
        Samples((0..3).map(seconds).collect())
    });
    bench.time(name, "Pattern::halo", &more);
    bench.ratio(name, "100000 blocks / 10000", &(&more / &fewer), Target::AtMost(15.0));
}
