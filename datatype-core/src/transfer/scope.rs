//! Ways to wait for requests: in a scope that survives `?`, around one send, and for a time.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::thread;
use std::time::{Duration, Instant};

use super::outgoing::Payload;
use super::request::{Pending, RequestScope, Transfer};
use crate::error::{Error, Result};
use crate::ffi::Peer;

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
pub fn scope<'a, T, E: From<Error> + Display>(
    body: impl FnOnce(&RequestScope<'a>) -> Result<T, E>,
) -> Result<T, E> {
    let scope = RequestScope::new();
    let outcome = body(&scope).and_then(|value| {
        let mut dropped = scope.dropped.borrow_mut();
        dropped.iter_mut().try_for_each(|transfer| transfer.advance(true).transpose().map(drop))?;
        Ok(value)
    });
    outcome.inspect_err(|error| scope.give_up(error))
}

thread_local! {
    /// `Some` inside `run`. It has no destructor, which would wait in the `exit` of an abort.
    static LEFT_TO_RUN: ManuallyDrop<RefCell<Option<VecDeque<Transfer<'static>>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Acts as a [`scope`] for this thread's requests that hold their value and have no other. If `body`
/// fails they are left as they are, and the job must end.
pub(crate) fn outermost_scope<T, E>(body: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    LEFT_TO_RUN.with(|left| left.replace(Some(VecDeque::new())));
    body().inspect(|_| drop(LEFT_TO_RUN.with(|left| left.take())))
}

/// Waits for `transfer`, unless [`outermost_scope`] will. Transfers are dropped outside the borrow,
/// since their values may hold requests too.
pub(super) fn leave_to_run(transfer: Transfer<'static>) {
    LEFT_TO_RUN.with(|left| {
        match left.borrow_mut().as_mut() {
            Some(left) if !thread::panicking() => left.push_back(transfer),
            _ => return,
        }
        let oldest = || left.borrow_mut().as_mut()?.pop_front();
        while let Some(mut transfer) = oldest() {
            if transfer.advance(false).is_none() {
                return left.borrow_mut().get_or_insert_default().push_back(transfer);
            }
        }
    });
}

/// Sends while `receive` runs, so that ranks in a ring do not wait for each other.
#[inline]
pub(crate) fn while_sending<V>(
    peer: Peer<'_>,
    payload: Payload<'_>,
    receive: impl FnOnce() -> Result<V>,
) -> Result<V> {
    mpi::request::scope(|scope| {
        let mut sending = Pending::send(scope, peer, payload, false)?;
        let received = receive();
        sending.wait().and(received)
    })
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
        let is_last = start.elapsed() >= timeout;
        match poll()? {
            None if !is_last => thread::yield_now(),
            answer => return Ok(answer),
        }
    }
}
