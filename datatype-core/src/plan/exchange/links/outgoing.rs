//! What one rank sends to one neighbour.

use super::channel::Channel;
use crate::base::error::Result;
use crate::base::memory::{Allocation, CACHE_LINE};
use crate::plan::exchange::direction::SENDER;
use crate::plan::exchange::step::{Notice, Step};
use crate::plan::exchange::transport::Carrier;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sending {
    /// All has been handed over, though MPI may still be sending it.
    Done,
    /// The neighbour has yet to announce this step.
    Undecided(u64),
    /// This chunk is the next for the ring.
    Chunk(usize),
}

pub(crate) struct OutgoingLink {
    pub(crate) channel: Channel<SENDER>,
    /// For one chunk on its way past the cache.
    staging: Allocation,
    pub(super) state: Sending,
    /// The neighbour is known to have dropped its plan.
    pub(crate) is_deserted: bool,
}

impl OutgoingLink {
    pub(crate) fn new(channel: Channel<SENDER>) -> Result<Self> {
        let staging =
            Allocation::at_cache_line(channel.chunks.chunk_bytes().next_multiple_of(CACHE_LINE))?;
        Ok(Self { channel, staging, state: Sending::Done, is_deserted: false })
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, step: &mut Step<'_>, number: u64) {
        match &self.channel.ring {
            _ if self.is_deserted => step.peer_failed(self.channel.rank, Notice::Dropped),
            Some(ring) if ring.is_buffering() => self.state = Sending::Chunk(0),
            // The neighbour may have started this step before its drop, so only the next one fails.
            Some(ring) if step.is_deferred && ring.is_closed() => self.is_deserted = true,
            Some(ring) => {
                ring.announce(number, step.is_deferred);
                if step.is_deferred {
                    self.send_message(step);
                } else {
                    self.state = Sending::Undecided(number);
                }
            }
            None => self.send_message(step),
        }
    }

    #[inline(always)]
    fn send_message(&mut self, step: &mut Step<'_>) {
        if self.channel.messages().may_send(step) {
            self.channel.messages().send(step);
        } else {
            self.desert(step);
        }
    }

    /// Hands over one more chunk if it can, and tells whether it got any further.
    #[inline]
    pub(super) fn advance(&mut self, step: &mut Step<'_>) -> bool {
        let Channel { ring: Some(ring), chunks, .. } = &mut self.channel else { return false };
        self.state = match self.state {
            Sending::Done => return false,
            Sending::Chunk(nth) => {
                let chunk = chunks.get(nth);
                let is_last = nth + 1 == chunks.count();
                let has_room = ring.send(is_last, |wire, bypasses| match step.source {
                    Some(source) if bypasses => {
                        let staging = self.staging.bytes_mut();
                        step.note(source.pack_past_cache(step.comm, chunk, wire, staging)).is_some()
                    }
                    _ => step.pack(chunk, wire).is_some(),
                });
                match has_room {
                    true if is_last => Sending::Done,
                    true => Sending::Chunk(nth + 1),
                    // The second look finds a slot that was given back just before the drop.
                    false if !ring.is_closed() || ring.has_room() => return false,
                    false => self.desert(step),
                }
            }
            Sending::Undecided(number) => match ring.carrier(number) {
                Carrier::Unknown => return false,
                Carrier::Ring => Sending::Chunk(0),
                Carrier::Closed => self.desert(step),
                Carrier::Message => {
                    self.send_message(step);
                    Sending::Done
                }
            },
        };
        true
    }

    #[cold]
    fn desert(&mut self, step: &mut Step<'_>) -> Sending {
        step.peer_failed(self.channel.rank, Notice::Dropped);
        self.is_deserted = true;
        Sending::Done
    }

    /// Tells the neighbour that the plan is dropped, and then whether MPI has sent everything.
    pub(crate) fn close(&mut self, step: &mut Step<'_>) -> bool {
        self.channel.messages.as_mut().is_none_or(|messages| messages.close(step))
    }
}
