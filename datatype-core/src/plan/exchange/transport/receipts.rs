//! Keeps the sender of a one-way link within reach of its receiver.
//!
//! MPI cannot take back a send, and a long one completes only once it is received. So a rank that
//! drops its plan posts a receive for every message that may still come, and must know how many
//! that is. If cells also go the other way it is one, since the neighbour's next step fails for want
//! of them. Otherwise the receiver sends an empty *receipt* for every few messages, and the sender
//! stays within two receipts of it. A last receipt of one byte tells of the drop.

use std::collections::VecDeque;

use mpi::{Rank, Tag};

use crate::base::error::Result;
use crate::base::memory::Byte;
use crate::engine::ffi::{Comm, Readable, Request};
use crate::plan::exchange::direction::{RECEIVER, SENDER};
use crate::plan::exchange::waiting::probe_or_wait;

/// How many receipts the sender has to begin with.
const ADVANCE: u64 = 2;

/// The most receipts that the sender may not have taken yet.
const MOST_UNDER_WAY: usize = ADVANCE as usize + 1;

/// How many messages a receipt stands for, on each of a rank's one-way `links`. Over TCP a receipt
/// can cost as much as a message of any size, so they are rare. That makes a drop post more
/// receives, whose buffers take pages only if the sender goes on. `reserve` grants some of the receives
/// that it is asked for.
pub(crate) fn receipt_period(
    links: usize,
    message_bytes: usize,
    reserve: impl FnOnce(u64) -> u64,
) -> u64 {
    const MESSAGES_OF_ALL_LINKS: usize = 64;
    const BYTES_OF_ALL_LINKS: usize = 64 << 20;
    let by_count = (MESSAGES_OF_ALL_LINKS / links).clamp(4, 32);
    let wanted = by_count.min(BYTES_OF_ALL_LINKS.div_ceil(links).div_ceil(message_bytes)) as u64;
    1 + reserve(ADVANCE * (wanted - 1)) / ADVANCE
}

/// At the end that receives the link's messages if `RECEIVES`, and so sends the receipts.
pub(super) struct Receipts<const RECEIVES: bool> {
    /// The receipts under way, oldest first. Declared before the memory that they use.
    requests: VecDeque<Request>,
    byte: Box<[Byte; 1]>,
    rank: Rank,
    tag: Tag,
    period: u64,
    /// How many more messages the receipts so far allow than this end has begun.
    allowed: u64,
    /// The last receipt has been sent, or received.
    has_ended: bool,
}

impl<const RECEIVES: bool> Receipts<RECEIVES> {
    /// Both ends give the same `tag` and `period`.
    pub(crate) fn new(rank: Rank, tag: Tag, period: u64) -> Self {
        Self {
            requests: VecDeque::with_capacity(MOST_UNDER_WAY + 1),
            byte: Box::new([Byte::new(0)]),
            rank,
            tag,
            period,
            allowed: ADVANCE * period,
            has_ended: false,
        }
    }
}

impl Receipts<SENDER> {
    /// Waits until one more message may be sent. `false` if the receiver has dropped its plan.
    #[inline]
    pub(super) fn admit_message(&mut self, comm: Comm<'_>) -> Result<bool> {
        if self.allowed == 0 && !self.has_ended {
            self.take(comm, true)?;
        }
        self.allowed = self.allowed.saturating_sub(1);
        Ok(!self.has_ended)
    }

    /// Takes the next receipt, and tells whether it had come. It waits for it if `block`. It probes,
    /// so that a dropped plan leaves no receive posted for it.
    fn take(&mut self, comm: Comm<'_>, block: bool) -> Result<bool> {
        let peer = comm.peer(Some(self.rank), self.tag);
        let taken = probe_or_wait(peer, block, |mut receipt| {
            receipt.receive_bytes(&mut self.byte[..receipt.bytes()]).map(<[u8]>::is_empty)
        })?;
        let Some(is_empty) = taken else { return Ok(false) };
        self.has_ended = !is_empty;
        self.allowed += self.period;
        Ok(true)
    }

    /// Takes the receipts that have come, and tells whether the last was among them.
    pub(crate) fn close(&mut self, comm: Comm<'_>) -> bool {
        while !self.has_ended {
            match self.take(comm, false) {
                Ok(true) => {}
                Ok(false) => return false,
                Err(_) => self.has_ended = true,
            }
        }
        true
    }
}

impl Receipts<RECEIVER> {
    /// Counts a receive that a step has posted.
    #[inline]
    pub(super) fn count_message(&mut self, comm: Comm<'_>) -> Result<()> {
        self.allowed -= 1;
        if !self.allowed.is_multiple_of(self.period) {
            return Ok(());
        }
        self.allowed += self.period;
        // The sender needed the oldest for a message that has arrived, so this does not wait.
        if self.requests.len() == MOST_UNDER_WAY
            && let Some(mut oldest) = self.requests.pop_front()
        {
            oldest.is_complete(comm.permit(), true)?;
        }
        self.send(comm)
    }

    /// How many messages may come beyond those that steps have posted receives for.
    pub(super) fn messages_to_come(&self) -> u64 {
        self.allowed
    }

    fn send(&mut self, comm: Comm<'_>) -> Result<()> {
        let region = Readable::bytes(comm.permit(), &self.byte[..usize::from(self.has_ended)])?;
        // SAFETY: the byte outlives the request, and nothing writes it at this end.
        let request = unsafe { comm.peer(Some(self.rank), self.tag).start_send(&region, false) }?;
        self.requests.push_back(request);
        Ok(())
    }

    /// Sends the last receipt, and tells whether MPI has done with them all.
    pub(crate) fn close(&mut self, comm: Comm<'_>) -> bool {
        if !self.has_ended {
            self.has_ended = true;
            _ = self.send(comm);
        }
        self.requests.retain_mut(|request| request.is_complete(comm.permit(), false) == Ok(false));
        self.requests.is_empty()
    }
}
