//! All links of a plan in one direction, and the loop that drives a step over them.

use std::{hint, thread};

use mpi::Tag;

use super::incoming::{IncomingLink, Receiving};
use super::outgoing::{OutgoingLink, Sending};
use super::step::{Delivery, PlanStep};
use crate::tuning::Threshold;

/// No message has this tag, so a probe for it only lets MPI make progress.
pub(super) const UNUSED_TAG: Tag = 63;

pub(super) struct OneWay {
    pub(super) outgoing: Vec<OutgoingLink>,
    /// In the order of their ranks.
    pub(super) incoming: Vec<IncomingLink>,
    /// No link has a ring, or is this rank's own.
    pub(super) has_only_messages: bool,
    pub(super) steps: u64,
}

/// How long a rank has waited for shared memory.
struct Wait(usize);

impl Wait {
    #[inline]
    fn unless(&mut self, moved: bool, step: &mut PlanStep<'_>) {
        self.0 = if moved { 0 } else { self.0.saturating_add(1) };
        if self.0 > Threshold::Spins.get().min(1 << 12) {
            // The neighbour may be waiting for one of this rank's messages, or for its core.
            step.note(step.comm.peer(None, UNUSED_TAG).probe::<false, _>(|_| Ok(())));
            thread::yield_now();
        } else if !moved {
            hint::spin_loop();
        }
    }
}

impl OneWay {
    /// Starts a step. A deferred one has no more use for its source afterwards.
    #[inline(always)]
    pub(super) fn begin(&mut self, step: &mut PlanStep<'_>) {
        self.steps += 1;
        for link in &mut self.incoming {
            link.begin(step, self.steps);
        }
        for link in &mut self.outgoing {
            link.begin(step, self.steps);
        }
        // A buffering ring is full only if its receiver is two steps behind.
        let mut wait = Wait(0);
        while step.is_deferred
            && let (moved, true) = self.send(step)
        {
            wait.unless(moved, step);
        }
    }

    /// Gives each ring a chunk. Tells whether any took one, and whether any has more to take.
    #[inline]
    fn send(&mut self, step: &mut PlanStep<'_>) -> (bool, bool) {
        let (mut moved, mut is_left) = (false, false);
        for link in self.outgoing.iter_mut().filter(|link| link.state != Sending::Done) {
            moved |= link.advance(step);
            is_left |= link.state != Sending::Done;
        }
        (moved, is_left)
    }

    /// Sending and receiving take turns, so a chunk is unpacked while it is still in cache, and no
    /// ring waits for another. Messages move by themselves, and are left for last if order allows.
    fn copy_chunks(&mut self, step: &mut PlanStep<'_>) {
        let (in_order, mut wait) = (matches!(step.delivery, Delivery::Combine(_)), Wait(0));
        loop {
            let (mut moved, is_sending) = self.send(step);
            let mut is_receiving = false;
            for link in self.incoming.iter_mut().filter(|link| !link.is_done()) {
                if in_order || !matches!(link.state, Receiving::Message) {
                    moved |= link.advance(step, !is_sending);
                    is_receiving |= !link.is_done();
                }
                if in_order && is_receiving {
                    break;
                }
            }
            if !is_sending && !is_receiving {
                return;
            }
            wait.unless(moved, step);
        }
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, step: &mut PlanStep<'_>) {
        if !self.has_only_messages {
            self.copy_chunks(step);
        }
        for link in &mut self.incoming {
            link.take_message(step, true);
        }
        for line in self.outgoing.iter_mut().filter_map(|link| link.channel.line.as_mut()) {
            line.complete(step, true);
        }
        if step.outcome.is_err() {
            self.note_deserters();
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

    pub(super) fn close_rings(&mut self) {
        self.outgoing.iter_mut().for_each(|link| link.channel.ring = None);
        self.incoming.iter_mut().for_each(|link| link.channel.ring = None);
    }

    /// Whether all links have closed. It never waits.
    pub(super) fn close(&mut self, step: &mut PlanStep<'_>) -> bool {
        let sent = self.outgoing.iter_mut().fold(true, |all, link| link.close(step) & all);
        self.incoming.iter_mut().fold(sent, |all, link| link.close(step) & all)
    }
}
