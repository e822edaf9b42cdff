//! Migration alone, against PETSc's `DMSwarm` and `Zoltan_Comm`. Every route finds the owners alike.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use mpi::topology::SimpleCommunicator;
use mpi_datatype::prelude::*;

use super::ATOMS;
use super::liquid::{Atom, Liquid, add, digest, total};
use crate::harness::{Bench, Case, PeerLibrary, Received, Target};

type Raw = *mut c_void;

#[derive(Clone, Copy, PartialEq)]
enum Motion {
    /// Atoms drift, and `Domain::migrate` wraps them and finds their owners.
    Drift,
    /// Each atom is given a rank at random, and `comm.migrate` asks a closure for it.
    Shuffle,
}

/// Where a route keeps its atoms.
trait Storage {
    fn atoms(&mut self) -> &mut [Atom];
}

impl Storage for Vec<Atom> {
    fn atoms(&mut self) -> &mut [Atom] {
        self
    }
}

struct Population<S> {
    liquid: Liquid,
    motion: Motion,
    storage: RefCell<S>,
}

/// After a shuffle, an atom's first force is its rank.
#[inline(always)]
fn destination(liquid: &Liquid, motion: Motion, atom: &mut Atom) -> i32 {
    match motion {
        Motion::Drift => liquid.place(&mut atom.x),
        Motion::Shuffle => atom.f[0] as i32,
    }
}

impl<S: Storage> Received for Population<S> {
    fn spoil(&mut self) {
        let swing = self.liquid.next_swing();
        for atom in self.storage.get_mut().atoms() {
            add(&mut atom.x, &atom.v.map(|v| swing * v));
            atom.f[0] = (digest(atom.id, &[swing; 3]) >> 63) as f64;
        }
        // So that at least one leaves.
        let first = &mut self.storage.get_mut().atoms()[0];
        first.x[0] =
            self.liquid.corner(1 - self.liquid.rank)[0] + first.x[0].rem_euclid(self.liquid.side);
    }

    fn is_right(&self) -> bool {
        let mut storage = self.storage.borrow_mut();
        let atoms = storage.atoms();
        let is_stray = |atom: &&Atom| {
            let mut copy = **atom;
            destination(&self.liquid, self.motion, &mut copy) != self.liquid.rank
                || copy.x != atom.x
        };
        total(atoms.iter().filter(is_stray).count() as u64) == 0
            && self.liquid.has_all(atoms.iter().map(|atom| atom.id))
    }
}

/// A `DM` of swarm.c.
struct Swarm {
    raw: Raw,
    arrays: unsafe extern "C" fn(Raw, &mut *mut Atom, &mut *mut c_int) -> usize,
    migrate: unsafe extern "C" fn(Raw),
    delete: unsafe extern "C" fn(Raw),
}

impl Swarm {
    fn new(petsc: PeerLibrary, atoms: &[Atom]) -> Self {
        // SAFETY: those are the functions' types.
        let mut swarm = unsafe {
            let new = petsc.function::<unsafe extern "C" fn(usize, usize) -> Raw>("swarm_new");
            Self {
                raw: new(atoms.len(), size_of::<Atom>()),
                arrays: petsc.function("swarm_arrays"),
                migrate: petsc.function("swarm_migrate"),
                delete: petsc.function("swarm_delete"),
            }
        };
        swarm.atoms().copy_from_slice(atoms);
        swarm
    }

    fn atoms_and_ranks(&mut self) -> (&mut [Atom], &mut [c_int]) {
        let (mut atoms, mut ranks) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: PETSc has so many of each, zeroed at first, and they stay while this is borrowed.
        unsafe {
            let count = (self.arrays)(self.raw, &mut atoms, &mut ranks);
            (slice::from_raw_parts_mut(atoms, count), slice::from_raw_parts_mut(ranks, count))
        }
    }

    fn migrate(&mut self, liquid: Liquid, motion: Motion) {
        let (atoms, ranks) = self.atoms_and_ranks();
        for (atom, rank) in atoms.iter_mut().zip(ranks) {
            *rank = destination(&liquid, motion, atom);
        }
        // SAFETY: the swarm is live.
        unsafe { (self.migrate)(self.raw) };
    }
}

impl Storage for Swarm {
    fn atoms(&mut self) -> &mut [Atom] {
        self.atoms_and_ranks().0
    }
}

impl Drop for Swarm {
    fn drop(&mut self) {
        // SAFETY: the swarm is live.
        unsafe { (self.delete)(self.raw) };
    }
}

/// The functions of zoltan.c, and buffers that only grow.
struct Zoltan {
    plan: unsafe extern "C" fn(c_int, *const c_int, &mut c_int) -> Raw,
    run_once: unsafe extern "C" fn(Raw, *const Atom, c_int, *mut Atom),
    receivers: Vec<c_int>,
    holes: Vec<usize>,
    leaving: Vec<Atom>,
}

impl Zoltan {
    fn new(library: PeerLibrary) -> Self {
        // SAFETY: those are the functions' types.
        let (plan, run_once) =
            unsafe { (library.function("plan_new"), library.function("plan_run_once")) };
        Self { plan, run_once, receivers: Vec::new(), holes: Vec::new(), leaving: Vec::new() }
    }

    /// Zoltan is given a receiver for every atom, and finds and packs those that leave. If it gets the
    /// `LEAVERS_ONLY`, that much is written by hand.
    fn migrate<const LEAVERS_ONLY: bool>(
        &mut self,
        liquid: Liquid,
        motion: Motion,
        atoms: &mut Vec<Atom>,
    ) {
        self.holes.clear();
        self.leaving.clear();
        self.receivers.resize(if LEAVERS_ONLY { 0 } else { atoms.len() }, 0);
        for (index, atom) in atoms.iter_mut().enumerate() {
            let rank = destination(&liquid, motion, atom);
            if !LEAVERS_ONLY {
                self.receivers[index] = if rank == liquid.rank { -1 } else { rank };
            }
            if rank != liquid.rank {
                self.holes.push(index);
                if LEAVERS_ONLY {
                    self.receivers.push(rank);
                    self.leaving.push(*atom);
                }
            }
        }
        let mut coming = 0;
        // SAFETY: there is an item for each receiver, and room for those that come, which fill it.
        unsafe {
            let plan =
                (self.plan)(self.receivers.len() as c_int, self.receivers.as_ptr(), &mut coming);
            atoms.reserve(coming as usize);
            let start = atoms.as_mut_ptr();
            let items = if LEAVERS_ONLY { self.leaving.as_ptr() } else { start };
            (self.run_once)(plan, items, size_of::<Atom>() as c_int, start.add(atoms.len()));
            atoms.set_len(atoms.len() + coming as usize);
        }
        self.holes.iter().rev().for_each(|&index| _ = atoms.swap_remove(index));
    }
}

pub fn run(bench: &mut Bench) {
    let petsc = PeerLibrary::with_petsc("particles/swarm");
    let Some((petsc, zoltan)) = petsc.zip(PeerLibrary::with_zoltan("particles/zoltan")) else {
        return;
    };
    // SAFETY: that is the type of both functions that it is used for.
    let call = |name| unsafe { petsc.function::<unsafe extern "C" fn()>(name)() };
    call("peer_initialize");
    for (motion, how) in [(Motion::Drift, "drift"), (Motion::Shuffle, "are shuffled")] {
        for count in ATOMS {
            let name = format!("migration, {count} atoms {how}");
            if bench.selects(&name) {
                let liquid = Liquid::new(count * bench.scale());
                compare(bench, &name, liquid, motion, petsc, zoltan);
            }
        }
    }
    call("peer_finalize");
}

fn compare(
    bench: &mut Bench,
    name: &str,
    liquid: Liquid,
    motion: Motion,
    petsc: PeerLibrary,
    zoltan: PeerLibrary,
) {
    let world = SimpleCommunicator::world();
    let mut domain = liquid.domain();
    let vector = RefCell::new(Population { liquid, motion, storage: RefCell::new(liquid.atoms()) });
    let swarm = Swarm::new(petsc, &liquid.atoms());
    let swarm = RefCell::new(Population { liquid, motion, storage: RefCell::new(swarm) });
    let (mut on_all, mut on_leavers) = (Zoltan::new(zoltan), Zoltan::new(zoltan));

    let mut case = Case::new(name);
    case.prepared_route("migrate", &vector, Received::spoil, |own| {
        let atoms = own.storage.get_mut();
        match motion {
            Motion::Drift => domain.migrate(atoms, |a| &mut a.x).unwrap(),
            Motion::Shuffle => world.migrate(atoms, |a| a.f[0] as i32).unwrap(),
        };
    });
    case.prepared_route("DMSwarm", &swarm, Received::spoil, |own| {
        own.storage.get_mut().migrate(liquid, motion)
    });
    case.prepared_route("Zoltan_Comm", &vector, Received::spoil, |own| {
        on_all.migrate::<false>(liquid, motion, own.storage.get_mut());
    });
    case.prepared_route("Zoltan_Comm, leavers only", &vector, Received::spoil, |own| {
        on_leavers.migrate::<true>(liquid, motion, own.storage.get_mut());
    });
    let times = case.run(bench);
    for peer in ["DMSwarm", "Zoltan_Comm", "Zoltan_Comm, leavers only"] {
        let ratio = &times["migrate"] / &times[peer];
        bench.ratio(name, &format!("migrate / {peer}"), &ratio, Target::AtMost(0.5));
    }
}
