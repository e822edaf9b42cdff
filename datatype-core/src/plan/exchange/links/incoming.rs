//! What one rank receives from one neighbour, or from itself.

use mpi::Rank;

use super::channel::Channel;
use crate::plan::exchange::cells::{Arrived, Chunk, OwnCells};
use crate::plan::exchange::direction::RECEIVER;
use crate::plan::exchange::step::{Delivery, Notice, Step};
use crate::plan::exchange::transport::{Carrier, Contents};
use crate::runtime::ffi::Permit;

#[derive(Clone, Copy)]
pub(super) enum Receiving {
    Done,
    /// The neighbour has yet to announce this step.
    Undecided(u64),
    /// This chunk is the next from the ring.
    Chunk(usize),
    /// MPI is filling the link's buffer, or else the array.
    Message,
    /// This chunk is the next from this rank's own cells.
    Own(usize),
    /// All of this rank's own cells have been copied to their buffer.
    OwnCopy,
}

pub(crate) struct IncomingLink {
    pub(crate) channel: Channel<RECEIVER>,
    pub(crate) own: Option<OwnCells>,
    pub(super) state: Receiving,
    /// A step has found the ring closed.
    has_lost_ring: bool,
}

impl IncomingLink {
    pub(crate) fn new(channel: Channel<RECEIVER>, own: Option<OwnCells>) -> Self {
        Self { channel, own, state: Receiving::Done, has_lost_ring: false }
    }

    /// Whether a step has failed because the neighbour has dropped its plan.
    pub(crate) fn is_deserted(&self) -> bool {
        self.has_lost_ring
            || self.channel.messages.as_ref().is_some_and(|messages| messages.has_ended())
    }

    #[inline]
    pub(super) fn is_done(&self) -> bool {
        matches!(self.state, Receiving::Done)
    }

    /// Whether all that a deferred step is to bring has come.
    pub(super) fn is_ready(&self, permit: Permit) -> bool {
        let Channel { ring, messages, chunks, .. } = &self.channel;
        match (self.state, ring, messages) {
            (Receiving::Chunk(nth), Some(ring), _) => {
                ring.has_chunks(chunks.count() - nth) || ring.is_closed()
            }
            (Receiving::Message, _, Some(messages)) => messages.is_ready(permit),
            _ => true,
        }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, step: &mut Step<'_>, number: u64) {
        self.state = match (&self.channel.ring, &mut self.own) {
            (Some(ring), _) if ring.is_buffering() => Receiving::Chunk(0),
            (Some(ring), _) => {
                ring.announce(number, step.is_deferred);
                if step.is_deferred { self.post(step) } else { Receiving::Undecided(number) }
            }
            (None, None) => self.post(step),
            (None, Some(_)) if !step.is_deferred => Receiving::Own(0),
            (None, Some(own)) => {
                let packed =
                    step.source.and_then(|cells| step.note(own.pack_all(step.comm, cells)));
                packed.map_or(Receiving::Done, |()| Receiving::OwnCopy)
            }
        };
    }

    #[inline(always)]
    fn post(&mut self, step: &mut Step<'_>) -> Receiving {
        self.channel.messages().post(step);
        Receiving::Message
    }

    /// Delivers the message, if one is expected and has come. It waits for it if `block`.
    #[inline(always)]
    pub(super) fn take_message(&mut self, step: &mut Step<'_>, block: bool) -> bool {
        let is_taken = matches!(self.state, Receiving::Message)
            && self.channel.messages().complete(step, block);
        if is_taken {
            self.state = Receiving::Done;
        }
        is_taken
    }

    /// Delivers one more chunk or the whole message if it can, and tells whether it got any further.
    /// It waits for a message if `block`.
    #[inline]
    pub(super) fn advance(&mut self, step: &mut Step<'_>, block: bool) -> bool {
        let source = self.channel.rank;
        let chunks = &*self.channel.chunks;
        let after = |nth: usize, next: fn(usize) -> Receiving| {
            if nth + 1 == chunks.count() { Receiving::Done } else { next(nth + 1) }
        };
        self.state = match (self.state, &mut self.channel.ring, &mut self.own) {
            (Receiving::Chunk(nth), Some(ring), ..) => {
                let contents = ring.receive(nth + 1 == chunks.count(), |wire| {
                    step.deliver(chunks.get(nth), Arrived::received(source, wire));
                });
                if let Some(contents) = contents {
                    if contents == Contents::Failure {
                        step.peer_failed(source, Notice::Failed);
                    }
                    after(nth, Receiving::Chunk)
                } else if ring.is_closed() && ring.peek().is_none() {
                    // The second look finds a chunk that was published just before the drop.
                    step.peer_failed(source, Notice::Dropped);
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
            (Receiving::OwnCopy, _, Some(own)) => {
                step.deliver_all(chunks, own.packed(source));
                Receiving::Done
            }
            (Receiving::Undecided(number), Some(ring), ..) => match ring.carrier(number) {
                Carrier::Unknown => return false,
                Carrier::Ring => Receiving::Chunk(0),
                Carrier::Message => self.post(step),
                Carrier::Closed => {
                    step.peer_failed(source, Notice::Dropped);
                    self.has_lost_ring = true;
                    Receiving::Done
                }
            },
            _ => return false,
        };
        true
    }

    /// Takes whatever the neighbour still sends, and tells whether it has dropped its plan too.
    pub(crate) fn close(&mut self, step: &mut Step<'_>) -> bool {
        self.own = None;
        self.channel.messages.as_mut().is_none_or(|messages| messages.close(step))
    }
}

impl OwnCells {
    /// Copies the `nth` chunk to the cells of `to`, without the buffer if either is one block.
    #[inline]
    fn copy(&mut self, step: &mut Step<'_>, rank: Rank, nth: usize, to: Chunk<'_>) {
        let Some(source) = step.source else { return };
        let from = self.chunks().get(nth);
        if let Delivery::Replace(target) = step.delivery
            && let Some(packed) = target.pack_from(step.comm, source, from, to)
        {
            step.note(packed);
        } else if let Some(block) = source.as_arrived(rank, from) {
            step.deliver(to, block);
        } else if let Some(packed) = step.note(self.pack(step.comm, source, nth)) {
            step.deliver(to, packed);
        }
    }
}
