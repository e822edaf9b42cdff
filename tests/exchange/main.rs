//! Exchange plans: halos, ghosts and redistribution.

mod blocks;
mod cases;
mod drops;
mod ids;
mod kinds;
mod lifetime;
mod model;
mod patterns;
mod refusals;
mod shared_memory;
mod spy;

use launcher::Job;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Exchange, ExchangeBuilder, MpiDatatype, Route, Stencil};

/// How a plan reaches its neighbours.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Shared,
    /// Every third rank keeps out of shared memory, and the ranks differ in their routes.
    Mixed,
    Messages(Route),
}

const WAYS: [Way; 5] = [
    Way::Shared,
    Way::Mixed,
    Way::Messages(Route::Auto),
    Way::Messages(Route::Packed),
    Way::Messages(Route::Datatype),
];

impl Way {
    fn apply<T>(
        self,
        builder: ExchangeBuilder<T>,
        comm: &SimpleCommunicator,
    ) -> ExchangeBuilder<T> {
        match self {
            Self::Shared => builder,
            Self::Mixed => builder
                .shared_memory(comm.rank() % 3 != 2)
                .route([Route::Datatype, Route::Packed][comm.rank() as usize % 2]),
            Self::Messages(route) => builder.shared_memory(false).route(route),
        }
    }

    fn builder<T: MpiDatatype>(self, comm: &SimpleCommunicator) -> ExchangeBuilder<T> {
        self.apply(Exchange::builder(), comm)
    }
}

/// A periodic line of `3 * width` cells on each rank: its own, between its neighbours'.
struct Ring {
    block: Block,
    width: usize,
    rank: usize,
    ranks: usize,
}

/// Ghosts that fit a small message, several chunks, and more than a plan keeps in shared memory.
const WIDTHS: [usize; 3] = [1, 5000, 100_000];

impl Ring {
    fn new(comm: &SimpleCommunicator, width: usize) -> Self {
        let (rank, ranks) = (comm.rank() as usize, comm.size() as usize);
        let block = Block::split(&[width * ranks], &[ranks], rank).unwrap();
        Self { block: block.with_ghosts(&[width]).unwrap(), width, rank, ranks }
    }

    fn plan<T: MpiDatatype>(&self, comm: &SimpleCommunicator, way: Way) -> Exchange<T> {
        way.builder(comm).halo(comm, &self.block, &[true], Stencil::Box).unwrap()
    }

    /// The slice after an update, if cell `n` of the line holds `n + salt`.
    fn filled(&self, salt: u64) -> Vec<u64> {
        let total = self.width * self.ranks;
        let first = (self.rank + self.ranks - 1) * self.width;
        (first..first + 3 * self.width).map(|cell| (cell % total) as u64 + salt).collect()
    }

    /// The same before it, with zeros for ghosts.
    fn unfilled(&self, salt: u64) -> Vec<u64> {
        let mut data = self.filled(salt);
        data[..self.width].fill(0);
        data[2 * self.width..].fill(0);
        data
    }

    #[track_caller]
    fn check_update(&self, plan: &mut Exchange<u64>, salt: u64) {
        let mut data = self.unfilled(salt);
        plan.update(&mut data).unwrap();
        assert!(data == self.filled(salt), "{plan:?}");
    }
}

/// For a test that needs all its ranks to share memory.
fn on_one_host(ranks: usize) -> Job {
    let job = Job::ranks(ranks);
    if launcher::transport() == "two-hosts" { job.over("shm") } else { job }
}

/// The first `size` ranks, and the others, as two communicators.
fn divide(world: &SimpleCommunicator, size: i32) -> SimpleCommunicator {
    let colour = mpi::topology::Color::with_value((world.rank() < size).into());
    world.split_by_color(colour).unwrap()
}
