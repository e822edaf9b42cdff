//! The one request body, and what keeps its memory borrowed until it completes.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, ptr, thread};

use mpi::Rank;
use mpi::point_to_point::Status;
use mpi::request::{Scope, StaticScope};

use super::incoming::Incoming;
use super::outgoing::{Outgoing, Payload};
use super::views::ViewsMut;
use crate::error::Result;
use crate::ffi::{Arrival, Peer, Permit, Request, abort};

/// How long a rank that cannot go on alone waits for the others, before it ends the job.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

static GIVE_UP_SENDS_ON_PANIC: AtomicBool = AtomicBool::new(false);

/// From now on, unwinding waits for a send only as long as a failed scope does.
pub(crate) fn give_up_sends_on_panic() {
    GIVE_UP_SENDS_ON_PANIC.store(true, Relaxed);
}

/// A send or receive that is under way. It must not be forgotten, and dropping it waits.
pub(super) struct Transfer<'a> {
    request: Request,
    side: Side<'a>,
    peer: Rank,
    /// `Ok(None)` if it was cancelled.
    outcome: Option<Result<Option<Status>>>,
    /// What `side` borrows from, if the transfer holds it. It is dropped last.
    held: Option<Held<'a>>,
}

enum Side<'a> {
    Sending(Outgoing<'a>),
    Receiving(Incoming<'a>),
    /// A receive from `MPI_PROC_NULL`.
    Idle(Incoming<'a>),
}

impl Transfer<'_> {
    /// The outcome, if there is one. With `block`, there is.
    #[inline]
    pub(super) fn advance(&mut self, block: bool) -> Option<Result<Option<Status>>> {
        if self.outcome.is_none() {
            self.outcome = self.complete(block).transpose();
        }
        self.outcome.clone()
    }

    #[inline]
    fn complete(&mut self, block: bool) -> Result<Option<Option<Status>>> {
        let permit = Permit::new::<Request>()?;
        let Side::Receiving(incoming) = &mut self.side else {
            return Ok(self.request.complete(permit, block)?.map(Some));
        };
        let arrived = self.request.arrival(permit, block, incoming.views.wire_bytes())?;
        let Some((status, arrival)) = arrived else { return Ok(None) };
        match arrival {
            Arrival::Whole(written) => {
                incoming.deliver(written, status.source_rank(), status.tag())?
            }
            Arrival::Misfit(bytes) => {
                Err(incoming.misfit(bytes, status.source_rank(), status.tag()))?
            }
            Arrival::Cancelled => return Ok(Some(None)),
        }
        Ok(Some(Some(status)))
    }

    /// Ends a receive at once, unless its message has begun to arrive. MPI cannot take back a send.
    pub(super) fn cancel_receive(&mut self) {
        if matches!(self.side, Side::Receiving(_)) && self.advance(false).is_none() {
            _ = Permit::new::<Request>().and_then(|permit| self.request.cancel(permit));
        }
    }

    /// Waits, but ends the job if the peer has not done its part by `deadline`.
    pub(super) fn give_up(&mut self, deadline: Instant, cause: &dyn fmt::Display) {
        while self.advance(false).is_none() {
            if Instant::now() > deadline {
                abort(&format!(
                    "{cause}; a transfer with rank {} that cannot be cancelled has since waited {PATIENCE:?} for that rank",
                    self.peer
                ));
            }
        }
    }
}

impl Drop for Transfer<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.outcome.is_some() {
            return;
        }
        if thread::panicking() {
            self.cancel_receive();
            if GIVE_UP_SENDS_ON_PANIC.load(Relaxed) {
                self.give_up(Instant::now() + PATIENCE, &"this rank has panicked");
            }
        }
        self.advance(true);
    }
}

/// A transfer that counts in a scope. If it is forgotten, a local scope aborts the program before
/// `'a` ends, and its buffer leaks.
pub(crate) struct Pending<'a, S: Scope<'a>> {
    /// Taken only when it is dropped.
    transfer: Option<Transfer<'a>>,
    scope: S,
    /// Invariant, as in the `mpi` crate's `Request`.
    _borrow: PhantomData<fn(&'a ()) -> &'a ()>,
}

impl<'a, S: Scope<'a>> Pending<'a, S> {
    #[inline]
    pub(crate) fn send(
        scope: S,
        peer: Peer<'_>,
        payload: Payload<'a>,
        synchronous: bool,
    ) -> Result<Self> {
        let outgoing = Outgoing::new(peer, payload)?;
        // SAFETY: the region is borrowed for `'a`, which the scope holds to until the transfer is
        // complete, or is on the heap of `outgoing`, which the transfer keeps.
        let request = unsafe { peer.start_send(&outgoing.region(peer.permit, 1)?, synchronous) }?;
        Ok(Self::new(scope, peer, request, Side::Sending(outgoing)))
    }

    pub(crate) fn receive(scope: S, peer: Peer<'_>, views: ViewsMut<'a>) -> Result<Self> {
        let mut incoming = Incoming::posted(views)?;
        // SAFETY: as in `send`; `posted` has seen to the gap.
        let request = unsafe { peer.start_receive(&incoming.region(peer.permit, 1)?) }?;
        let side = if peer.is_nobody() { Side::Idle(incoming) } else { Side::Receiving(incoming) };
        Ok(Self::new(scope, peer, request, side))
    }

    #[inline]
    fn new(scope: S, peer: Peer<'_>, request: Request, side: Side<'a>) -> Self {
        let transfer = Some(Transfer { request, side, peer: peer.rank, outcome: None, held: None });
        scope.register();
        Self { transfer, scope, _borrow: PhantomData }
    }

    #[inline]
    fn transfer(&mut self) -> &mut Transfer<'a> {
        self.transfer.as_mut().expect("it has not been dropped")
    }

    #[inline]
    pub(crate) fn wait(&mut self) -> Result<Status> {
        Ok(self.transfer().advance(true).transpose()?.flatten().expect("nothing has cancelled it"))
    }

    pub(crate) fn test(&mut self) -> Result<Option<Status>> {
        Ok(self.transfer().advance(false).transpose()?.flatten())
    }

    pub(crate) fn cancel(&mut self) -> Result<Option<Status>> {
        self.transfer().cancel_receive();
        Ok(self.transfer().advance(true).transpose()?.flatten())
    }
}

impl<'a, S: Scope<'a>> Drop for Pending<'a, S> {
    #[inline]
    fn drop(&mut self) {
        let unfinished = self.transfer.as_ref().is_some_and(|transfer| transfer.outcome.is_none());
        let is_static = typeid::of::<S>() == typeid::of::<StaticScope>();
        if let Some(owning) =
            self.transfer.take_if(|it| unfinished && is_static && it.held.is_some())
        {
            // SAFETY: `StaticScope` is a `Scope<'a>` only if `'a` is `'static`.
            leave_to_run(unsafe { mem::transmute::<Transfer<'a>, Transfer<'static>>(owning) });
        } else if unfinished && typeid::of::<S>() == typeid::of::<&RequestScope<'a>>() {
            // SAFETY: `S` is such a reference, and as a `Scope<'a>` its lifetime parameter is `'a`.
            let scope = unsafe { *ptr::from_ref(&self.scope).cast::<&RequestScope<'a>>() };
            scope.dropped.borrow_mut().extend(self.transfer.take());
        }
        self.transfer = None;
        // SAFETY: `new` registered this transfer once, and it is complete or the scope's own.
        unsafe { self.scope.unregister() };
    }
}

impl<'a, S: Scope<'a>> fmt::Debug for Pending<'a, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.transfer.as_ref().map(|transfer| &transfer.side) {
            Some(Side::Sending(Outgoing { payload: Payload::Encoded(encoded), .. })) => {
                write!(f, "{} bytes", encoded.len())
            }
            Some(Side::Sending(Outgoing { payload: Payload::Views(views), .. })) => {
                views.name().fmt(f)
            }
            Some(Side::Receiving(incoming) | Side::Idle(incoming)) => incoming.views.name().fmt(f),
            None => Ok(()),
        }
    }
}

/// A box that may be borrowed from while it moves.
struct Held<'a>(*mut (dyn Erased + 'a));

trait Erased {}

impl<T> Erased for T {}

// Only a `Holding` reaches the value, and its own type tells whether that is safe.
impl UnwindSafe for Held<'_> {}
impl RefUnwindSafe for Held<'_> {}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        // SAFETY: the pointer is from a box, and what borrowed from it is gone.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

/// A pending transfer that holds the `V` which it uses.
pub(crate) struct Holding<'a, V, S: Scope<'a>>(Pending<'a, S>, PhantomData<*mut V>);

impl<'a, V: 'a, S: Scope<'a>> Holding<'a, V, S> {
    pub(crate) fn send(
        scope: S,
        peer: Peer<'_>,
        value: V,
        lend: fn(&V) -> Result<Payload<'_>>,
        synchronous: bool,
    ) -> Result<Self> {
        // SAFETY: `lend` works for any lifetime, so it cannot keep the reference.
        unsafe { Self::new(value, |value| Pending::send(scope, peer, lend(value)?, synchronous)) }
    }

    pub(crate) fn receive(
        scope: S,
        peer: Peer<'_>,
        value: V,
        lend: fn(&mut V) -> Result<ViewsMut<'_>>,
    ) -> Result<Self> {
        // SAFETY: as in `send`.
        unsafe { Self::new(value, |value| Pending::receive(scope, peer, lend(value)?)) }
    }

    /// # Safety
    /// `start` keeps the reference nowhere but in the transfer that it returns.
    unsafe fn new(
        value: V,
        start: impl FnOnce(&'a mut V) -> Result<Pending<'a, S>>,
    ) -> Result<Self> {
        let value = Box::into_raw(Box::new(value));
        let held = Held(value);
        // SAFETY: the box lives as long as the transfer, which by the caller's promise is enough.
        let mut pending = start(unsafe { &mut *value })?;
        pending.transfer().held = Some(held);
        Ok(Self(pending, PhantomData))
    }

    pub(crate) fn pending(&mut self) -> &mut Pending<'a, S> {
        &mut self.0
    }

    pub(crate) fn into_value(mut self) -> V {
        let mut transfer = self.0.transfer.take().expect("it has not been dropped");
        let held = ManuallyDrop::new(transfer.held.take().expect("it holds a value"));
        drop(transfer);
        // SAFETY: `new` boxed a `V`, and dropping the transfer has completed it.
        *unsafe { Box::from_raw(held.0.cast::<V>()) }
    }
}

/// What [`scope`](crate::scope) lends to its closure. Pass it to any call that starts a request.
pub struct RequestScope<'a> {
    requests: Cell<usize>,
    /// Dropped before they were complete. Only the closure's result tells whether to wait for them.
    pub(super) dropped: RefCell<Vec<Transfer<'a>>>,
}

impl RequestScope<'_> {
    /// It must be dropped, and never be lent past that.
    pub(super) fn new() -> Self {
        Self { requests: Cell::new(0), dropped: RefCell::default() }
    }

    pub(super) fn give_up(&self, cause: &dyn fmt::Display) {
        let (mut transfers, deadline) = (self.dropped.take(), Instant::now() + PATIENCE);
        transfers.iter_mut().for_each(Transfer::cancel_receive);
        transfers.iter_mut().for_each(|transfer| transfer.give_up(deadline, cause));
    }
}

// SAFETY: dropping the scope, which is before `'a` ends, ends the job if a request is left.
unsafe impl<'a> Scope<'a> for &RequestScope<'a> {
    fn register(&self) {
        self.requests.set(self.requests.get() + 1);
    }

    unsafe fn unregister(&self) {
        self.requests.set(self.requests.get() - 1);
    }
}

impl Drop for RequestScope<'_> {
    fn drop(&mut self) {
        if self.requests.get() > 0 {
            abort(
                "a request was dropped without being completed, or forgotten; wait for it in its scope",
            );
        }
        self.give_up(&"a request scope has panicked");
    }
}

thread_local! {
    /// `Some` inside `run`. It has no destructor, which would wait in the `exit` of an abort.
    static LEFT_TO_RUN: ManuallyDrop<RefCell<Option<VecDeque<Transfer<'static>>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Acts as a [`scope`](crate::scope) for this thread's requests that hold their value and have no other. If `body`
/// fails they are left as they are, and the job must end.
pub(crate) fn outermost_scope<T, E>(body: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    LEFT_TO_RUN.with(|left| left.replace(Some(VecDeque::new())));
    body().inspect(|_| drop(LEFT_TO_RUN.with(|left| left.take())))
}

/// Waits for `transfer`, unless [`outermost_scope`] will. Transfers are dropped outside the borrow,
/// since their values may hold requests too.
fn leave_to_run(transfer: Transfer<'static>) {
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
