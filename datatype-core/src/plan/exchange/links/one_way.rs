//! All links of a plan in one direction, and the loop that drives a step over them.

use mpi::Rank;

use super::incoming::{IncomingLink, Receiving};
use super::outgoing::{OutgoingLink, Sending};
use crate::base::watch::{count_received, count_sent};
use crate::plan::exchange::step::{Delivery, Step};
use crate::plan::exchange::waiting::Backoff;
use crate::runtime::ffi::Permit;

#[derive(Default)]
pub(crate) struct OneWay {
    pub(crate) outgoing: Vec<OutgoingLink>,
    /// In the order of their ranks.
    pub(crate) incoming: Vec<IncomingLink>,
    /// No link has a ring, and none is from this rank to itself.
    pub(crate) has_only_messages: bool,
    /// Besides, MPI sends each message at once. A step then takes as long as one message's way, so it
    /// sends first, and does its other work while that travels.
    pub(crate) has_only_short_sends: bool,
    pub(crate) steps: u64,
    /// In each step, to other ranks.
    pub(crate) bytes_sent: usize,
    /// In each step, from other ranks.
    pub(crate) bytes_received: usize,
}

/// What one pass over some links has found.
#[derive(Clone, Copy, Default)]
struct Round {
    has_moved: bool,
    has_work_left: bool,
}

impl OneWay {
    /// Starts a step. A deferred one has no more use for its source afterwards.
    #[inline(always)]
    pub(crate) fn begin(&mut self, step: &mut Step<'_>) {
        self.steps += 1;
        count_sent(self.bytes_sent);
        count_received(self.bytes_received);
        if self.has_only_short_sends {
            self.outgoing.iter_mut().for_each(|link| link.begin(step, self.steps));
            self.incoming.iter_mut().for_each(|link| link.begin(step, self.steps));
            return;
        }
        for link in &mut self.incoming {
            link.begin(step, self.steps);
        }
        for link in &mut self.outgoing {
            link.begin(step, self.steps);
        }
        // This waits only for a receiver that is two steps behind, and so has a full ring.
        let mut backoff = Backoff::default();
        while step.is_deferred {
            let sent = self.send_round(step);
            if !sent.has_work_left {
                break;
            }
            step.note(backoff.pause(sent.has_moved, step.comm, || self.slow_receiver()));
        }
    }

    /// Offers each ring a chunk.
    #[inline]
    fn send_round(&mut self, step: &mut Step<'_>) -> Round {
        let mut round = Round::default();
        for link in self.outgoing.iter_mut().filter(|link| link.state != Sending::Done) {
            round.has_moved |= link.advance(step);
            round.has_work_left |= link.state != Sending::Done;
        }
        round
    }

    /// Takes a chunk from each ring. Messages move by themselves, and are left for the end of the
    /// step, unless they must be combined in their turn. Then it waits for one if it `may_block`.
    #[inline]
    fn receive_round(&mut self, step: &mut Step<'_>, may_block: bool) -> Round {
        let in_rank_order = matches!(step.delivery, Delivery::Combine(_));
        let mut round = Round::default();
        for link in self.incoming.iter_mut().filter(|link| !link.is_done()) {
            if in_rank_order || !matches!(link.state, Receiving::Message) {
                round.has_moved |= link.advance(step, may_block);
                round.has_work_left |= !link.is_done();
            }
            if in_rank_order && round.has_work_left {
                break;
            }
        }
        round
    }

    /// Sending and receiving take turns, so a chunk is unpacked while it is still in cache, and no
    /// ring waits for another.
    fn copy_chunks(&mut self, step: &mut Step<'_>) {
        let mut backoff = Backoff::default();
        loop {
            let sent = self.send_round(step);
            let received = self.receive_round(step, !sent.has_work_left);
            if !sent.has_work_left && !received.has_work_left {
                return;
            }
            let laggard = || self.slow_sender().or_else(|| self.slow_receiver());
            step.note(backoff.pause(sent.has_moved || received.has_moved, step.comm, laggard));
        }
    }

    /// A neighbour whose ring has yet to bring some of this step.
    fn slow_sender(&self) -> Option<Rank> {
        let is_awaited = |link: &&IncomingLink| !link.is_done() && link.channel.ring.is_some();
        self.incoming.iter().find(is_awaited).map(|link| link.channel.rank)
    }

    /// A neighbour whose ring has yet to take some of this step.
    fn slow_receiver(&self) -> Option<Rank> {
        self.outgoing.iter().find(|link| link.state != Sending::Done).map(|link| link.channel.rank)
    }

    #[inline(always)]
    pub(crate) fn complete(&mut self, step: &mut Step<'_>) {
        if self.has_only_short_sends {
            self.complete_sends(step);
        } else if !self.has_only_messages {
            self.copy_chunks(step);
        }
        for link in &mut self.incoming {
            link.take_message(step, true);
        }
        if !self.has_only_short_sends {
            self.complete_sends(step);
        }
        if step.outcome.is_err() {
            self.note_deserters();
        }
    }

    #[inline(always)]
    fn complete_sends(&mut self, step: &mut Step<'_>) {
        for messages in self.outgoing.iter_mut().filter_map(|link| link.channel.messages.as_mut()) {
            messages.complete(step, true);
        }
    }

    /// A neighbour that has dropped its plan takes one more message, which this step has sent.
    #[cold]
    fn note_deserters(&mut self) {
        for deserted in self.incoming.iter().filter(|link| link.is_deserted()) {
            let rank = deserted.channel.rank;
            for link in self.outgoing.iter_mut().filter(|link| link.channel.rank == rank) {
                link.is_deserted = true;
            }
        }
    }

    /// Whether the deferred step that has begun can be [completed](Self::complete) without waiting.
    pub(crate) fn is_ready(&self, permit: Permit) -> bool {
        let mut sends = self.outgoing.iter().filter_map(|link| link.channel.messages.as_ref());
        self.incoming.iter().all(|link| link.is_ready(permit))
            && sends.all(|messages| messages.is_ready(permit))
    }

    /// Takes out the links to and from `rank`.
    pub(crate) fn split_off(&mut self, rank: Rank) -> Self {
        Self {
            outgoing: self.outgoing.extract_if(.., |link| link.channel.rank == rank).collect(),
            incoming: self.incoming.extract_if(.., |link| link.channel.rank == rank).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn close_rings(&mut self) {
        self.outgoing.iter_mut().for_each(|link| link.channel.ring = None);
        self.incoming.iter_mut().for_each(|link| link.channel.ring = None);
    }

    /// Whether all links have closed. It never waits.
    pub(crate) fn close(&mut self, step: &mut Step<'_>) -> bool {
        let sent = self.outgoing.iter_mut().fold(true, |all, link| link.close(step) & all);
        self.incoming.iter_mut().fold(sent, |all, link| link.close(step) & all)
    }
}
