//! Sends, posted receives, and the peers that they name.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::ffi::{self, MPI_Comm};
use mpi::point_to_point::{Destination, Source};
use mpi::raw::AsRaw;
use mpi::{Rank, Tag};

use super::notices::send_pending_notices;
use super::region::{Readable, Writable};
use super::request::{Request, blank_status};
use crate::base::error::{ArgumentKind, Result};
use crate::base::watch::{Awaited, awaiting, count_sent};
use crate::runtime::ffi::CommId;
use crate::runtime::ffi::MpiLock;
use crate::runtime::ffi::Permit;
use crate::runtime::ffi::Quirk;
use crate::runtime::ffi::call;

/// Every MPI allows tags up to this.
const LEAST_TAG_BOUND: Tag = 32767;

/// The other end of a transfer: a rank of a live communicator, and a tag that MPI accepts.
#[derive(Clone, Copy)]
pub(crate) struct Peer<'c> {
    permit: Permit,
    comm: MPI_Comm,
    rank: Rank,
    tag: Tag,
    _comm: PhantomData<&'c ()>,
}

/// A communicator, a rank and a tag. The last two may stand for any.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim(CommId, Rank, Tag);

impl<'c> Peer<'c> {
    /// # Safety
    /// The communicator is live for `'c`.
    #[inline]
    pub(super) unsafe fn new(permit: Permit, comm: MPI_Comm, rank: Rank, tag: Tag) -> Self {
        Self { permit, comm, rank, tag, _comm: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn permit(&self) -> Permit {
        self.permit
    }

    #[inline(always)]
    pub(super) fn comm(&self) -> MPI_Comm {
        self.comm
    }

    #[inline(always)]
    pub(crate) fn rank(&self) -> Rank {
        self.rank
    }

    #[inline(always)]
    pub(crate) fn tag(&self) -> Tag {
        self.tag
    }

    /// `T` is the type to name if MPI cannot be used.
    #[inline]
    pub(crate) fn destination<T: ?Sized>(
        destination: &'c (impl Destination + ?Sized),
        tag: Tag,
    ) -> Result<Self> {
        let permit = Permit::new::<T>()?;
        send_pending_notices(permit);
        let (comm, rank) = (destination.as_communicator().as_raw(), destination.destination_rank());
        Ok(Self { permit, comm, rank, tag: checked_tag(permit, tag)?, _comm: PhantomData })
    }

    /// No tag matches any tag. `T` is the type to name if MPI cannot be used.
    #[inline]
    pub(crate) fn source<T: ?Sized>(
        source: &'c (impl Source + ?Sized),
        tag: Option<Tag>,
    ) -> Result<Self> {
        let permit = Permit::new::<T>()?;
        send_pending_notices(permit);
        // SAFETY: a constant.
        let any = unsafe { ffi::RSMPI_ANY_TAG };
        let tag = tag.filter(|&tag| tag != any).map_or(Ok(any), |tag| checked_tag(permit, tag))?;
        let (comm, rank) = (source.as_communicator().as_raw(), source_rank(source));
        Ok(Self { permit, comm, rank, tag, _comm: PhantomData })
    }

    /// Whether this is `MPI_PROC_NULL`.
    #[inline]
    pub(crate) fn is_nobody(self) -> bool {
        self.rank == nobody()
    }

    #[inline]
    pub(crate) fn send(self, region: &Readable<'_>) -> Result<()> {
        let (start, count, datatype) = (region.start(), region.count(), region.datatype());
        awaiting(|| Awaited::Receiver(self.rank));
        count_sent(region.wire_bytes());
        // SAFETY: the region borrows its memory.
        unsafe { call!(MPI_Send(start, count, datatype, self.rank, self.tag, self.comm)) }
    }

    /// A `synchronous` send completes only once the receiver has taken it.
    ///
    /// # Safety
    /// The region's memory stays borrowed until the request completes.
    pub(crate) unsafe fn start_send(
        self,
        region: &Readable<'_>,
        synchronous: bool,
    ) -> Result<Request> {
        let Self { comm, rank, tag, .. } = self;
        let (start, count, datatype) = (region.start(), region.count(), region.datatype());
        // SAFETY: the caller's promise. MPI keeps a datatype for as long as it needs it.
        unsafe {
            Request::start(|new| match synchronous {
                true => call!(MPI_Issend(start, count, datatype, rank, tag, comm, new)),
                false => call!(MPI_Isend(start, count, datatype, rank, tag, comm, new)),
            })
        }
    }

    /// # Safety
    /// As [`start_send`](Self::start_send). Where `Quirk::OverrunsPostedReceives` applies, the
    /// region has a gap, or no longer message can come.
    pub(crate) unsafe fn start_receive(self, region: &Writable<'_>) -> Result<Request> {
        let _turn = Quirk::MishandlesMatchedReceives.applies().then(ReceiveTurn::take);
        // SAFETY: the caller's promise.
        unsafe { self.post_receive(region) }
    }

    /// # Safety
    /// As [`start_receive`](Self::start_receive), which also waits for its turn.
    pub(super) unsafe fn post_receive(self, region: &Writable<'_>) -> Result<Request> {
        let Self { comm, rank, tag, .. } = self;
        let (start, count, datatype) = (region.start(), region.count(), region.datatype());
        // SAFETY: the caller's promise.
        unsafe {
            Request::start(|new| call!(MPI_Irecv(start, count, datatype, rank, tag, comm, new)))
        }
    }

    /// The messages that a receive from this peer takes.
    pub(crate) fn claim(self) -> Claim {
        Claim(CommId::of(self.comm), self.rank, self.tag)
    }

    /// Every claim that takes a message of this rank and tag.
    pub(crate) fn claims(self) -> [Claim; 4] {
        let Claim(comm, rank, tag) = self.claim();
        // SAFETY: constants.
        let (any_rank, any_tag) = unsafe { (ffi::RSMPI_ANY_SOURCE, ffi::RSMPI_ANY_TAG) };
        [(rank, tag), (rank, any_tag), (any_rank, tag), (any_rank, any_tag)]
            .map(|(rank, tag)| Claim(comm, rank, tag))
    }

    /// The rank and tag of the next message, if one has come. It is not taken.
    pub(crate) fn peek(self) -> Result<Option<Self>> {
        let (mut found, mut status) = (0, blank_status());
        // SAFETY: the call writes the status if it finds a message.
        unsafe { call!(MPI_Iprobe(self.rank, self.tag, self.comm, &mut found, &mut status)) }?;
        Ok((found != 0).then_some(Self { rank: status.MPI_SOURCE, tag: status.MPI_TAG, ..self }))
    }
}

/// The sole right, among this crate's calls, to begin a receive. Where a probe cannot claim its
/// message, this keeps another thread from taking the message in between.
pub(super) struct ReceiveTurn {
    _guard: MutexGuard<'static, ()>,
    _lock: MpiLock,
}

impl ReceiveTurn {
    pub(super) fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        // It comes before any other lock.
        let lock = MpiLock::take();
        Self { _guard: TURN.lock().unwrap_or_else(PoisonError::into_inner), _lock: lock }
    }
}

thread_local!(static IS_OUR_RECEIVE: Cell<bool> = const { Cell::new(false) });

/// Whether it is one of our receives that asks a source for its rank. They allow for [`nobody`].
pub(crate) fn is_our_receive() -> bool {
    IS_OUR_RECEIVE.get()
}

#[inline]
fn source_rank(source: &(impl Source + ?Sized)) -> Rank {
    IS_OUR_RECEIVE.set(true);
    let rank = source.source_rank();
    IS_OUR_RECEIVE.set(false);
    rank
}

/// What a receive waits for. Its rank and tag may stand for any.
pub(crate) fn awaited_message(rank: Rank, tag: Tag) -> Awaited {
    // SAFETY: constants.
    let (any_rank, any_tag) = unsafe { (ffi::RSMPI_ANY_SOURCE, ffi::RSMPI_ANY_TAG) };
    Awaited::Message {
        source: (rank != any_rank).then_some(rank),
        tag: (tag != any_tag).then_some(tag),
    }
}

/// `MPI_PROC_NULL`.
#[inline]
pub(crate) fn nobody() -> Rank {
    // SAFETY: a constant.
    unsafe { ffi::RSMPI_PROC_NULL }
}

#[inline]
fn checked_tag(permit: Permit, tag: Tag) -> Result<Tag> {
    if (0..=LEAST_TAG_BOUND).contains(&tag) { Ok(tag) } else { checked_large_tag(permit, tag) }
}

/// The largest tag.
pub(crate) fn tag_bound(_: Permit) -> Result<Tag> {
    let (mut bound, mut found, key) = (ptr::null::<c_int>(), 0, ffi::MPI_TAG_UB as c_int);
    // SAFETY: this predefined attribute is a pointer to an `int`.
    unsafe {
        call!(MPI_Comm_get_attr(ffi::RSMPI_COMM_WORLD, key, (&raw mut bound).cast(), &mut found))?;
        Ok(if found == 0 { LEAST_TAG_BOUND } else { *bound })
    }
}

fn checked_large_tag(permit: Permit, tag: Tag) -> Result<Tag> {
    let bound = tag_bound(permit)?;
    if (0..=bound).contains(&tag) {
        Ok(tag)
    } else {
        Err(ArgumentKind::Tag.error(format!("the tag {tag} is invalid; use one from 0 to {bound}")))
    }
}
