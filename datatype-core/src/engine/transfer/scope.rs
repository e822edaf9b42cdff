//! Ways to wait for requests: in a scope that survives `?`, and for a time.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use super::pending::RequestScope;
use crate::base::error::{Error, Result};
use crate::base::watch::Watch;

/// Lends a scope for non-blocking calls, as [`mpi::request::scope`] does, but one that a closure
/// can leave with `?`.
///
/// A request of this crate that is dropped unfinished goes on in the scope. If `body` succeeds, the
/// scope waits for all of them, and fails if one does. If `body` fails or panics, the scope cancels
/// the receives, which may never have a sender.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let (this, mut got) = (world.this_process(), [0; 3]);
///     mpi_datatype::scope(|scope| {
///         let receive = this.immediate_receive_view(scope, &mut got)?;
///         this.send_view(&[1, 2, 3])?;
///         receive.wait()
///     })?;
///     assert_eq!(got, [1, 2, 3]);
///     Ok(())
/// });
/// ```
///
/// # Aborts
/// MPI cannot take back a send. After a failure, a send that its receiver has not taken within ten
/// seconds ends the job, with the failure's text. So does a forgotten request, at once.
#[track_caller]
pub fn scope<'a, T, E: From<Error> + Display>(
    body: impl FnOnce(&RequestScope<'a>) -> Result<T, E>,
) -> Result<T, E> {
    // SAFETY: it is only lent, and is dropped here, within `'a`.
    let scope = unsafe { RequestScope::new() };
    let outcome = body(&scope);
    let _watch = Watch::begin("scope");
    let outcome = outcome.and_then(|value| {
        let mut dropped = scope.dropped.borrow_mut();
        dropped.iter_mut().try_for_each(|transfer| transfer.wait().map(drop))?;
        Ok(value)
    });
    outcome.inspect_err(|error| scope.give_up(error))
}

/// Calls `poll` at least once, until it has an answer or `timeout` has passed.
pub(crate) fn poll_for<V>(
    timeout: Duration,
    mut poll: impl FnMut() -> Result<Option<V>>,
) -> Result<Option<V>> {
    if timeout.is_zero() {
        return poll();
    }
    let start = Instant::now();
    loop {
        // The clock is read first, so that the last poll comes after the deadline.
        let is_last = start.elapsed() >= timeout;
        match poll()? {
            None if !is_last => thread::yield_now(),
            answer => return Ok(answer),
        }
    }
}
