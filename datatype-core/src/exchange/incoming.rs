//! What one rank receives from one neighbour, or from itself.

use std::sync::Arc;

use mpi::Rank;

use super::buffer::Buffer;
use super::channel::Channel;
use super::chunks::{Chunk, Chunks};
use super::copying::Arrived;
use super::ring::Agreement;
use super::step::{Delivery, Excuse, PlanStep};
use crate::memory::Written;

#[derive(Clone, Copy)]
pub(super) enum Receiving {
    Done,
    /// The neighbour has yet to announce this step.
    Undecided(u64),
    /// This chunk is the next from the ring.
    Chunk(usize),
    /// MPI is filling the line's buffer, or else the array.
    Message,
    /// This chunk is the next from this rank's own cells.
    Own(usize),
    /// All of this rank's own cells have been copied to their buffer.
    OwnCopy(Written),
}

/// What a rank sends to itself.
pub(super) struct OwnCells {
    pub(super) chunks: Arc<Chunks>,
    pub(super) buffer: Buffer,
}

pub(super) struct IncomingLink {
    pub(super) channel: Channel<true>,
    pub(super) own: Option<OwnCells>,
    pub(super) state: Receiving,
    /// A step has found the ring closed.
    has_lost_ring: bool,
}

impl IncomingLink {
    pub(super) fn new(channel: Channel<true>, own: Option<OwnCells>) -> Self {
        Self { channel, own, state: Receiving::Done, has_lost_ring: false }
    }

    /// Whether a step has failed because the neighbour has dropped its plan.
    pub(super) fn is_deserted(&self) -> bool {
        self.has_lost_ring || self.channel.line.as_ref().is_some_and(|line| line.has_ended())
    }

    #[inline]
    pub(super) fn is_done(&self) -> bool {
        matches!(self.state, Receiving::Done)
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, step: &mut PlanStep<'_>, number: u64) {
        self.state = match (&self.channel.ring, &mut self.own) {
            (Some(ring), _) if ring.is_buffering() => Receiving::Chunk(0),
            (Some(ring), _) => {
                ring.announce(number, step.is_deferred);
                if step.is_deferred { self.post(step) } else { Receiving::Undecided(number) }
            }
            (None, None) => self.post(step),
            (None, Some(_)) if !step.is_deferred => Receiving::Own(0),
            (None, Some(OwnCells { chunks, buffer })) => {
                step.pack_all(chunks, buffer.bytes()).map_or(Receiving::Done, Receiving::OwnCopy)
            }
        };
    }

    #[inline(always)]
    fn post(&mut self, step: &mut PlanStep<'_>) -> Receiving {
        self.channel.line().post(step);
        Receiving::Message
    }

    /// Delivers the message, if one is expected and has come. It waits for it if `block`.
    #[inline(always)]
    pub(super) fn take_message(&mut self, step: &mut PlanStep<'_>, block: bool) -> bool {
        let is_taken =
            matches!(self.state, Receiving::Message) && self.channel.line().complete(step, block);
        if is_taken {
            self.state = Receiving::Done;
        }
        is_taken
    }

    /// Delivers one more chunk or the whole message if it can, and tells whether it got any further.
    /// It waits for a message if `block`.
    #[inline]
    pub(super) fn advance(&mut self, step: &mut PlanStep<'_>, block: bool) -> bool {
        let (source, chunks) = (self.channel.rank, &*self.channel.chunks);
        let after = |nth: usize, next: fn(usize) -> Receiving| {
            if nth + 1 == chunks.count() { Receiving::Done } else { next(nth + 1) }
        };
        self.state = match (self.state, &mut self.channel.ring, &mut self.own) {
            (Receiving::Chunk(nth), Some(ring), ..) => {
                let filled = ring.receive(nth + 1 == chunks.count(), |wire, written| {
                    step.deliver(chunks.get(nth), Arrived { source, wire, written });
                });
                if let Some(is_filled) = filled {
                    if !is_filled {
                        step.excuse(source, Excuse::Failed);
                    }
                    after(nth, Receiving::Chunk)
                } else if ring.is_closed() && !ring.has_chunk() {
                    step.excuse(source, Excuse::Dropped);
                    self.has_lost_ring = true;
                    Receiving::Done
                } else {
                    return false;
                }
            }
            (Receiving::Message, ..) => return self.take_message(step, block),
            (Receiving::Own(nth), _, Some(own)) => {
                own.copy(step, source, nth, chunks.get(nth));
                after(nth, Receiving::Own)
            }
            (Receiving::OwnCopy(written), _, Some(own)) => {
                step.deliver_all(chunks, Arrived { source, wire: own.buffer.bytes(), written });
                Receiving::Done
            }
            (Receiving::Undecided(number), Some(ring), ..) => match ring.agreement(number) {
                Agreement::NotYet => return false,
                Agreement::Ring => Receiving::Chunk(0),
                Agreement::Message => self.post(step),
                Agreement::Closed => {
                    step.excuse(source, Excuse::Dropped);
                    self.has_lost_ring = true;
                    Receiving::Done
                }
            },
            _ => return false,
        };
        true
    }

    /// Takes whatever the neighbour still sends, and tells whether it has dropped its plan too.
    pub(super) fn close(&mut self, step: &mut PlanStep<'_>) -> bool {
        self.own = None;
        self.channel.line.as_mut().is_none_or(|line| line.close(step))
    }
}

impl OwnCells {
    /// Copies the `nth` chunk to the cells of `to`, without the buffer if either is one block.
    #[inline]
    fn copy(&mut self, step: &mut PlanStep<'_>, rank: Rank, nth: usize, to: Chunk<'_>) {
        let (from, Some(source)) = (self.chunks.get(nth), step.source) else { return };
        if let Delivery::Replace(target) = step.delivery
            && let Some(packed) = target.pack_from(step.comm, source, [from, to])
        {
            step.note(packed);
        } else if let Some(block) = source.as_arrived(rank, from) {
            step.deliver(to, block);
        } else if let wire = self.buffer.bytes()
            && let Some(written) = step.pack(from, wire)
        {
            step.deliver(to, Arrived { source: rank, wire, written });
        }
    }
}
