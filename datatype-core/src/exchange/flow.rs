//! All links of a plan in one direction, and the loop that drives a step over them.

use std::{hint, thread};

use mpi::Tag;

use super::incoming::{Incoming, Receiving};
use super::outgoing::{Outgoing, Sending};
use super::step::{Step, Target};
use super::trial::Trial;
use crate::tuning::Threshold;

/// No message has this tag, so a probe for it only lets MPI make progress.
pub(super) const UNUSED_TAG: Tag = 63;

pub(super) struct Flow {
    pub(super) outgoing: Vec<Outgoing>,
    /// In the order of their ranks.
    pub(super) incoming: Vec<Incoming>,
    /// No link has a ring, or is this rank's own.
    pub(super) has_only_messages: bool,
    pub(super) trial: Trial,
    pub(super) steps: u64,
}

/// How long a rank has waited for shared memory.
struct Wait(usize);

impl Wait {
    #[inline]
    fn unless(&mut self, moved: bool, step: &mut Step<'_>) {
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

impl Flow {
    /// Starts a step. A deferred one has no more use for its source afterwards.
    ///
    /// # Safety
    /// The promise of [`Step`]. The last step is complete.
    #[inline(always)]
    pub(super) unsafe fn begin(&mut self, step: &mut Step<'_>) {
        self.steps += 1;
        // SAFETY: the caller's promise.
        unsafe {
            self.incoming.iter_mut().for_each(|link| link.begin(step, self.steps));
            self.outgoing.iter_mut().for_each(|link| link.begin(step, self.steps));
            // A roomy ring is full only if its receiver is two steps behind.
            let mut wait = Wait(0);
            while step.is_deferred
                && let (moved, true) = self.send(step)
            {
                wait.unless(moved, step);
            }
        }
    }

    /// Gives each ring a chunk. Tells whether any took one, and whether any has more to take.
    ///
    /// # Safety
    /// The promise of [`Step`].
    #[inline]
    unsafe fn send(&mut self, step: &mut Step<'_>) -> (bool, bool) {
        let (mut moved, mut is_left) = (false, false);
        for link in self.outgoing.iter_mut().filter(|link| link.state != Sending::Done) {
            // SAFETY: the caller's promise.
            moved |= unsafe { link.advance(step) };
            is_left |= link.state != Sending::Done;
        }
        (moved, is_left)
    }

    /// Sending and receiving take turns, so a chunk is unpacked while it is still in cache, and no
    /// ring waits for another. Messages move by themselves, and are left for last if order allows.
    ///
    /// # Safety
    /// The promise of [`Step`], which has begun.
    unsafe fn copy_chunks(&mut self, step: &mut Step<'_>) {
        let (in_order, mut wait) = (matches!(step.target, Target::Combine(_)), Wait(0));
        loop {
            // SAFETY: the caller's promise.
            let (mut moved, is_sending) = unsafe { self.send(step) };
            let mut is_receiving = false;
            for link in self.incoming.iter_mut().filter(|link| link.state != Receiving::Done) {
                if in_order || !matches!(link.state, Receiving::Message { .. }) {
                    // SAFETY: the caller's promise.
                    moved |= unsafe { link.advance(step, !is_sending) };
                    is_receiving |= link.state != Receiving::Done;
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

    /// # Safety
    /// The promise of [`Step`], which has begun.
    #[inline(always)]
    pub(super) unsafe fn complete(&mut self, step: &mut Step<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.has_only_messages {
                self.copy_chunks(step);
            }
            for link in &mut self.incoming {
                link.take_message(step, true);
            }
        }
        for line in self.outgoing.iter_mut().filter_map(|link| link.line.as_mut()) {
            line.complete_sends(step, true);
        }
        if step.outcome.is_err() {
            self.note_deserters();
        }
    }

    /// A neighbour that has dropped its plan might not take another message until it finalizes.
    #[cold]
    fn note_deserters(&mut self) {
        for line in self.incoming.iter().filter_map(|link| link.line.as_ref()) {
            let back = self.outgoing.iter_mut().filter(|link| link.rank == line.rank);
            back.for_each(|link| link.is_deserted |= line.has_ended);
        }
    }

    /// Whether all links have closed. It never waits.
    pub(super) fn close(&mut self, step: &mut Step<'_>) -> bool {
        let sent = self.outgoing.iter_mut().fold(true, |all, link| link.close(step) & all);
        self.incoming.iter_mut().fold(sent, |all, link| link.close(step) & all)
    }
}
