//! The one request body: a send or receive that is under way, and how it ends.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use mpi::point_to_point::Status;
use mpi::{Rank, Tag};

use super::incoming::Incoming;
use super::outgoing::Outgoing;
use crate::base::error::{Error, Result};
use crate::base::watch::{Awaited, Watch, awaiting};
use crate::engine::ffi::{Arrival, Peer, Request, awaited_message, send_pending_notices};
use crate::runtime::body::{finish_after_body, has_started_mpi};
use crate::runtime::ffi::{Permit, abort};

/// How long a rank that cannot go on alone waits for the others, before it ends the job.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// A send or receive that is under way. It must not be forgotten, and dropping it waits.
pub(super) struct Transfer<'a> {
    request: Request,
    side: Side<'a>,
    peer: Rank,
    tag: Tag,
    progress: Progress,
    /// What `side` borrows from, if the transfer holds it. It is dropped last, and never read.
    owner: Option<Rc<dyn Erased + 'a>>,
}

/// Any value at all. Unlike `Any`, it may borrow.
pub(super) trait Erased {}

impl<T> Erased for T {}

pub(super) enum Side<'a> {
    Sending(Outgoing<'a>),
    Receiving(Incoming<'a>),
    /// A receive from `MPI_PROC_NULL`.
    Idle(Incoming<'a>),
}

#[derive(Clone, Copy, PartialEq)]
enum Blocking {
    Yes,
    No,
}

enum Progress {
    UnderWay,
    Done(Status),
    Cancelled,
    /// Boxed, since a request is moved several times.
    Failed(Box<Error>),
}

impl<'a> Transfer<'a> {
    /// # Safety
    /// `request` is the call on the region of `side`.
    #[inline(always)]
    pub(super) unsafe fn new(peer: Peer<'_>, request: Request, side: Side<'a>) -> Self {
        Self {
            request,
            side,
            peer: peer.rank(),
            tag: peer.tag(),
            progress: Progress::UnderWay,
            owner: None,
        }
    }

    pub(super) fn side(&self) -> &Side<'a> {
        &self.side
    }

    /// Keeps what its side borrows from, for as long as it lasts.
    pub(super) fn hold(&mut self, owner: Rc<dyn Erased + 'a>) {
        assert!(self.owner.is_none());
        self.owner = Some(owner);
    }

    #[inline]
    pub(super) fn holds_its_value(&self) -> bool {
        self.owner.is_some()
    }

    #[inline]
    pub(super) fn is_under_way(&self) -> bool {
        matches!(self.progress, Progress::UnderWay)
    }

    /// Waits until it has ended. There is no status if it was cancelled.
    #[inline]
    pub(super) fn wait(&mut self) -> Result<Option<Status>> {
        self.advance(Blocking::Yes);
        self.outcome()
    }

    /// The status, if it is complete by now.
    #[inline]
    pub(super) fn test(&mut self) -> Result<Option<Status>> {
        self.advance(Blocking::No);
        self.outcome()
    }

    #[inline]
    fn outcome(&self) -> Result<Option<Status>> {
        match &self.progress {
            Progress::Done(status) => Ok(Some(*status)),
            Progress::UnderWay | Progress::Cancelled => Ok(None),
            Progress::Failed(error) => Err(Error::clone(error)),
        }
    }

    /// Asks MPI, without waiting.
    fn has_ended(&mut self) -> bool {
        self.advance(Blocking::No);
        !self.is_under_way()
    }

    /// A failure is kept, so that every later call reports it.
    fn advance(&mut self, blocking: Blocking) {
        if self.is_under_way()
            && let Err(error) = self.complete(blocking)
        {
            self.progress = Progress::Failed(Box::new(error));
        }
    }

    #[inline]
    fn complete(&mut self, blocking: Blocking) -> Result<()> {
        let block = blocking == Blocking::Yes;
        let permit = Permit::new::<Request>()?;
        send_pending_notices(permit);
        awaiting(|| match self.side {
            Side::Sending(_) => Awaited::Receiver(self.peer),
            Side::Receiving(_) | Side::Idle(_) => awaited_message(self.peer, self.tag),
        });
        let Side::Receiving(incoming) = &mut self.side else {
            self.progress =
                self.request.complete(permit, block)?.map_or(Progress::UnderWay, Progress::Done);
            return Ok(());
        };
        let arrived = self.request.arrival(permit, block, incoming.views().wire_bytes())?;
        let Some((status, arrival)) = arrived else { return Ok(()) };
        let (source, tag) = (status.source_rank(), status.tag());
        self.progress = match arrival {
            Arrival::Whole => {
                // SAFETY: the request receives into this region, and a message has filled it.
                unsafe { incoming.deliver(source, tag) }.map(|()| Progress::Done(status))?
            }
            Arrival::Misfit(bytes) => return Err(incoming.misfit(bytes, source, tag)),
            Arrival::Cancelled => Progress::Cancelled,
        };
        Ok(())
    }

    /// Ends a receive at once, unless its message has begun to arrive. MPI cannot take back a send.
    pub(super) fn cancel_receive(&mut self) {
        if matches!(self.side, Side::Receiving(_)) && !self.has_ended() {
            _ = Permit::new::<Request>().and_then(|permit| self.request.cancel(permit));
        }
    }

    /// Whether this was a receive whose message had not come, and is now over.
    pub(super) fn withdraw(&mut self) -> bool {
        if matches!(self.side, Side::Receiving(_)) {
            self.cancel_receive();
            self.advance(Blocking::Yes);
        }
        matches!(self.progress, Progress::Cancelled)
    }

    /// Waits, but ends the job if the peer has not done its part by `deadline`.
    pub(super) fn give_up(&mut self, deadline: Instant, cause: &dyn fmt::Display) {
        while !self.has_ended() {
            if Instant::now() > deadline {
                abort(&format!(
                    "{cause}; a transfer with rank {} that cannot be cancelled has since waited {PATIENCE:?} for that rank",
                    self.peer
                ));
            }
        }
    }

    /// Waits for a transfer that is dropped unfinished.
    #[cold]
    fn end(&mut self) {
        let _watch = Watch::implicit("the drop of a request");
        if thread::panicking() {
            self.cancel_receive();
            // Under `run`, unwinding waits for a send only as long as a failed scope does.
            if has_started_mpi() {
                self.give_up(Instant::now() + PATIENCE, &"this rank has panicked");
            }
        }
        self.advance(Blocking::Yes);
    }
}

impl Drop for Transfer<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_under_way() {
            self.end();
        }
    }
}

thread_local! {
    /// Requests that hold their value, and were dropped unfinished in the body of `run`. If the body
    /// fails they are left as they are: a destructor would wait in the `exit` of an abort.
    static LEFT_TO_RUN: ManuallyDrop<RefCell<VecDeque<Transfer<'static>>>> =
        const { ManuallyDrop::new(RefCell::new(VecDeque::new())) };
}

/// Hands `transfer` to `run`, which waits for it after its body. Outside `run`, or in a panic, it is
/// dropped here, which waits.
///
/// No transfer is dropped while the list is borrowed, since its value may hold requests too.
pub(super) fn leave_to_run(transfer: Transfer<'static>) {
    let wait_for_all = || drop(LEFT_TO_RUN.with(|left| left.take()));
    if thread::panicking() || !finish_after_body(wait_for_all) {
        return;
    }
    LEFT_TO_RUN.with(|left| {
        left.borrow_mut().push_back(transfer);
        // Frees those that have ended, up to the first that has not, so that the list stays short.
        let oldest = || left.borrow_mut().pop_front();
        while let Some(mut transfer) = oldest() {
            if !transfer.has_ended() {
                return left.borrow_mut().push_back(transfer);
            }
        }
    });
}
