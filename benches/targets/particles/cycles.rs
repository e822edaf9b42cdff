//! A rebuild alone, and one with the steps that follow it.

use std::cell::RefCell;

use mpi_datatype::Domain;

use super::ATOMS;
use super::by_hand::ByHand;
use super::liquid::{Liquid, add, digest, total};
use super::stores::{Columns, Store, Structs};
use crate::harness::{Bench, Case, Received, Samples, Target, is_over_tcp};

pub const STEPS: usize = 20;

/// A way to communicate.
pub trait Exchanger<S> {
    fn of(liquid: Liquid) -> Self;
    fn owned(&self) -> usize;
    fn rebuild(&mut self, atoms: &mut S);
    /// Positions to the ghosts, and forces back.
    fn step(&mut self, atoms: &mut S);
}

impl<S: Store> Exchanger<S> for Domain<3> {
    fn of(liquid: Liquid) -> Self {
        liquid.domain()
    }

    fn owned(&self) -> usize {
        Domain::owned(self)
    }

    fn rebuild(&mut self, atoms: &mut S) {
        atoms.rebuild(self);
    }

    fn step(&mut self, atoms: &mut S) {
        atoms.step(self);
    }
}

impl<S: Store> Exchanger<S> for ByHand<S> {
    fn of(liquid: Liquid) -> Self {
        Self::new(liquid)
    }

    fn owned(&self) -> usize {
        self.owned
    }

    fn rebuild(&mut self, atoms: &mut S) {
        ByHand::rebuild(self, atoms);
    }

    fn step(&mut self, atoms: &mut S) {
        atoms.step_by_hand(self);
    }
}

pub struct Simulation<S, E> {
    liquid: Liquid,
    atoms: RefCell<S>,
    exchanger: E,
}

impl<S: Store, E: Exchanger<S>> Simulation<S, E> {
    pub fn new(liquid: Liquid, atoms: S) -> Self {
        let mut simulation = Self { liquid, atoms: RefCell::new(atoms), exchanger: E::of(liquid) };
        simulation.cycle(0);
        simulation
    }

    pub fn drift(&mut self) {
        let (atoms, swing) = (self.atoms.get_mut(), self.liquid.next_swing());
        for index in 0..self.exchanger.owned() {
            let way = atoms.v(index).map(|v| swing * v);
            add(atoms.x(index), &way);
            *atoms.f(index) = [0.0; 3];
        }
    }

    #[inline(never)]
    pub fn cycle(&mut self, steps: usize) {
        let atoms = self.atoms.get_mut();
        self.exchanger.rebuild(atoms);
        (0..steps).for_each(|_| self.exchanger.step(atoms));
    }

    /// A step restores the ghosts' positions, and brings each atom a force from each of its ghosts.
    fn check_step(&mut self) {
        let (atoms, owned) = (self.atoms.get_mut(), self.exchanger.owned());
        (0..atoms.len()).for_each(|index| *atoms.f(index) = [1.0; 3]);
        (owned..atoms.len()).for_each(|index| *atoms.x(index) = [0.0; 3]);
        self.exchanger.step(atoms);
        for index in 0..owned {
            let mut copies = 1.0;
            self.liquid.each_ghost(atoms.x(index), |_| copies += 1.0);
            assert_eq!(*atoms.f(index), [copies; 3]);
        }
        assert!(self.is_right());
    }
}

impl<S: Store, E: Exchanger<S>> Received for Simulation<S, E> {
    fn spoil(&mut self) {
        self.drift();
    }

    fn is_right(&self) -> bool {
        let (liquid, owned) = (self.liquid, self.exchanger.owned());
        let atoms = &mut *self.atoms.borrow_mut();
        // The owners add what their ghosts should be, and the holders take away what they are.
        let mut balance = 0_u64;
        for index in 0..atoms.len() {
            let (id, x) = (atoms.id(index), *atoms.x(index));
            if index < owned {
                liquid.each_ghost(&x, |ghost| balance = balance.wrapping_add(digest(id, &ghost)));
                balance = balance.wrapping_add(u64::from(liquid.owner(&x) != liquid.rank));
            } else {
                balance = balance.wrapping_sub(digest(id, &x));
            }
        }
        total(balance) == 0 && liquid.has_all((0..owned).map(|index| atoms.id(index)))
    }
}

pub fn run(bench: &mut Bench) {
    let mut ratios = Vec::new();
    for count in ATOMS {
        ratios.extend(compare::<Structs>(bench, count));
        ratios.extend(compare::<Columns>(bench, count));
    }
    let most = if is_over_tcp() { 1.1 } else { 0.85 };
    bench.geometric_mean("cycles, Domain / by hand", &ratios, Target::AtMost(most));
}

/// Gives the ratio of a whole cycle, if that is selected.
fn compare<S: Store>(bench: &mut Bench, count: usize) -> Option<Samples> {
    let mut of_cycle = None;
    for (work, steps, most) in [("rebuild", 0, 1.25), ("cycle", STEPS, 1.1)] {
        let name = format!("{work}, {count} atoms as {}", S::NAME);
        if !bench.selects(&name) {
            continue;
        }
        let liquid = Liquid::new(count * bench.scale());
        let ours = RefCell::new(Simulation::<S, Domain<3>>::new(liquid, S::new(liquid.atoms())));
        let theirs = RefCell::new(Simulation::<S, ByHand<S>>::new(liquid, S::new(liquid.atoms())));
        ours.borrow_mut().check_step();
        theirs.borrow_mut().check_step();
        let mut case = Case::new(&name);
        case.prepared_route("Domain", &ours, Simulation::drift, |run| run.cycle(steps));
        case.prepared_route("by hand", &theirs, Simulation::drift, |run| run.cycle(steps));
        let times = case.run(bench);
        let ratio = &times["Domain"] / &times["by hand"];
        bench.ratio(&name, "Domain / by hand", &ratio, Target::AtMost(most));
        of_cycle = (steps > 0).then_some(ratio);
    }
    of_cycle
}
