//! What one rank sends to one neighbour.

use std::sync::Arc;

use mpi::Rank;

use super::chunks::{Chunk, Chunks};
use super::line::{Buffer, InPlace, Line};
use super::ring::{Agreement, Ring};
use super::step::{Excuse, Step};
use crate::pack::Direction;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sending {
    /// All has been handed over, though MPI may still be sending it.
    Done,
    /// The neighbour has yet to announce this step.
    Undecided(u64),
    /// This chunk is the next for the ring.
    Chunk(usize),
}

/// It has a roomy ring, a line, or both a line and a ring that is not roomy.
pub(super) struct Outgoing {
    pub(super) rank: Rank,
    pub(super) chunks: Arc<Chunks>,
    pub(super) ring: Option<Ring>,
    pub(super) line: Option<Line>,
    pub(super) state: Sending,
    /// The neighbour is known to have dropped its plan.
    pub(super) is_deserted: bool,
}

/// Whether the chunk could be packed.
///
/// # Safety
/// The promise of [`Step`], and `wire` has room for the chunk.
#[inline]
pub(super) unsafe fn pack(step: &mut Step<'_>, chunk: Chunk<'_>, wire: *mut u8) -> bool {
    let Some(arrays) = step.source else { return false };
    // SAFETY: the caller's promise.
    let packed = unsafe { step.packer.copy(step.comm, Direction::Pack, (chunk, arrays), wire) };
    step.note(packed).is_some()
}

impl Outgoing {
    /// # Safety
    /// The promise of [`Step`]. The last step is complete.
    #[inline]
    pub(super) unsafe fn begin(&mut self, step: &mut Step<'_>, number: u64) {
        match &self.ring {
            _ if self.is_deserted => return step.excuse(self.rank, Excuse::Dropped),
            Some(ring) if ring.size.is_roomy => return self.state = Sending::Chunk(0),
            Some(ring) => {
                ring.announce(number, step.is_deferred);
                if !step.is_deferred {
                    return self.state = Sending::Undecided(number);
                }
            }
            None => {}
        }
        // SAFETY: the caller's promise.
        unsafe { self.send_message(step) }
    }

    /// # Safety
    /// As [`begin`](Self::begin).
    #[inline]
    unsafe fn send_message(&mut self, step: &mut Step<'_>) {
        let line = self.line.as_mut().expect("a link without a roomy ring has a line");
        let array = step.source.filter(|_| line.goes_in_place(step)).map(|arrays| arrays[0]);
        // SAFETY: the buffer holds all chunks, and is not touched again before the step is
        // complete. A step that lends its array to MPI is not deferred.
        let sent = unsafe {
            let mut chunks = self.chunks.iter();
            if array.is_some() || chunks.all(|one| pack(step, one, line.buffer.at(one.offset))) {
                line.start::<false>((step.comm, step.packer), &self.chunks, array)
            } else {
                line.send_excuse(step.comm, Excuse::Failed)
            }
        };
        step.note(sent);
    }

    /// Hands over one more chunk if it can, and tells whether it got any further.
    ///
    /// # Safety
    /// The promise of [`Step`].
    #[inline]
    pub(super) unsafe fn advance(&mut self, step: &mut Step<'_>) -> bool {
        let Some(ring) = &mut self.ring else { return false };
        self.state = match self.state {
            Sending::Done => return false,
            Sending::Chunk(nth) => match ring.room() {
                Some(wire) => {
                    // SAFETY: the caller's promise, and a slot holds any chunk.
                    ring.publish(unsafe { pack(step, self.chunks.get(nth), wire) });
                    if nth + 1 == self.chunks.count() {
                        Sending::Done
                    } else {
                        Sending::Chunk(nth + 1)
                    }
                }
                None if ring.is_closed() => self.desert(step),
                None => return false,
            },
            Sending::Undecided(number) => match ring.agreement(number) {
                Agreement::NotYet => return false,
                Agreement::Ring => Sending::Chunk(0),
                Agreement::Closed => self.desert(step),
                Agreement::Message => {
                    // SAFETY: the caller's promise.
                    unsafe { self.send_message(step) };
                    Sending::Done
                }
            },
        };
        true
    }

    #[cold]
    fn desert(&mut self, step: &mut Step<'_>) -> Sending {
        step.excuse(self.rank, Excuse::Dropped);
        self.is_deserted = true;
        Sending::Done
    }

    /// Tells the neighbour that the plan is dropped, and then whether MPI has sent everything.
    pub(super) fn close(&mut self, step: &mut Step<'_>) -> bool {
        if let Some(ring) = self.ring.take() {
            ring.close();
        }
        let Some(line) = &mut self.line else { return true };
        if !line.has_ended {
            line.in_place = InPlace::No;
            if let (true, Ok(nothing)) = (line.is_idle(), Buffer::new(0)) {
                line.buffer = nothing;
            }
            _ = line.send_excuse(step.comm, Excuse::Dropped);
        }
        line.complete_sends(step, false)
    }
}
