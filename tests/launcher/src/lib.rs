//! What the suite adds to `mpi_datatype::testing`: transports, peers in other languages, and stricter
//! verdicts.
//!
//! ```no_run
//! use launcher::{Job, Peer};
//! use mpi::traits::*;
//!
//! launcher::on_ranks(2, |world| world.barrier());
//!
//! Job::ranks(4).threading(mpi::Threading::Multiple).timeout_secs(300).run(|world| { /* … */ });
//! Job::ranks(1).run_uninitialized(|| drop(mpi::initialize()));
//! Job::ranks(2).expect_abort("no luck").run(|_| panic!("no luck"));
//!
//! // Rank 0 runs the closure, and rank 1 tests/peers/echo.c.
//! Job::ranks(1).beside(1, Peer::new("echo.c").build()).run(|world| { /* … */ });
//!
//! let output = launcher::run_example("particles", 2);
//! assert!(output.stdout.contains("Particle"));
//! ```
//!
//! A job fails its test unless the world has the expected size, every rank reaches the end of the
//! closure in time, every process exits with 0, and MPI reports no leaked handles.

mod job;
mod program;
mod rank;
mod workspace;

use mpi::topology::SimpleCommunicator;

pub use job::Job;
pub use mpi_datatype::testing::{Outcome, is_rank};
pub use program::{Peer, Program};
pub use rank::{panic_message, receive_vec};
pub use workspace::{mpi_family, scratch_dir, script, transport, transports};

/// Runs `body` on `ranks` ranks, with the defaults of [`Job`].
#[track_caller]
pub fn on_ranks(ranks: usize, body: impl FnOnce(&SimpleCommunicator)) -> Outcome {
    Job::ranks(ranks).run(body)
}

/// Builds `examples/<name>.rs` and runs it on `ranks` ranks.
#[track_caller]
pub fn run_example(name: &str, ranks: usize) -> Outcome {
    Job::ranks(0).beside(ranks, Program::example(name)).run_programs()
}
