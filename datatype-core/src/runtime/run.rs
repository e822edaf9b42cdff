//! The frame of a program: start MPI, and end the whole job if one rank fails.

use std::cell::Cell;
use std::error::Error;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi::Threading;
use mpi::topology::{Communicator, SimpleCommunicator};

use crate::base::error::panic_message;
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
    HAS_STARTED.store(true, Relaxed);
    let (world, rank) = (universe.world(), universe.world().rank());
    let checked_body = || {
        if provided < threading {
            Err(format!("this MPI provides `Threading::{provided:?}`, not `{threading:?}`"))?;
        }
        Permit::new::<T>()?;
        AFTER_BODY.set(Some(|| {}));
        body(&world).inspect(|_| AFTER_BODY.take().into_iter().for_each(|finish| finish()))
    };
    match panic::catch_unwind(AssertUnwindSafe(checked_body)) {
        Ok(Ok(value)) => {
            finalize_alone(universe);
            value
        }
        Ok(Err(error)) => {
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            abort(&causes.fold(format!("rank {rank} failed: {error}"), |text, cause| {
                format!("{text}: {cause}")
            }))
        }
        Err(panic) => abort(&format!("rank {rank} panicked: {}", panic_message(&*panic))),
    }
}

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// `Some` while this thread is in the body of [`run`].
    static AFTER_BODY: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// Whether [`run`] has started MPI, and so a panic on its thread will end the job.
pub(crate) fn has_started_mpi() -> bool {
    HAS_STARTED.load(Relaxed)
}

/// If this thread is in the body of [`run`], has that call `finish` once the body has succeeded,
/// in place of any earlier one. Tells whether it is.
pub(crate) fn finish_after_body(finish: fn()) -> bool {
    let is_in_body = AFTER_BODY.get().is_some();
    AFTER_BODY.set(is_in_body.then_some(finish));
    is_in_body
}
