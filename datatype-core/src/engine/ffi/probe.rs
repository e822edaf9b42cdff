//! Receives that learn a message's size before they find memory for it.

use std::{mem, thread};

use mpi::ffi::{self, MPI_Message, MPI_Status};
use mpi::point_to_point::Status;
use mpi::{Rank, Tag};

use super::point_to_point::{Peer, ReceiveTurn, awaited_message, nobody};
use super::region::Writable;
use super::request::{Arrival, blank_status, bytes_in};
use crate::base::error::{ArgumentKind, Result};
use crate::base::memory::{Byte, Scratch, assume_initialised};
use crate::base::watch::awaiting;
use crate::runtime::ffi::Permit;
use crate::runtime::ffi::Quirk;
use crate::runtime::ffi::{abort, call};

/// What keeps a probed message from other receives.
enum Hold {
    /// A matched probe has taken it out of their reach.
    Claimed(MPI_Message),
    /// It is first in MPI's queue for its rank and tag, and our other receives wait their turn.
    Queued(ReceiveTurn),
    /// It has been received, or there was none.
    Nothing,
}

impl<'c> Peer<'c> {
    /// Takes the next message out of the reach of other receives, and hands it to `then`. It waits
    /// for one if `BLOCK`.
    ///
    /// The status stays where MPI wrote it until the end. Moving it while it is fresh stalls the
    /// processor for a tenth of a small message's time.
    #[inline(always)]
    pub(crate) fn probe<const BLOCK: bool, V>(
        self,
        then: impl FnOnce(Matched<'c>) -> Result<V>,
    ) -> Result<Option<(V, Status)>> {
        let mut status = blank_status();
        let hold = if Quirk::MishandlesMatchedReceives.applies() {
            self.find_queued(BLOCK, &mut status)?
        } else {
            self.claim_next::<BLOCK>(&mut status)?
        };
        if matches!(hold, Hold::Nothing) {
            return Ok(None);
        }
        let (source, tag, bytes) = (status.MPI_SOURCE, status.MPI_TAG, bytes_in(&status)?);
        let value = then(Matched { peer: self, hold, source, tag, bytes })?;
        Ok(Some((value, Status::from_raw(status))))
    }

    /// A [`probe`](Self::probe) that blocks.
    #[inline(always)]
    pub(crate) fn wait<V>(
        self,
        then: impl FnOnce(Matched<'c>) -> Result<V>,
    ) -> Result<(V, Status)> {
        awaiting(|| awaited_message(self.rank(), self.tag()));
        Ok(self.probe::<true, V>(then)?.expect("it has waited"))
    }

    #[inline(always)]
    fn claim_next<const BLOCK: bool>(self, status: &mut MPI_Status) -> Result<Hold> {
        let comm = self.comm();
        let (rank, tag) = (self.rank(), self.tag());
        let mut found = 1;
        // SAFETY: the calls write a message and its status if they find one.
        unsafe {
            let mut message = ffi::RSMPI_MESSAGE_NULL;
            match BLOCK {
                true => call!(MPI_Mprobe(rank, tag, comm, &mut message, status))?,
                false => call!(MPI_Improbe(rank, tag, comm, &mut found, &mut message, status))?,
            }
            Ok(if found == 0 { Hold::Nothing } else { Hold::Claimed(message) })
        }
    }

    /// It polls even to `block`, so that other threads get their turns meanwhile.
    #[inline(never)]
    fn find_queued(self, block: bool, status: &mut MPI_Status) -> Result<Hold> {
        loop {
            let turn = ReceiveTurn::take();
            let mut found = 0;
            // SAFETY: the call writes the status if it finds a message.
            unsafe { call!(MPI_Iprobe(self.rank(), self.tag(), self.comm(), &mut found, status)) }?;
            if found != 0 {
                return Ok(Hold::Queued(turn));
            }
            if !block {
                return Ok(Hold::Nothing);
            }
            drop(turn);
            thread::yield_now();
        }
    }
}

/// A probed message. If it is dropped it is received and discarded, so no sender is left waiting.
pub(crate) struct Matched<'c> {
    /// What was probed for. It keeps the communicator borrowed.
    peer: Peer<'c>,
    hold: Hold,
    source: Rank,
    tag: Tag,
    bytes: usize,
}

impl Matched<'_> {
    #[inline(always)]
    pub(crate) fn permit(&self) -> Permit {
        self.peer.permit()
    }

    #[inline(always)]
    pub(crate) fn source(&self) -> Rank {
        self.source
    }

    #[inline(always)]
    pub(crate) fn tag(&self) -> Tag {
        self.tag
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether the source was `MPI_PROC_NULL`.
    #[inline]
    pub(crate) fn is_from_nobody(&self) -> bool {
        self.source == nobody()
    }

    /// Fills all of `region`.
    ///
    /// # Panics
    /// Unless the region has the size of the message, and this is the first call.
    #[inline(always)]
    pub(crate) fn receive(&mut self, region: Writable<'_>) -> Result<()> {
        assert_eq!(region.wire_bytes(), self.bytes);
        let (start, count, datatype) = (region.start(), region.count(), region.datatype());
        match mem::replace(&mut self.hold, Hold::Nothing) {
            // SAFETY: the region borrows its memory, and the message fills it.
            Hold::Claimed(mut message) => unsafe {
                call!(MPI_Mrecv(start, count, datatype, &mut message, ffi::RSMPI_STATUS_IGNORE))
            },
            Hold::Queued(turn) => self.receive_queued(turn, &region),
            Hold::Nothing => panic!("a message is received once"),
        }
    }

    /// As [`receive`](Self::receive), and gives back the bytes.
    #[inline(always)]
    pub(crate) fn receive_bytes<'r>(&mut self, room: &'r mut [Byte]) -> Result<&'r [u8]> {
        self.receive(Writable::bytes(self.peer.permit(), room)?)?;
        // SAFETY: the message has filled the room.
        Ok(unsafe { assume_initialised(room) })
    }

    #[inline(never)]
    fn receive_queued(&self, turn: ReceiveTurn, region: &Writable<'_>) -> Result<()> {
        let Self { peer, source, tag, .. } = *self;
        let permit = peer.permit();
        // SAFETY: the peer borrows the communicator, and MPI has given the rank and the tag.
        let sender = unsafe { Peer::new(permit, peer.comm(), source, tag) };
        // SAFETY: the region is borrowed until the request is dropped, which waits. The transport
        // with this quirk cuts a longer message short.
        let mut request = unsafe { sender.post_receive(region) }?;
        drop(turn);
        match request.arrival(permit, true, region.wire_bytes())? {
            Some((_, Arrival::Whole)) => Ok(()),
            _ => Err(ArgumentKind::Tag.error(format!(
                "another thread took the message from rank {source} with tag {tag} by a call of the \
                 `mpi` crate, which this transport cannot prevent; give that call its own tag"
            ))),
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
        _ = self.receive_bytes(&mut sink);
    }
}

impl Drop for Matched<'_> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.hold, Hold::Nothing) && !self.is_from_nobody() {
            self.discard();
        }
    }
}
