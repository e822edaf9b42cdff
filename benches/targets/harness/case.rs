//! Times several routes for the same work, interleaved.

use std::cell::RefCell;
use std::ops::Index;
use std::time::Instant;

use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::*;

use super::bench::Bench;
use super::samples::Samples;

/// A case that would take longer than `CASE_SECONDS` gets fewer rounds.
const MOST_ROUNDS: usize = 21;
const FEWEST_ROUNDS: usize = 7;
const CASE_SECONDS: f64 = 2.0;
/// A route repeats for about this long in each round.
const BATCH_SECONDS: f64 = 1e-3;
/// A longer step moves more than the caches hold, so it needs no warm-up.
const COLD_SECONDS: f64 = 20e-3;

/// The data that a route works on, and the means to tell that it arrived.
pub trait Received {
    /// Spoils everything that a step should fill.
    fn spoil(&mut self);
    /// Whether a step has filled it correctly.
    fn is_right(&self) -> bool;
}

/// Routes that do the same work. Both ranks must add the same ones.
pub struct Case<'a> {
    name: String,
    routes: Vec<Route<'a>>,
}

struct Route<'a> {
    name: &'static str,
    data: &'a RefCell<dyn Received + 'a>,
    /// Takes that many steps, and returns the seconds for each transfer.
    repeat: Box<dyn FnMut(u64) -> f64 + 'a>,
}

/// The seconds that each route took in each round, by its name.
pub struct Timings(Vec<(&'static str, Samples)>);

impl Index<&str> for Timings {
    type Output = Samples;

    fn index(&self, route: &str) -> &Samples {
        let found = self.0.iter().find(|(name, _)| *name == route);
        &found.unwrap_or_else(|| panic!("no route is called '{route}'")).1
    }
}

impl<'a> Case<'a> {
    /// The routes' data must be declared before this.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), routes: Vec::new() }
    }

    /// Adds a route in which both ranks call `step`. Routes may share their data.
    pub fn route<D: Received + 'a>(
        &mut self,
        name: &'static str,
        data: &'a RefCell<D>,
        step: impl FnMut(&mut D) + 'a,
    ) {
        self.add(name, data, 1, step);
    }

    /// As [`route`](Self::route), with a call of `prepare` before each step, which is not timed.
    pub fn prepared_route<D: Received + 'a>(
        &mut self,
        name: &'static str,
        data: &'a RefCell<D>,
        mut prepare: impl FnMut(&mut D) + 'a,
        mut step: impl FnMut(&mut D) + 'a,
    ) {
        let repeat = Box::new(move |steps| {
            let data = &mut *data.borrow_mut();
            let seconds = |_| {
                prepare(data);
                let start = Instant::now();
                step(data);
                start.elapsed().as_secs_f64()
            };
            (0..steps).map(seconds).sum::<f64>() / steps as f64
        });
        self.routes.push(Route { name, data, repeat });
    }

    /// Adds a route in which the ranks take turns to send, rank 0 first. Its time is for one way.
    pub fn ping_pong<D: Received + 'a>(
        &mut self,
        name: &'static str,
        data: &'a RefCell<D>,
        mut send: impl FnMut(&mut D, &Process<'_>) + 'a,
        mut receive: impl FnMut(&mut D, &Process<'_>) + 'a,
    ) {
        let world: &SimpleCommunicator = Box::leak(Box::new(SimpleCommunicator::world()));
        let starts = world.rank() == 0;
        let other = world.process_at_rank(1 - world.rank());
        self.add(name, data, 2, move |data| {
            if starts {
                send(data, &other);
                receive(data, &other);
            } else {
                receive(data, &other);
                send(data, &other);
            }
        });
    }

    fn add<D: Received + 'a>(
        &mut self,
        name: &'static str,
        data: &'a RefCell<D>,
        transfers: u64,
        mut step: impl FnMut(&mut D) + 'a,
    ) {
        let repeat = Box::new(move |steps| {
            let data = &mut *data.borrow_mut();
            let start = Instant::now();
            (0..steps).for_each(|_| step(data));
            start.elapsed().as_secs_f64() / (steps * transfers) as f64
        });
        self.routes.push(Route { name, data, repeat });
    }

    /// Checks and times every route, and records the times.
    pub fn run(mut self, bench: &mut Bench) -> Timings {
        let world = SimpleCommunicator::world();
        self.check();
        let step_seconds: Vec<f64> = self.routes.iter_mut().map(Route::calibrate).collect();
        let round_seconds: f64 = step_seconds.iter().map(|step| step.max(BATCH_SECONDS)).sum();
        let rounds = ((CASE_SECONDS / round_seconds) as usize).clamp(FEWEST_ROUNDS, MOST_ROUNDS);
        let mut timings: Vec<_> =
            self.routes.iter().map(|route| (route.name, Samples(Vec::new()))).collect();
        for round in 0..rounds {
            for index in order(self.routes.len(), round) {
                let repeat = &mut self.routes[index].repeat;
                let steps = (BATCH_SECONDS / step_seconds[index]).ceil() as u64;
                // The previous route has left its own data in the caches.
                if step_seconds[index] < COLD_SECONDS {
                    repeat(steps.div_ceil(4));
                }
                world.barrier();
                timings[index].1.0.push(repeat(steps));
            }
        }
        self.check();
        timings.iter().for_each(|(route, seconds)| bench.time(&self.name, route, seconds));
        Timings(timings)
    }

    fn check(&mut self) {
        for Route { name, data, repeat } in &mut self.routes {
            data.borrow_mut().spoil();
            assert!(!data.borrow().is_right(), "{}: the check of '{name}' cannot fail", self.name);
            repeat(1);
            assert!(data.borrow().is_right(), "{}: '{name}' delivered wrong data", self.name);
        }
    }
}

impl Route<'_> {
    /// The seconds of one step, by rank 0's clock.
    fn calibrate(&mut self) -> f64 {
        let world = SimpleCommunicator::world();
        let mut steps = 1;
        loop {
            world.barrier();
            let start = Instant::now();
            (self.repeat)(steps);
            let mut seconds = start.elapsed().as_secs_f64();
            world.process_at_rank(0).broadcast_into(&mut seconds);
            if seconds >= BATCH_SECONDS / 2.0 {
                return seconds / steps as f64;
            }
            steps *= 4;
        }
    }
}

/// Rotates by one each round, and turns round after each full turn, so that a route has neither a
/// fixed place nor a fixed predecessor.
fn order(routes: usize, round: usize) -> impl Iterator<Item = usize> {
    let backwards = (round / routes) % 2 == 1;
    (0..routes).map(move |place| (round + if backwards { routes - place } else { place }) % routes)
}
