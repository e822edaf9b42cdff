//! Point-to-point transfers.

use std::ffi::c_int;
use std::{mem, ptr};

use mpi::ffi::{self, MPI_Comm, MPI_Message, MPI_Status};
use mpi::point_to_point::{Destination, Source, Status};
use mpi::raw::AsRaw;
use mpi::{Rank, Tag};

use super::datatype::predefined;
use super::outcome::{call, output};
use super::region::Region;
use super::request::Request;
use super::session::Session;
use crate::error::{ArgumentKind, Result};
use crate::layout::Scalar;
use crate::memory::{Byte, Scratch};

/// Every MPI allows tags up to this.
const LEAST_TAG_BOUND: Tag = 32767;

/// The other end of a transfer: a rank of a live communicator, and a tag that MPI accepts.
#[derive(Clone, Copy)]
pub(crate) struct Peer<'c> {
    pub(crate) session: Session,
    pub(super) comm: MPI_Comm,
    pub(super) rank: Rank,
    pub(super) tag: Tag,
    pub(super) _comm: std::marker::PhantomData<&'c ()>,
}

impl<'c> Peer<'c> {
    /// `T` is the type to name if MPI cannot be used.
    #[inline]
    pub(crate) fn destination<T: ?Sized>(
        destination: &'c (impl Destination + ?Sized),
        tag: Tag,
    ) -> Result<Self> {
        let session = Session::enter::<T>()?;
        let (comm, rank) = (destination.as_communicator().as_raw(), destination.destination_rank());
        Ok(Self { session, comm, rank, tag: checked_tag(session, tag)?, _comm: Default::default() })
    }

    /// No tag matches any tag. `T` is the type to name if MPI cannot be used.
    #[inline]
    pub(crate) fn source<T: ?Sized>(
        source: &'c (impl Source + ?Sized),
        tag: Option<Tag>,
    ) -> Result<Self> {
        let session = Session::enter::<T>()?;
        // SAFETY: a constant.
        let any = unsafe { ffi::RSMPI_ANY_TAG };
        let tag = tag.filter(|&tag| tag != any).map_or(Ok(any), |tag| checked_tag(session, tag))?;
        let (comm, rank) = (source.as_communicator().as_raw(), source.source_rank());
        Ok(Self { session, comm, rank, tag, _comm: Default::default() })
    }

    /// # Safety
    /// The region is readable.
    #[inline]
    pub(crate) unsafe fn send(self, data: &Region<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(MPI_Send(data.start, data.count, data.datatype, self.rank, self.tag, self.comm))
        }
    }

    /// # Safety
    /// The region stays readable and unchanged until the request completes.
    pub(crate) unsafe fn start_send(self, data: &Region<'_>) -> Result<Request> {
        let Self { session, comm, rank, tag, .. } = self;
        // SAFETY: the caller's promise.
        unsafe {
            Request::start(session, |new| {
                call!(MPI_Isend(data.start, data.count, data.datatype, rank, tag, comm, new))
            })
        }
    }

    /// A send that completes only once the receiver has taken it.
    ///
    /// # Safety
    /// As [`start_send`](Self::start_send).
    pub(crate) unsafe fn start_synchronous_send(self, data: &Region<'_>) -> Result<Request> {
        let Self { session, comm, rank, tag, .. } = self;
        // SAFETY: the caller's promise.
        unsafe {
            Request::start(session, |new| {
                call!(MPI_Issend(data.start, data.count, data.datatype, rank, tag, comm, new))
            })
        }
    }

    /// Waits for a message, and takes it out of the reach of other receives.
    #[inline]
    pub(crate) fn probe(self) -> Result<Incoming> {
        // SAFETY: the call writes a message and its status.
        unsafe {
            let mut message = ffi::RSMPI_MESSAGE_NULL;
            let status = output(|status| {
                call!(MPI_Mprobe(self.rank, self.tag, self.comm, &mut message, status))
            })?;
            Incoming::new(self.session, message, status)
        }
    }

    /// Waits for a message, receives it at once if it fits in `buffer`, and calls `then`.
    ///
    /// The status stays where MPI wrote it until the end. Moving it while it is fresh stalls the
    /// processor for a tenth of a small message's time.
    #[inline(always)]
    pub(crate) fn receive_if_short<V>(
        self,
        buffer: &mut [Byte],
        then: impl FnOnce(Arrival<'_>) -> Result<V>,
    ) -> Result<(V, Status)> {
        // SAFETY: a status is plain integers, and the probe writes it and a message. The buffer
        // is ours, and the part that MPI is given is as long as the message.
        unsafe {
            let (mut message, mut status) = (ffi::RSMPI_MESSAGE_NULL, mem::zeroed());
            call!(MPI_Mprobe(self.rank, self.tag, self.comm, &mut message, &mut status))?;
            let (source, tag) = (status.MPI_SOURCE, status.MPI_TAG);
            let arrival = match buffer.get_mut(..probed_bytes(&status)?) {
                Some(bytes) if source != ffi::RSMPI_PROC_NULL => {
                    let Region { start, count, datatype, .. } =
                        &Region::bytes(self.session, &raw mut *bytes)?;
                    call!(MPI_Mrecv(
                        *start,
                        *count,
                        *datatype,
                        &mut message,
                        ffi::RSMPI_STATUS_IGNORE
                    ))?;
                    Arrival::Received { bytes, source, tag }
                }
                _ => Arrival::Matched(Incoming::new(self.session, message, status)?),
            };
            Ok((then(arrival)?, Status::from_raw(status)))
        }
    }

    /// As [`probe`](Self::probe), without waiting.
    #[inline]
    pub(crate) fn try_probe(self) -> Result<Option<Incoming>> {
        // SAFETY: the call writes a message and its status when it sets the flag.
        unsafe {
            let (mut found, mut message) = (0, ffi::RSMPI_MESSAGE_NULL);
            let status = output(|status| {
                call!(MPI_Improbe(self.rank, self.tag, self.comm, &mut found, &mut message, status))
            })?;
            (found != 0).then(|| Incoming::new(self.session, message, status)).transpose()
        }
    }
}

#[inline]
fn checked_tag(session: Session, tag: Tag) -> Result<Tag> {
    if (0..=LEAST_TAG_BOUND).contains(&tag) { Ok(tag) } else { checked_large_tag(session, tag) }
}

fn checked_large_tag(_: Session, tag: Tag) -> Result<Tag> {
    let (mut bound, mut found) = (ptr::null::<c_int>(), 0);
    // SAFETY: this predefined attribute is a pointer to an `int`.
    let bound = unsafe {
        call!(MPI_Comm_get_attr(
            ffi::RSMPI_COMM_WORLD,
            ffi::MPI_TAG_UB as c_int,
            (&raw mut bound).cast(),
            &mut found
        ))?;
        if found == 0 { LEAST_TAG_BOUND } else { *bound }
    };
    if (0..=bound).contains(&tag) {
        Ok(tag)
    } else {
        Err(ArgumentKind::Tag.error(format!("the tag {tag} is invalid; use one from 0 to {bound}")))
    }
}

/// The size of the message that a probe has found.
#[inline(always)]
fn probed_bytes(status: &MPI_Status) -> Result<usize> {
    let byte = predefined(Scalar::U8).as_raw();
    // SAFETY: each call writes a count. The first is quicker, and gives the negative
    // `MPI_UNDEFINED` past 2 GiB.
    unsafe {
        Ok(match output(|bytes| call!(MPI_Get_count(status, byte, bytes)))? {
            bytes @ 0.. => bytes as usize,
            _ => output(|bytes| call!(MPI_Get_elements_x(status, byte, bytes)))? as usize,
        })
    }
}

/// What [`Peer::receive_if_short`] has found.
pub(crate) enum Arrival<'b> {
    /// A whole message, written by MPI.
    Received {
        bytes: &'b [Byte],
        source: Rank,
        tag: Tag,
    },
    Matched(Incoming),
}

/// A matched message. If it is dropped it is received and discarded, so no sender is left waiting.
pub(crate) struct Incoming {
    session: Session,
    message: MPI_Message,
    pub(crate) status: Status,
    pub(crate) bytes: usize,
}

impl Incoming {
    #[inline]
    fn new(session: Session, message: MPI_Message, status: MPI_Status) -> Result<Self> {
        Ok(Self {
            session,
            message,
            bytes: probed_bytes(&status)?,
            status: Status::from_raw(status),
        })
    }

    /// Whether the source was `MPI_PROC_NULL`.
    #[inline]
    pub(crate) fn is_from_nobody(&self) -> bool {
        // SAFETY: a constant.
        self.status.source_rank() == unsafe { ffi::RSMPI_PROC_NULL }
    }

    /// # Safety
    /// The region is writable, and has room for the message.
    #[inline]
    pub(crate) unsafe fn receive(mut self, data: &Region<'_>) -> Result<Status> {
        // SAFETY: the caller's promise.
        unsafe { self.consume(data) }
    }

    /// # Safety
    /// As [`receive`](Self::receive).
    #[inline]
    unsafe fn consume(&mut self, data: &Region<'_>) -> Result<Status> {
        // SAFETY: the caller's promise. The message is given up first, so it is received once.
        unsafe {
            let mut message = mem::replace(&mut self.message, ffi::RSMPI_MESSAGE_NULL);
            call!(MPI_Mrecv(
                data.start,
                data.count,
                data.datatype,
                &mut message,
                ffi::RSMPI_STATUS_IGNORE
            ))?;
        }
        Ok(self.status)
    }

    #[cold]
    fn discard(&mut self) {
        let mut sink = Scratch::new(self.bytes);
        // SAFETY: the sink is ours, and as long as the message.
        _ = Region::bytes(self.session, &raw mut sink[..])
            .and_then(|sink| unsafe { self.consume(&sink) });
    }
}

impl Drop for Incoming {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a constant.
        if self.message != unsafe { ffi::RSMPI_MESSAGE_NULL } && !self.is_from_nobody() {
            self.discard();
        }
    }
}
