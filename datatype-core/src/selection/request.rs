//! Non-blocking transfers of views.

use std::fmt;

use mpi::point_to_point::Status;
use mpi::request::{Scope, StaticScope};

use super::transfer::Transfer;
use crate::error::Result;
use crate::raw::{Peer, Pending, Session};

/// A non-blocking send or receive of a view, with the buffer that it is packed in.
///
/// It counts in the `mpi` crate's [`scope`](mpi::request::scope) like that crate's own requests,
/// so a forgotten one aborts the program rather than let the borrow end. Dropping it waits for the
/// transfer and discards the outcome; during a panic, a receive is cancelled instead.
#[must_use = "call `wait` to complete the transfer and see its outcome"]
pub struct ViewRequest<'a, S: Scope<'a> = StaticScope> {
    pending: Pending<'a, S, Transfer<'a>>,
    /// A message is expected, to be checked and unpacked.
    receives: bool,
    outcome: Option<Result<Status>>,
}

impl<'a, S: Scope<'a>> ViewRequest<'a, S> {
    pub(super) fn send(scope: S, peer: Peer<'_>, mut transfer: Transfer<'a>) -> Result<Self> {
        // SAFETY: `Pending` keeps the transfer, and the scope its borrow, until completion.
        let request = unsafe { transfer.start_send(peer) }?;
        Ok(Self { pending: Pending::new(scope, request, transfer), receives: false, outcome: None })
    }

    /// # Safety
    /// The transfer is [`incoming`](Transfer::incoming).
    pub(super) unsafe fn receive(
        scope: S,
        peer: Peer<'_>,
        mut transfer: Transfer<'a>,
    ) -> Result<Self> {
        // SAFETY: as in `send`, with the caller's promise.
        let request = unsafe { transfer.start_receive(peer) }?;
        Ok(Self {
            pending: Pending::new(scope, request, transfer),
            receives: !peer.is_nobody(),
            outcome: None,
        })
    }

    /// Waits until the transfer is complete.
    ///
    /// # Errors
    /// For a receive, [`Error::Receive`](crate::Error::Receive) if the message is too short or
    /// holds an invalid value. The target then holds valid values, some of which may be new.
    pub fn wait(mut self) -> Result<Status> {
        self.advance(true).expect("waiting ends with an outcome")
    }

    /// The status if the transfer is complete. It does not wait, and fails as [`wait`](Self::wait)
    /// does. The view stays borrowed until its scope ends.
    pub fn test(&mut self) -> Result<Option<Status>> {
        self.advance(false).transpose()
    }

    fn advance(&mut self, block: bool) -> Option<Result<Status>> {
        if self.outcome.is_none() {
            self.outcome = self.complete(block).transpose();
        }
        self.outcome.clone()
    }

    fn complete(&mut self, block: bool) -> Result<Option<Status>> {
        let session = Session::enter::<Self>()?;
        let Pending { request, kept: transfer, .. } = &mut self.pending;
        if !self.receives {
            return if block { request.wait(session).map(Some) } else { request.test(session) };
        }
        let Some((status, bytes)) = request.arrival(session, block)? else { return Ok(None) };
        transfer.check_length(status, bytes)?;
        // SAFETY: the transfer is incoming, and a message of its full size has arrived.
        unsafe { transfer.unpack(status) }.map(Some)
    }
}

impl<'a, S: Scope<'a>> Drop for ViewRequest<'a, S> {
    fn drop(&mut self) {
        if !self.receives || self.outcome.is_some() {
            return;
        }
        if std::thread::panicking() {
            _ = Session::enter::<Self>().and_then(|session| self.pending.request.cancel(session));
        } else {
            self.advance(true);
        }
    }
}

impl<'a, S: Scope<'a>> fmt::Debug for ViewRequest<'a, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewRequest").field(&self.pending.kept.cargo.name()).finish()
    }
}
