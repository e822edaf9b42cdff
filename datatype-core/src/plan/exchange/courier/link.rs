//! The frames to and from one neighbour. Each direction has a ring, or else takes one message a step.

use mpi::{Rank, Tag};

use super::frame::{Body, HEADER_BYTES, Header};
use super::trip::{Arrival, Departure, Sequel, Trip};
use crate::base::error::Result;
use crate::engine::ffi::Comm;
use crate::plan::exchange::direction::{RECEIVER, SENDER};
use crate::plan::exchange::transport::{Inbox, Outbox, Ring};

pub(super) enum Outgoing {
    Ring {
        ring: Ring<SENDER>,
        departure: Option<Departure>,
    },
    Messages {
        tag: Tag,
        outbox: Outbox,
    },
    /// The last step's message stays until the neighbour has taken it.
    Closed {
        last: Outbox,
        farewell: Outbox,
    },
}

pub(super) enum Incoming {
    Ring(Ring<RECEIVER>),
    Messages(Tag),
    /// The neighbour has dropped its courier, or this rank has closed the ring.
    Closed,
}

/// What has come of looking for a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reception {
    Waiting,
    Partial,
    Complete,
}

pub(super) struct Link {
    pub(super) rank: Rank,
    pub(super) outgoing: Outgoing,
    pub(super) incoming: Incoming,
}

impl Outgoing {
    pub(super) fn by_messages(tag: Tag) -> Self {
        Self::Messages { tag, outbox: Outbox::default() }
    }
}

impl Link {
    fn is_deserted(&self) -> bool {
        matches!(self.incoming, Incoming::Closed)
    }

    /// Sends the step's message, or gets ready to fill the ring.
    pub(super) fn begin(&mut self, trip: &mut Trip<'_>, place: usize) {
        if self.is_deserted() {
            return;
        }
        let mut leaving = trip.departure(place);
        match &mut self.outgoing {
            Outgoing::Ring { departure, .. } => *departure = Some(leaving),
            Outgoing::Messages { tag, outbox } => {
                let peer = trip.comm.peer(Some(self.rank), *tag);
                let sent = outbox
                    .send(peer, leaving.frame_bytes(), |frame| trip.write(&mut leaving, frame));
                trip.note(sent);
            }
            Outgoing::Closed { .. } => unreachable!("links close only with their courier or MPI"),
        }
    }

    /// Whether the ring has yet to be given some of this step's frames.
    pub(super) fn has_frames_left(&self) -> bool {
        matches!(self.outgoing, Outgoing::Ring { departure: Some(_), .. })
    }

    /// Gives the ring one more frame if it can, and tells whether it got any further.
    pub(super) fn send(&mut self, trip: &mut Trip<'_>) -> bool {
        let Outgoing::Ring { ring, departure } = &mut self.outgoing else { return false };
        let Some(leaving) = departure else { return false };
        let is_sent = ring.send(false, |frame, _| {
            trip.write(leaving, frame);
            true
        });
        // A neighbour that has closed this ring has closed the other way too, which reports it.
        if if is_sent { leaving.is_complete() } else { ring.is_closed() } {
            *departure = None;
        }
        is_sent
    }

    /// Takes one more frame if it has come. It waits for a message if `block`, and if that
    /// `is_last` of the step, for its own too.
    pub(super) fn receive(
        &mut self,
        trip: &mut Trip<'_>,
        arrival: &mut Arrival,
        inbox: &mut Inbox,
        block: bool,
        is_last: bool,
    ) -> Reception {
        let mut sequel = None;
        match &mut self.incoming {
            Incoming::Ring(ring) => {
                ring.receive(false, |frame| sequel = Some(trip.read(arrival, frame)));
                // The second look finds a frame that was published just before the drop.
                if sequel.is_none() && ring.is_closed() && ring.peek().is_none() {
                    trip.deserted_by(self.rank);
                    sequel = Some(Sequel::Nothing);
                }
            }
            Incoming::Messages(tag) => {
                let peer = trip.comm.peer(Some(self.rank), *tag);
                sequel = match trip.note(inbox.receive(peer, block)) {
                    Some(None) => None,
                    Some(Some(frame)) => {
                        // A long message moves only while its sender is in MPI, so the neighbour
                        // would otherwise wait for the rest of it until this one has been unpacked.
                        if is_last && Header::read(frame).body != Body::Farewell {
                            self.finish(trip);
                        }
                        Some(trip.read(arrival, frame))
                    }
                    None => Some(Sequel::NextStep),
                };
            }
            Incoming::Closed => {
                trip.deserted_by(self.rank);
                sequel = Some(Sequel::Nothing);
            }
        }
        match sequel {
            None => Reception::Waiting,
            Some(Sequel::MoreInThisStep) => Reception::Partial,
            Some(Sequel::NextStep) => Reception::Complete,
            Some(Sequel::Nothing) => {
                self.incoming = Incoming::Closed;
                Reception::Complete
            }
        }
    }

    /// Waits until MPI has sent the step's message. A neighbour that has dropped its courier may take
    /// that only when it finalizes, so then it is left for the close.
    pub(super) fn finish(&mut self, trip: &mut Trip<'_>) {
        if !self.is_deserted()
            && let Outgoing::Messages { outbox, .. } = &mut self.outgoing
        {
            trip.note(outbox.is_sent(trip.comm.permit(), true));
        }
    }

    pub(super) fn close_rings(&mut self) {
        if matches!(self.outgoing, Outgoing::Ring { .. }) {
            self.outgoing =
                Outgoing::Closed { last: Outbox::default(), farewell: Outbox::default() };
        }
        if matches!(self.incoming, Incoming::Ring(_)) {
            self.incoming = Incoming::Closed;
        }
    }

    /// Says farewell, and discards what comes until the neighbour's. It never waits, and tells whether
    /// both ways have ended.
    pub(super) fn close(&mut self, comm: Comm<'_>) -> Result<bool> {
        self.close_rings();
        if let Outgoing::Messages { tag, outbox } = &mut self.outgoing {
            let peer = comm.peer(Some(self.rank), *tag);
            let mut farewell = Outbox::default();
            farewell.send(peer, HEADER_BYTES, |frame| Header::FAREWELL.write(frame))?;
            self.outgoing = Outgoing::Closed { last: std::mem::take(outbox), farewell };
        }
        let mut inbox = Inbox::default();
        while let Incoming::Messages(tag) = self.incoming
            && let Some(frame) = inbox.receive(comm.peer(Some(self.rank), tag), false)?
        {
            if Header::read(frame).body == Body::Farewell {
                self.incoming = Incoming::Closed;
            }
        }
        let Outgoing::Closed { last, farewell } = &mut self.outgoing else { return Ok(false) };
        let permit = comm.permit();
        Ok(last.is_sent(permit, false)? && farewell.is_sent(permit, false)? && self.is_deserted())
    }
}
