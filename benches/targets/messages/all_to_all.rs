//! An all-to-all of `Vec<Particle>`, against exchanging counts and then data by hand.
//!
//! Each step sends on what the last one received, so that the data is never stale in a cache.

use std::cell::RefCell;
use std::mem;

use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi::{Count, Rank};
use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target};

/// Without padding, so that the peer's datatype is as fast as bytes.
#[derive(Clone, Copy, Default, PartialEq, MpiDatatype, bytemuck::Zeroable)]
#[repr(C)]
struct Particle {
    position: [f64; 3],
    velocity: [f64; 3],
    mass: f64,
    id: u64,
}

type Bins = Vec<Vec<Particle>>;

/// A rank's bins at the start, and after one step. Two steps bring every particle home.
fn states(world: &SimpleCommunicator, count: usize) -> [Bins; 2] {
    let bin = |from: Rank, to: Rank| {
        let pair = (2 * from + to) as usize;
        let particle = |id| Particle { id, mass: 1.0 + pair as f64, ..Particle::default() };
        (0..(count + pair) as u64).map(particle).collect()
    };
    let (me, ranks) = (world.rank(), 0..world.size());
    [ranks.clone().map(|to| bin(me, to)).collect(), ranks.map(|from| bin(from, me)).collect()]
}

/// The state of a route, and what it should hold after an even and an odd number of steps.
struct Exchange<'a, S> {
    state: S,
    steps: usize,
    expected: &'a [Bins; 2],
    /// The number of steps that the next check expects.
    awaited: usize,
}

trait State {
    fn step(&mut self, world: &SimpleCommunicator);
    fn holds(&self, bins: &Bins) -> bool;
    /// Spoils the buffer that the next step receives into, if it has one.
    fn spoil(&mut self) {}
}

impl<'a, S: State> Exchange<'a, S> {
    fn new(state: S, expected: &'a [Bins; 2]) -> RefCell<Self> {
        RefCell::new(Self { state, steps: 0, expected, awaited: 0 })
    }

    fn step(&mut self, world: &SimpleCommunicator) {
        self.state.step(world);
        self.steps += 1;
    }
}

impl<S: State> Received for Exchange<'_, S> {
    /// The bins are the next step's input, so they stay, and what is expected of them changes.
    fn spoil(&mut self) {
        self.state.spoil();
        self.awaited = self.steps + 1;
    }

    fn is_right(&self) -> bool {
        self.state.holds(&self.expected[self.awaited % 2])
    }
}

impl State for Bins {
    fn step(&mut self, world: &SimpleCommunicator) {
        *self = world.all_to_all_messages(self).unwrap();
    }

    fn holds(&self, bins: &Bins) -> bool {
        self == bins
    }
}

/// The bins, and those of the step before to receive into.
struct Reused([Bins; 2]);

impl State for Reused {
    fn step(&mut self, world: &SimpleCommunicator) {
        let [bins, target] = &mut self.0;
        world.all_to_all_messages_into(bins, target).unwrap();
        mem::swap(bins, target);
    }

    fn holds(&self, bins: &Bins) -> bool {
        self.0[0] == *bins
    }

    fn spoil(&mut self) {
        self.0[1].iter_mut().for_each(|bin| bin.fill(Particle::default()));
    }
}

/// Keeps all its buffers, and leaves the result in one flat vector.
#[derive(Default)]
struct ByHand {
    /// The bins for each rank, side by side.
    bins: Parts,
    outgoing: Parts,
    incoming: Parts,
}

#[derive(Clone, Default)]
struct Parts {
    particles: Vec<Particle>,
    counts: Vec<Count>,
    starts: Vec<Count>,
}

impl Parts {
    /// Sets the starts from the counts, and returns the total.
    fn lay_out(&mut self) -> usize {
        let mut total = 0;
        self.starts.clear();
        for count in &self.counts {
            self.starts.push(total);
            total += count;
        }
        total as usize
    }

    fn gather<'a>(&mut self, bins: impl Iterator<Item = &'a [Particle]>) {
        self.particles.clear();
        self.counts.clear();
        for bin in bins {
            self.particles.extend_from_slice(bin);
            self.counts.push(bin.len() as Count);
        }
        self.lay_out();
    }

    fn receive(&mut self, world: &SimpleCommunicator, outgoing: &Self) {
        world.all_to_all_varcount_into(
            &Partition::new(&outgoing.particles[..], &outgoing.counts[..], &outgoing.starts[..]),
            &mut PartitionMut::new(&mut self.particles[..], &self.counts[..], &self.starts[..]),
        );
    }

    fn each(&self) -> impl Iterator<Item = &[Particle]> {
        let parts = self.starts.iter().zip(&self.counts);
        parts.map(|(&start, &count)| &self.particles[start as usize..][..count as usize])
    }
}

impl ByHand {
    fn new(bins: &Bins) -> Self {
        let mut this = Self::default();
        this.bins.gather(bins.iter().map(Vec::as_slice));
        this.incoming = this.bins.clone();
        this
    }
}

impl State for ByHand {
    fn step(&mut self, world: &SimpleCommunicator) {
        let Self { bins, outgoing, incoming } = self;
        // `MPI_Alltoallv` needs one buffer, and a program's bins are separate vectors.
        outgoing.gather(bins.each());
        world.all_to_all_into(&outgoing.counts[..], &mut incoming.counts[..]);
        let total = incoming.lay_out();
        incoming.particles.resize(total, Particle::default());
        incoming.receive(world, outgoing);
        mem::swap(bins, incoming);
    }

    fn holds(&self, bins: &Bins) -> bool {
        self.bins.each().eq(bins)
    }

    fn spoil(&mut self) {
        self.incoming.particles.fill(Particle::default());
    }
}

/// The same, but it returns new vectors, as `all_to_all_messages` does.
struct Anew(ByHand);

impl State for Anew {
    fn step(&mut self, world: &SimpleCommunicator) {
        let ByHand { bins, outgoing, incoming } = &mut self.0;
        *incoming = Parts { counts: vec![0; bins.counts.len()], ..Parts::default() };
        outgoing.gather(bins.each());
        world.all_to_all_into(&outgoing.counts[..], &mut incoming.counts[..]);
        let total = incoming.lay_out();
        incoming.particles = bytemuck::zeroed_vec(total);
        incoming.receive(world, outgoing);
        *bins = mem::take(incoming);
    }

    fn holds(&self, bins: &Bins) -> bool {
        self.0.holds(bins)
    }
}

pub fn run(bench: &mut Bench) {
    let world = SimpleCommunicator::world();
    for count in [16, 256, 4096, 65_536] {
        let name = format!("{count} particles a rank");
        if !bench.selects(&name) {
            continue;
        }
        let expected = states(&world, count * bench.scale());
        let by_hand = Exchange::new(ByHand::new(&expected[0]), &expected);
        let anew = Exchange::new(Anew(ByHand::new(&expected[0])), &expected);
        let messages = Exchange::new(expected[0].clone(), &expected);
        let reused = Exchange::new(Reused([expected[0].clone(), Bins::new()]), &expected);
        let mut case = Case::new(&name);
        case.route("all_to_all_messages_into", &reused, |exchange| exchange.step(&world));
        case.route("counts, then data", &by_hand, |exchange| exchange.step(&world));
        case.route("all_to_all_messages", &messages, |exchange| exchange.step(&world));
        case.route("counts, then data, new Vec", &anew, |exchange| exchange.step(&world));
        let times = case.run(bench);
        for (route, peer) in [
            ("all_to_all_messages_into", "counts, then data"),
            ("all_to_all_messages", "counts, then data, new Vec"),
        ] {
            let ratio = &times[route] / &times[peer];
            bench.ratio(&name, &format!("{route} / by hand"), &ratio, Target::AtMost(1.2));
        }
    }
}
