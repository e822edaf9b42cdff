//! Messages of any length, which the receiver learns by a probe. Both ends keep their buffers.

use mpi::Rank;

use crate::base::error::Result;
use crate::base::memory::{Byte, Scratch, assume_initialised};
use crate::engine::ffi::{Peer, Readable, Request};
use crate::plan::exchange::waiting::{is_sent, probe_or_wait};
use crate::runtime::ffi::Permit;

/// The first `len` bytes of `buffer`. It grows with room to spare, since lengths drift.
fn room(buffer: &mut Scratch, len: usize) -> &mut [Byte] {
    if buffer.len() < len {
        *buffer = Scratch::default();
        *buffer = Scratch::new(len + len / 4);
    }
    &mut buffer[..len]
}

/// Sends one message at a time. While it has a request, it does not touch its buffer.
#[derive(Default)]
pub(crate) struct Outbox {
    /// Declared before the memory that it uses.
    request: Option<Request>,
    receiver: Rank,
    buffer: Scratch,
}

// SAFETY: a request belongs to the process, and using it takes a `Permit`.
unsafe impl Send for Outbox {}

impl Outbox {
    /// Has `fill` write a message of at most `most_bytes` and give its length, and starts to send that.
    ///
    /// # Panics
    /// Unless the last one [is sent](Self::is_sent).
    pub(crate) fn send(
        &mut self,
        peer: Peer<'_>,
        most_bytes: usize,
        fill: impl FnOnce(&mut [Byte]) -> usize,
    ) -> Result<()> {
        assert!(self.request.is_none());
        let room = room(&mut self.buffer, most_bytes);
        let len = fill(room);
        let region = Readable::bytes(peer.permit(), &room[..len])?;
        // SAFETY: the bytes are on the heap, and are kept unchanged for as long as the request.
        self.request = Some(unsafe { peer.start_send(&region, false) }?);
        self.receiver = peer.rank();
        Ok(())
    }

    /// Whether MPI has done with the last message. It waits for that if `block`.
    pub(crate) fn is_sent(&mut self, permit: Permit, block: bool) -> Result<bool> {
        let Some(request) = &mut self.request else { return Ok(true) };
        let is_sent = is_sent(request, permit, self.receiver, block);
        if is_sent != Ok(false) {
            self.request = None;
        }
        is_sent
    }
}

/// Holds the latest message from any neighbour.
#[derive(Default)]
pub(crate) struct Inbox(Scratch);

impl Inbox {
    /// The next message from `peer`, if it has come. It waits for it if `block`.
    pub(crate) fn receive(&mut self, peer: Peer<'_>, block: bool) -> Result<Option<&[u8]>> {
        let taken = probe_or_wait(peer, block, |mut message| {
            message.receive_bytes(room(&mut self.0, message.bytes())).map(<[u8]>::len)
        })?;
        // SAFETY: the message has just filled these bytes.
        Ok(taken.map(|len| unsafe { assume_initialised(&self.0[..len]) }))
    }
}
