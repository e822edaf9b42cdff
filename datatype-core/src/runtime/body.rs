//! What the layers below `run` know of its body.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// `Some` while this thread is in the body of `run`.
    static AFTER_BODY: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// Whether `run` has started MPI, and so a panic on its thread will end the job.
pub(crate) fn has_started_mpi() -> bool {
    HAS_STARTED.load(Relaxed)
}

/// If this thread is in the body of `run`, has that call `finish` once the body has succeeded,
/// in place of any earlier one. Tells whether it is.
pub(crate) fn finish_after_body(finish: fn()) -> bool {
    let is_in_body = AFTER_BODY.get().is_some();
    AFTER_BODY.set(is_in_body.then_some(finish));
    is_in_body
}

/// For `run`, once it has started MPI.
pub(crate) fn run_body<T, E>(body: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    HAS_STARTED.store(true, Relaxed);
    AFTER_BODY.set(Some(|| {}));
    body().inspect(|_| AFTER_BODY.take().into_iter().for_each(|finish| finish()))
}
