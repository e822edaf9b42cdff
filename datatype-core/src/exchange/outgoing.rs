//! What one rank sends to one neighbour.

use super::buffer::{Buffer, CACHE_LINE};
use super::channel::Channel;
use super::ring::Agreement;
use super::step::{Excuse, PlanStep};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sending {
    /// All has been handed over, though MPI may still be sending it.
    Done,
    /// The neighbour has yet to announce this step.
    Undecided(u64),
    /// This chunk is the next for the ring.
    Chunk(usize),
}

pub(super) struct OutgoingLink {
    pub(super) channel: Channel<false>,
    /// For one chunk on its way past the cache.
    staging: Buffer,
    pub(super) state: Sending,
    /// The neighbour is known to have dropped its plan.
    pub(super) is_deserted: bool,
}

impl OutgoingLink {
    pub(super) fn new(channel: Channel<false>) -> Result<Self> {
        let staging = Buffer::new(channel.chunks.chunk_bytes.next_multiple_of(CACHE_LINE))?;
        Ok(Self { channel, staging, state: Sending::Done, is_deserted: false })
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, step: &mut PlanStep<'_>, number: u64) {
        match &self.channel.ring {
            _ if self.is_deserted => return step.excuse(self.channel.rank, Excuse::Dropped),
            Some(ring) if ring.is_buffering() => return self.state = Sending::Chunk(0),
            // The neighbour may have started this step before its drop, so only the next one fails.
            Some(ring) if step.is_deferred && ring.is_closed() => return self.is_deserted = true,
            Some(ring) => {
                ring.announce(number, step.is_deferred);
                if !step.is_deferred {
                    return self.state = Sending::Undecided(number);
                }
            }
            None => {}
        }
        self.send_message(step);
    }

    #[inline(always)]
    fn send_message(&mut self, step: &mut PlanStep<'_>) {
        if self.channel.line().may_send(step) {
            self.channel.line().send(step);
        } else {
            self.desert(step);
        }
    }

    /// Hands over one more chunk if it can, and tells whether it got any further.
    #[inline]
    pub(super) fn advance(&mut self, step: &mut PlanStep<'_>) -> bool {
        let Channel { ring: Some(ring), chunks, .. } = &mut self.channel else { return false };
        self.state = match self.state {
            Sending::Done => return false,
            Sending::Chunk(nth) => {
                let (chunk, is_last) = (chunks.get(nth), nth + 1 == chunks.count());
                let has_room = ring.send(is_last, |wire, bypasses| match step.source {
                    Some(source) if bypasses => {
                        let buffers = [wire, self.staging.bytes()];
                        step.note(source.pack_past_cache(step.comm, chunk, buffers)).is_some()
                    }
                    _ => step.pack(chunk, wire).is_some(),
                });
                match has_room {
                    true if is_last => Sending::Done,
                    true => Sending::Chunk(nth + 1),
                    false if !ring.is_closed() || ring.has_room() => return false,
                    false => self.desert(step),
                }
            }
            Sending::Undecided(number) => match ring.agreement(number) {
                Agreement::NotYet => return false,
                Agreement::Ring => Sending::Chunk(0),
                Agreement::Closed => self.desert(step),
                Agreement::Message => {
                    self.send_message(step);
                    Sending::Done
                }
            },
        };
        true
    }

    #[cold]
    fn desert(&mut self, step: &mut PlanStep<'_>) -> Sending {
        step.excuse(self.channel.rank, Excuse::Dropped);
        self.is_deserted = true;
        Sending::Done
    }

    /// Tells the neighbour that the plan is dropped, and then whether MPI has sent everything.
    pub(super) fn close(&mut self, step: &mut PlanStep<'_>) -> bool {
        self.channel.line.as_mut().is_none_or(|line| line.close(step))
    }
}
