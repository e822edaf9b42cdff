//! What one rank receives from one neighbour, or from itself.

use std::sync::Arc;

use mpi::Rank;

use super::chunks::{Chunk, Chunks};
use super::line::{Buffer, InPlace, Line};
use super::outgoing::pack;
use super::ring::{Agreement, Ring};
use super::step::{Excuse, Step, Target};
use crate::pack::Direction;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Receiving {
    Done,
    /// The neighbour has yet to announce this step.
    Undecided(u64),
    /// This chunk is the next from the ring.
    Chunk(usize),
    /// MPI is filling the line's buffer, or else the array.
    Message {
        in_place: bool,
    },
    /// This chunk is the next from this rank's own cells.
    Own(usize),
    /// All of this rank's own cells have been copied to their buffer.
    OwnCopy,
}

/// What a rank sends to itself.
pub(super) struct OwnCells {
    pub(super) chunks: Arc<Chunks>,
    pub(super) buffer: Buffer,
}

/// It has this rank's own cells, or is reached as an `Outgoing` says.
pub(super) struct Incoming {
    pub(super) rank: Rank,
    pub(super) chunks: Arc<Chunks>,
    pub(super) ring: Option<Ring>,
    pub(super) line: Option<Line>,
    pub(super) own: Option<OwnCells>,
    pub(super) state: Receiving,
}

/// Checks a chunk from `rank`, and gives it to the step's target.
///
/// # Safety
/// The promise of [`Step`], and the chunk has been packed at `wire`.
#[inline(always)]
unsafe fn deliver(step: &mut Step<'_>, rank: Rank, chunk: Chunk<'_>, wire: *mut u8) {
    let Step { comm, packer, .. } = *step;
    // SAFETY: the caller's promise.
    unsafe {
        if packer.element().has_invalid_values
            && step.note(packer.check(comm, rank, (wire, chunk.len))).is_none()
        {
            return;
        }
        match step.target {
            Target::Nowhere => {}
            Target::Arrays(arrays) => {
                _ = step.note(packer.copy(comm, Direction::Unpack, (chunk, arrays), wire))
            }
            Target::Combine(combine) => combine(chunk, wire),
        }
    }
}

impl Incoming {
    /// # Safety
    /// The promise of [`Step`]. The last step is complete.
    #[inline(always)]
    pub(super) unsafe fn begin(&mut self, step: &mut Step<'_>, number: u64) {
        // SAFETY: the caller's promise, and the buffer holds all chunks.
        self.state = unsafe {
            match (&self.ring, &mut self.own) {
                (Some(ring), _) if ring.size.is_roomy => Receiving::Chunk(0),
                (Some(ring), _) => {
                    ring.announce(number, step.is_deferred);
                    if step.is_deferred { self.post(step) } else { Receiving::Undecided(number) }
                }
                (None, None) => self.post(step),
                (None, Some(_)) if !step.is_deferred => Receiving::Own(0),
                (None, Some(OwnCells { chunks, buffer })) => {
                    let packed = chunks.iter().all(|one| pack(step, one, buffer.at(one.offset)));
                    if packed { Receiving::OwnCopy } else { Receiving::Done }
                }
            }
        };
    }

    /// # Safety
    /// As [`begin`](Self::begin).
    #[inline(always)]
    unsafe fn post(&mut self, step: &mut Step<'_>) -> Receiving {
        let line = self.line.as_mut().expect("a link without a roomy ring has a line");
        if line.has_ended {
            step.excuse(self.rank, Excuse::Dropped);
            return Receiving::Done;
        }
        let array = match step.target {
            Target::Arrays(arrays) if line.goes_in_place(step) => Some(arrays[0]),
            _ => None,
        };
        // SAFETY: the memory is not touched before the step is complete, and a step that lends its
        // array to MPI is not deferred. A line for invalid values never goes in place.
        step.note(unsafe { line.start::<true>((step.comm, step.packer), &self.chunks, array) });
        Receiving::Message { in_place: array.is_some() }
    }

    /// Delivers the message, if one is expected and has come. It waits for it if `block`.
    ///
    /// # Safety
    /// The promise of [`Step`].
    #[inline(always)]
    pub(super) unsafe fn take_message(&mut self, step: &mut Step<'_>, block: bool) -> bool {
        let (Receiving::Message { in_place }, Some(line)) = (self.state, &mut self.line) else {
            return false;
        };
        let Some(is_filled) = line.complete_receive(step, block) else { return false };
        if is_filled && !in_place {
            for chunk in self.chunks.iter() {
                // SAFETY: the caller's promise, and the buffer has been filled.
                unsafe { deliver(step, self.rank, chunk, line.buffer.at(chunk.offset)) };
            }
        }
        self.state = Receiving::Done;
        true
    }

    /// Delivers one more chunk or the whole message if it can, and tells whether it got any further.
    /// It waits for a message if `block`.
    ///
    /// # Safety
    /// The promise of [`Step`].
    #[inline]
    pub(super) unsafe fn advance(&mut self, step: &mut Step<'_>, block: bool) -> bool {
        let (rank, chunks) = (self.rank, &*self.chunks);
        let after = |nth: usize, next: fn(usize) -> Receiving| {
            if nth + 1 == chunks.count() { Receiving::Done } else { next(nth + 1) }
        };
        // SAFETY: the caller's promise. Each arm delivers only what has been packed or received.
        self.state = unsafe {
            match (self.state, &mut self.ring, &mut self.own) {
                (Receiving::Chunk(nth), Some(ring), ..) => {
                    let unpack = |wire| deliver(step, rank, chunks.get(nth), wire);
                    if ring.has_chunk() {
                        if !ring.receive(nth + 1 == chunks.count(), unpack) {
                            step.excuse(rank, Excuse::Failed);
                        }
                        after(nth, Receiving::Chunk)
                    } else if ring.is_closed() && !ring.has_chunk() {
                        step.excuse(rank, Excuse::Dropped);
                        Receiving::Done
                    } else {
                        return false;
                    }
                }
                (Receiving::Message { .. }, ..) => return self.take_message(step, block),
                (Receiving::Own(nth), _, Some(own)) => {
                    own.copy(step, rank, nth, chunks.get(nth));
                    after(nth, Receiving::Own)
                }
                (Receiving::OwnCopy, _, Some(own)) => {
                    chunks
                        .iter()
                        .for_each(|one| deliver(step, rank, one, own.buffer.at(one.offset)));
                    Receiving::Done
                }
                (Receiving::Undecided(number), Some(ring), ..) => match ring.agreement(number) {
                    Agreement::NotYet => return false,
                    Agreement::Ring => Receiving::Chunk(0),
                    Agreement::Message => self.post(step),
                    Agreement::Closed => {
                        step.excuse(rank, Excuse::Dropped);
                        Receiving::Done
                    }
                },
                _ => return false,
            }
        };
        true
    }

    /// Takes whatever the neighbour still sends, and tells whether it has dropped its plan too.
    pub(super) fn close(&mut self, step: &mut Step<'_>) -> bool {
        if let Some(ring) = self.ring.take() {
            ring.close();
        }
        self.own = None;
        let Some(line) = &mut self.line else { return true };
        line.in_place = InPlace::No;
        while !line.has_ended {
            if line.is_idle() {
                // A new buffer gives back the pages of the old.
                if let Ok(untouched) = Buffer::new(self.chunks.bytes) {
                    line.buffer = untouched;
                }
                // SAFETY: the buffer is only replaced while the line is idle.
                let posted =
                    unsafe { line.start::<true>((step.comm, step.packer), &self.chunks, None) };
                line.has_ended = posted.is_err();
            }
            if line.complete_receive(step, false).is_none() {
                return false;
            }
        }
        true
    }
}

impl OwnCells {
    /// Copies the `nth` chunk to the cells of `to`, without the buffer if either is one block.
    ///
    /// # Safety
    /// The promise of [`Step`], for one that is not deferred, whose cells never meet.
    #[inline]
    unsafe fn copy(&mut self, step: &mut Step<'_>, rank: Rank, nth: usize, to: Chunk<'_>) {
        let (from, Some(source)) = (self.chunks.get(nth), step.source) else { return };
        // SAFETY: the caller's promise. Both chunks have the same length.
        unsafe {
            if let Target::Arrays(arrays) = step.target
                && let Some(block) = step.packer.as_block(to, arrays)
            {
                pack(step, from, block);
            } else if let Some(block) = step.packer.as_block(from, source) {
                deliver(step, rank, to, block);
            } else if pack(step, from, self.buffer.at(0)) {
                deliver(step, rank, to, self.buffer.at(0));
            }
        }
    }
}
