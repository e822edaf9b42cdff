//! Non-blocking transfers of views.

use std::fmt;

use mpi::point_to_point::Status;
use mpi::request::{Scope, StaticScope};

use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::engine::transfer::Pending;

/// A non-blocking send or receive of a view, with the buffer that it is packed in.
///
/// It counts in its scope like the `mpi` crate's own requests, so a forgotten one aborts the program
/// rather than let the borrow end. Dropping it waits for the transfer and discards the outcome;
/// during a panic, a receive is cancelled instead. In this crate's [`scope`](crate::scope), dropping
/// it leaves the transfer to the scope.
#[must_use = "call `wait` to complete the transfer and see its outcome"]
pub struct ViewRequest<'a, S: Scope<'a> = StaticScope>(pub(crate) Pending<'a, S>);

impl<'a, S: Scope<'a>> ViewRequest<'a, S> {
    /// Waits until the transfer is complete.
    ///
    /// # Errors
    /// For a receive, [`Error::Receive`](crate::Error::Receive) if the message has another size or
    /// holds an invalid value. The target then holds valid values, some of which may be new.
    #[track_caller]
    pub fn wait(mut self) -> Result<Status> {
        let _watch = Watch::begin("ViewRequest::wait");
        self.0.wait()
    }

    /// The status if the transfer is complete. It does not wait, and fails as [`wait`](Self::wait)
    /// does. The view stays borrowed until its scope ends.
    pub fn test(&mut self) -> Result<Option<Status>> {
        self.0.test()
    }

    /// Withdraws a receive whose message has not come, and returns `None`. Otherwise it is
    /// [`wait`](Self::wait), since MPI cannot take back a send.
    #[track_caller]
    pub fn cancel(mut self) -> Result<Option<Status>> {
        let _watch = Watch::begin("ViewRequest::cancel");
        self.0.cancel()
    }
}

impl<'a, S: Scope<'a>> fmt::Debug for ViewRequest<'a, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewRequest").field(&self.0).finish()
    }
}
