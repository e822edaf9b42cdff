//! What keeps a transfer's memory in place until it is complete: a scope, or holding the value.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Instant;
use std::{fmt, mem, ptr};

use mpi::point_to_point::Status;
use mpi::request::{Scope, StaticScope};

use super::incoming::Incoming;
use super::outgoing::{Outgoing, Payload};
use super::request::{PATIENCE, Side, Transfer, leave_to_run};
use super::views::ViewsMut;
use crate::base::error::Result;
use crate::base::watch::count_sent;
use crate::engine::ffi::{Peer, Request, Writable};
use crate::runtime::ffi::{Permit, abort};
use crate::types::codec::Outlined;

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
        // SAFETY: the payload is borrowed for `'a`, which the scope holds to until the transfer is
        // complete, and the transfer keeps `outgoing`.
        let request = unsafe { start_sending(peer, &outgoing, synchronous) }?;
        // SAFETY: the request has just been started on its region.
        Ok(unsafe { Self::new(scope, peer, request, Side::Sending(outgoing)) })
    }

    pub(crate) fn receive(scope: S, peer: Peer<'_>, views: ViewsMut<'a>) -> Result<Self> {
        let mut incoming = Incoming::posted(views)?;
        // SAFETY: as in `send`. `Incoming::posted` has given the region the gap that stops a message
        // which is too long.
        let request = unsafe { peer.start_receive(&incoming.region(peer.permit(), 1)?) }?;
        let side = if peer.is_nobody() { Side::Idle(incoming) } else { Side::Receiving(incoming) };
        // SAFETY: the request has just been started on its region.
        Ok(unsafe { Self::new(scope, peer, request, side) })
    }

    /// # Safety
    /// As [`Transfer::new`].
    #[inline]
    unsafe fn new(scope: S, peer: Peer<'_>, request: Request, side: Side<'a>) -> Self {
        // SAFETY: the caller's promise.
        let transfer = Some(unsafe { Transfer::new(peer, request, side) });
        scope.register();
        Self { transfer, scope, _borrow: PhantomData }
    }

    #[inline]
    fn transfer(&mut self) -> &mut Transfer<'a> {
        self.transfer.as_mut().expect("it has not been dropped")
    }

    #[inline]
    pub(crate) fn wait(&mut self) -> Result<Status> {
        Ok(self.transfer().wait()?.expect("nothing has cancelled it"))
    }

    pub(crate) fn test(&mut self) -> Result<Option<Status>> {
        self.transfer().test()
    }

    /// Withdraws a receive whose message has not come, and tells whether this was one. If so, it has
    /// no status to [`wait`](Self::wait) for.
    pub(crate) fn withdraw(&mut self) -> bool {
        self.transfer().withdraw()
    }

    /// Withdraws it if it can, and otherwise waits for its status.
    pub(crate) fn cancel(&mut self) -> Result<Option<Status>> {
        self.withdraw();
        self.transfer().wait()
    }
}

/// An unfinished transfer goes on if something can finish it later: `run` if it holds its value, or
/// this crate's scope. Any other is waited for here.
impl<'a, S: Scope<'a>> Drop for Pending<'a, S> {
    #[inline]
    fn drop(&mut self) {
        let unfinished = self.transfer.as_ref().is_some_and(Transfer::is_under_way);
        let is_static = typeid::of::<S>() == typeid::of::<StaticScope>();
        if let Some(owning) =
            self.transfer.take_if(|transfer| unfinished && is_static && transfer.holds_its_value())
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
        match self.transfer.as_ref().map(Transfer::side) {
            Some(Side::Sending(outgoing)) => outgoing.payload.fmt(f),
            Some(Side::Receiving(incoming) | Side::Idle(incoming)) => {
                incoming.views().name().fmt(f)
            }
            None => Ok(()),
        }
    }
}

/// # Safety
/// `outgoing` is kept, and its payload stays borrowed, until the request completes.
#[inline(always)]
unsafe fn start_sending(
    peer: Peer<'_>,
    outgoing: &Outgoing<'_>,
    synchronous: bool,
) -> Result<Request> {
    let region = outgoing.region(peer.permit(), 1)?;
    count_sent(region.wire_bytes());
    // SAFETY: the region is the payload, or is on the heap of `outgoing`.
    unsafe { peer.start_send(&region, synchronous) }
}

/// Sends while `receive` runs, so that ranks in a ring do not wait for each other.
#[inline]
pub(crate) fn while_sending<V>(
    peer: Peer<'_>,
    payload: Payload<'_>,
    receive: impl FnOnce() -> Result<V>,
) -> Result<V> {
    let outgoing = Outgoing::new(peer, payload)?;
    // SAFETY: as in `Pending::send`. The transfer is dropped here, which waits.
    let request = unsafe { start_sending(peer, &outgoing, false) }?;
    // SAFETY: the request has just been started on its region.
    let mut sending = unsafe { Transfer::new(peer, request, Side::Sending(outgoing)) };
    let received = receive();
    sending.wait()?;
    received
}

/// A pending transfer that holds the `V` which it uses.
pub(crate) struct Holding<'a, V, S: Scope<'a>> {
    pub(crate) pending: Pending<'a, S>,
    /// Shared with the transfer, which keeps it alive if the request is dropped unfinished. Moving a
    /// `Box` would claim sole access to memory that the transfer borrows; moving an `Rc` does not.
    value: Rc<UnsafeCell<V>>,
}

impl<'a, V: 'a, S: Scope<'a>> Holding<'a, V, S> {
    pub(crate) fn send(
        scope: S,
        peer: Peer<'_>,
        value: V,
        lend: fn(&V) -> Result<Payload<'_>>,
        synchronous: bool,
    ) -> Result<Self> {
        let value = Rc::new(UnsafeCell::new(value));
        // SAFETY: `lend` works for any lifetime, so only the payload keeps the reference. The value
        // outlives the transfer, and is not touched before that is gone.
        let payload = lend(unsafe { &*value.get() })?;
        Ok(Self::new(Pending::send(scope, peer, payload, synchronous)?, value))
    }

    pub(crate) fn receive(
        scope: S,
        peer: Peer<'_>,
        value: V,
        lend: fn(&mut V) -> Result<ViewsMut<'_>>,
    ) -> Result<Self> {
        let value = Rc::new(UnsafeCell::new(value));
        // SAFETY: as in `send`.
        let views = lend(unsafe { &mut *value.get() })?;
        Ok(Self::new(Pending::receive(scope, peer, views)?, value))
    }

    fn new(mut pending: Pending<'a, S>, value: Rc<UnsafeCell<V>>) -> Self {
        pending.transfer().hold(Rc::<UnsafeCell<V>>::clone(&value));
        Self { pending, value }
    }

    pub(crate) fn into_value(mut self) -> V {
        self.pending.transfer = None;
        Rc::into_inner(self.value).expect("the transfer is gone").into_inner()
    }
}

/// A parcel whose outline has come, and the receives of its blocks.
pub(super) struct Arriving {
    /// First, so that dropping waits before it frees the blocks.
    requests: Vec<Request>,
    message: Outlined,
}

impl Arriving {
    /// Like a collective, this trusts `peer` to send what its outline has announced.
    pub(super) fn start(peer: Peer<'_>, message: Outlined) -> Result<Self> {
        let mut arriving = Self { requests: Vec::new(), message };
        for block in arriving.message.blocks_mut() {
            // SAFETY: the block is on the heap, and is neither shown nor freed before the request
            // is complete. The sender sends exactly the block's length.
            arriving
                .requests
                .push(unsafe { peer.start_receive(&Writable::bytes(peer.permit(), block)?) }?);
        }
        Ok(arriving)
    }

    pub(super) fn wait(mut self, permit: Permit) -> Result<Outlined> {
        self.requests.iter_mut().try_for_each(|block| block.complete(permit, true).map(drop))?;
        Ok(self.message)
    }
}

/// What [`scope`](crate::scope) lends to its closure. Pass it to any call that starts a request.
pub struct RequestScope<'a> {
    requests: Cell<usize>,
    /// Dropped before they were complete. Only the closure's result tells whether to wait for them.
    pub(super) dropped: RefCell<Vec<Transfer<'a>>>,
}

impl RequestScope<'_> {
    /// # Safety
    /// It is dropped before `'a` ends, since its destructor finds forgotten requests.
    pub(super) unsafe fn new() -> Self {
        Self { requests: Cell::new(0), dropped: RefCell::default() }
    }

    /// After a failure: cancels the receives, and ends the job if the rest do not finish in time.
    pub(super) fn give_up(&self, cause: &dyn fmt::Display) {
        let mut transfers = self.dropped.take();
        let deadline = Instant::now() + PATIENCE;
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
