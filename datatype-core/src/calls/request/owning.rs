//! A request with its value.

use std::fmt;
use std::time::Duration;

use mpi::point_to_point::Status;
use mpi::request::{Scope, StaticScope};

use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::engine::transfer::{Holding, poll_for};

/// A non-blocking send or receive that holds its value, and gives it back when it is complete.
///
/// It is dropped as a [`ViewRequest`](crate::ViewRequest) is, except in `StaticScope` on the thread
/// of [`run`](crate::run). There the transfer goes on, and `run` waits for it unless the job has
/// failed, so that a `?` is not held up. See
/// [`RequestDestination`](crate::RequestDestination) for an example.
#[must_use = "call `wait` to complete the transfer and see its outcome"]
pub struct OwningRequest<'a, V, S: Scope<'a> = StaticScope>(pub(super) Holding<'a, V, S>);

impl<'a, V: 'a, S: Scope<'a>> OwningRequest<'a, V, S> {
    /// Waits until the transfer is complete.
    ///
    /// # Errors
    /// As [`ViewRequest::wait`](crate::ViewRequest::wait).
    #[track_caller]
    pub fn wait(mut self) -> Result<(V, Status)> {
        let _watch = Watch::begin("OwningRequest::wait");
        let status = self.0.pending.wait()?;
        Ok((self.0.into_value(), status))
    }

    /// The status if the transfer is complete. It does not wait.
    pub fn test(&mut self) -> Result<Option<Status>> {
        self.0.pending.test()
    }

    /// As [`test`](Self::test), but waits for up to `timeout`.
    #[track_caller]
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<Option<Status>> {
        let _watch = Watch::begin("OwningRequest::wait_timeout");
        poll_for(timeout, || self.test())
    }

    /// Gives the value back, also after a failure. A receive whose message has not come is
    /// withdrawn, and has the outcome `Ok(None)`. Any other transfer is waited for.
    #[track_caller]
    pub fn cancel(mut self) -> (V, Result<Option<Status>>) {
        let _watch = Watch::begin("OwningRequest::cancel");
        let outcome = self.0.pending.cancel();
        (self.0.into_value(), outcome)
    }
}

impl<'a, V, S: Scope<'a>> fmt::Debug for OwningRequest<'a, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwningRequest").finish_non_exhaustive()
    }
}
