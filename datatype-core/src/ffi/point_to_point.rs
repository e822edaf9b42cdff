//! Sends, probes and receives.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::{mem, ptr};

use mpi::ffi::{self, MPI_Comm, MPI_Message};
use mpi::point_to_point::{Destination, Source, Status};
use mpi::raw::AsRaw;
use mpi::{Rank, Tag};

use super::environment::{abort, call};
use super::handle::CommId;
use super::permit::Permit;
use super::region::{Readable, Region, Writable};
use super::request::{Request, blank_status, bytes_in};
use crate::error::{ArgumentKind, Result};
use crate::memory::{Scratch, Written};

/// Every MPI allows tags up to this.
const LEAST_TAG_BOUND: Tag = 32767;

/// The other end of a transfer: a rank of a live communicator, and a tag that MPI accepts.
#[derive(Clone, Copy)]
pub(crate) struct Peer<'c> {
    pub(crate) permit: Permit,
    pub(super) comm: MPI_Comm,
    pub(crate) rank: Rank,
    pub(crate) tag: Tag,
    pub(super) _comm: PhantomData<&'c ()>,
}

/// A communicator, a rank and a tag. The last two may stand for any.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim(CommId, Rank, Tag);

impl<'c> Peer<'c> {
    /// `T` is the type to name if MPI cannot be used.
    #[inline]
    pub(crate) fn destination<T: ?Sized>(
        destination: &'c (impl Destination + ?Sized),
        tag: Tag,
    ) -> Result<Self> {
        let permit = Permit::new::<T>()?;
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
    pub(crate) fn send(self, &Region { start, count, datatype, .. }: &Readable<'_>) -> Result<()> {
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
        let (Self { comm, rank, tag, .. }, &Region { start, count, datatype, .. }) = (self, region);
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
        let (Self { comm, rank, tag, .. }, &Region { start, count, datatype, .. }) = (self, region);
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

    /// Takes the next message out of the reach of other receives, and hands it to `then`. It waits
    /// for one if `BLOCK`.
    ///
    /// The status stays where MPI wrote it until the end. Moving it while it is fresh stalls the
    /// processor for a tenth of a small message's time.
    #[inline(always)]
    pub(crate) fn probe<const BLOCK: bool, V>(
        self,
        then: impl FnOnce(Matched) -> Result<V>,
    ) -> Result<Option<(V, Status)>> {
        let Self { permit, comm, rank, tag, .. } = self;
        let (mut found, mut status) = (1, blank_status());
        // SAFETY: the calls write a message and its status if they find one.
        let message = unsafe {
            let mut message = ffi::RSMPI_MESSAGE_NULL;
            match BLOCK {
                true => call!(MPI_Mprobe(rank, tag, comm, &mut message, &mut status))?,
                false => {
                    call!(MPI_Improbe(rank, tag, comm, &mut found, &mut message, &mut status))?
                }
            }
            message
        };
        if found == 0 {
            return Ok(None);
        }
        let (source, tag, bytes) = (status.MPI_SOURCE, status.MPI_TAG, bytes_in(&status)?);
        let value = then(Matched { permit, message, source, tag, bytes })?;
        Ok(Some((value, Status::from_raw(status))))
    }

    /// A [`probe`](Self::probe) that blocks.
    #[inline(always)]
    pub(crate) fn wait<V>(self, then: impl FnOnce(Matched) -> Result<V>) -> Result<(V, Status)> {
        Ok(self.probe::<true, V>(then)?.expect("it has waited"))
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

/// A probed message. If it is dropped it is received and discarded, so no sender is left waiting.
pub(crate) struct Matched {
    pub(crate) permit: Permit,
    message: MPI_Message,
    pub(crate) source: Rank,
    pub(crate) tag: Tag,
    pub(crate) bytes: usize,
}

impl Matched {
    /// Whether the source was `MPI_PROC_NULL`.
    #[inline]
    pub(crate) fn is_from_nobody(&self) -> bool {
        self.source == nobody()
    }

    /// # Panics
    /// Unless the region has the size of the message.
    #[inline(always)]
    pub(crate) fn receive(&mut self, region: Writable<'_>) -> Result<Written> {
        assert_eq!(region.bytes, self.bytes);
        let Region { start, count, datatype, .. } = region;
        // SAFETY: the region borrows its memory, and the message fills it. The message is given up
        // first, so it is received once.
        unsafe {
            let mut message = mem::replace(&mut self.message, ffi::RSMPI_MESSAGE_NULL);
            call!(MPI_Mrecv(start, count, datatype, &mut message, ffi::RSMPI_STATUS_IGNORE))?;
            Ok(Written::new())
        }
    }

    #[cold]
    fn discard(&mut self) {
        let mut sink = Scratch::try_new(self.bytes).unwrap_or_else(|error| {
            abort(&format!(
                "a refused message from rank {} cannot be discarded: {error}",
                self.source
            ))
        });
        _ = Writable::bytes(self.permit, &mut sink).and_then(|sink| self.receive(sink));
    }
}

impl Drop for Matched {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a constant.
        if self.message != unsafe { ffi::RSMPI_MESSAGE_NULL } && !self.is_from_nobody() {
            self.discard();
        }
    }
}
