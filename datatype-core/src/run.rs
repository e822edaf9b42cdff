//! The frame of a program: start MPI, and end the whole job if one rank fails.

use std::error::Error;
use std::panic::{self, AssertUnwindSafe};

use mpi::Threading;
use mpi::topology::{Communicator, SimpleCommunicator};

use crate::base::error::panic_message;
#[cfg(feature = "comm")]
use crate::base::watch::{Watch, last_call};
#[cfg(feature = "comm")]
use crate::calls::profile::Profile;
use crate::runtime::body::run_body;
use crate::runtime::ffi::{Permit, abort, finalize_alone};

/// Starts MPI, calls `body` with the world, finalizes MPI and returns what `body` gave.
///
/// If `body` fails or panics on any rank, this prints the rank and the message, and ends the whole
/// job with the status 101. Returning an error from `main` would instead wait in `MPI_Finalize` for
/// ranks that are waiting for this one.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// let names = mpi_datatype::run(|world| Ok(world.all_gather_messages(&format!("rank {}", world.rank()))?));
/// assert_eq!(names[0], "rank 0");
/// ```
///
/// A process can start MPI only once, so a second call ends the job too. Use this crate's `scope`
/// for requests: in the `mpi` crate's own scope, `?` waits for a posted receive.
pub fn run<T>(body: impl FnOnce(&SimpleCommunicator) -> Result<T, Box<dyn Error>>) -> T {
    run_with_threading(Threading::Single, body)
}

/// As [`run`], with at least this level of thread support. The job ends if MPI has less.
pub fn run_with_threading<T>(
    threading: Threading,
    body: impl FnOnce(&SimpleCommunicator) -> Result<T, Box<dyn Error>>,
) -> T {
    let Some((universe, provided)) = mpi::initialize_with_threading(threading) else {
        abort("MPI has been started before; call `run` once, and not beside `mpi::initialize`");
    };
    let (world, rank) = (universe.world(), universe.world().rank());
    let checked_body = || {
        if provided < threading {
            Err(format!("this MPI provides `Threading::{provided:?}`, not `{threading:?}`"))?;
        }
        Permit::new::<T>()?;
        #[cfg(feature = "comm")]
        let profile = Profile::begin(&world)?;
        let value = run_body(|| body(&world))?;
        #[cfg(feature = "comm")]
        profile.map(Profile::finish).transpose()?;
        Ok::<_, Box<dyn Error>>(value)
    };
    match panic::catch_unwind(AssertUnwindSafe(checked_body)) {
        Ok(Ok(value)) => {
            #[cfg(feature = "comm")]
            let _watch = Watch::implicit("`MPI_Finalize` at the end of `run`");
            finalize_alone(universe);
            value
        }
        Ok(Err(error)) => {
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            let text = causes.fold(format!("rank {rank} failed: {error}"), |text, cause| {
                format!("{text}: {cause}")
            });
            #[cfg(feature = "comm")]
            if let Some(site) = last_call() {
                abort(&format!("{text} (its last call that communicates was {site})"));
            }
            abort(&text)
        }
        Err(panic) => abort(&format!("rank {rank} panicked: {}", panic_message(&*panic))),
    }
}
