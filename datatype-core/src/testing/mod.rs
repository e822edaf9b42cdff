//! Runs an ordinary `#[test]` on real MPI ranks, under plain `cargo test`.
//!
//! ```no_run
//! use mpi_datatype::mpi::traits::*;
//!
//! // In a function marked #[test]:
//! mpi_datatype::testing::on_ranks(&[1, 3, 4], |world| {
//!     let mut number = world.rank() + 7;
//!     world.process_at_rank(0).broadcast_into(&mut number);
//!     assert_eq!(number, 7);
//!     Ok(())
//! });
//! ```
//!
//! A process can start MPI only once, so the test binary starts itself under `mpiexec`, filtered to
//! the calling test. Each rank runs the test function from its top, enters the closure, and exits
//! after it. A test may start several jobs: on the way to its own, a rank passes over the earlier ones,
//! and is handed their outcomes. So every process must reach the same jobs in the same order.

mod job;
#[allow(unsafe_code)]
mod launcher;
mod outcome;
mod process;
#[allow(unsafe_code)]
mod rank;

use std::error::Error;

use mpi::topology::SimpleCommunicator;

pub use job::Job;
pub use outcome::{Ending, Outcome};
pub use rank::is_rank;

/// Runs `body` as [`run`](crate::run) would, in one job for each of these numbers of ranks. [`Job`] has
/// the options.
///
/// # Panics
/// At the first job in which a rank fails or panics, or which takes over 120 seconds. The message holds
/// all that the ranks have printed.
#[track_caller]
pub fn on_ranks(
    sizes: &[usize],
    body: impl FnOnce(&SimpleCommunicator) -> Result<(), Box<dyn Error>>,
) {
    assert!(!sizes.is_empty(), "`on_ranks` needs at least one number of ranks, such as `&[1, 3]`");
    let mut body = Some(body);
    for &ranks in sizes {
        Job::new(ranks).run(|world| body.take().expect("a process is a rank of one job")(world));
    }
}
