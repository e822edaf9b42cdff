//! What one rank sends to one neighbour.

use std::sync::Arc;

use mpi::Rank;

use super::caching::{BYPASS_BYTES, copy_past_cache, fence};
use super::chunks::{Chunk, Chunks, Piece};
use super::line::{Buffer, InPlace, Line};
use super::ring::{Agreement, CACHE_LINE, Ring};
use super::step::{Excuse, Step};
use crate::geometry::{Leaf, Run};
use crate::pack::Direction;

/// Runs of this many bytes go past the cache without being staged.
const LONG_RUN: usize = 2 * CACHE_LINE;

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
    /// For one chunk on its way past the cache.
    pub(super) staging: Buffer,
    pub(super) state: Sending,
    /// The neighbour is known to have dropped its plan.
    pub(super) is_deserted: bool,
}

/// Whether the chunk could be packed.
///
/// # Safety
/// The promise of [`Step`], and `wire` has room for the chunk.
#[inline(always)]
pub(super) unsafe fn pack(step: &mut Step<'_>, chunk: Chunk<'_>, wire: *mut u8) -> bool {
    let Some(arrays) = step.source else { return false };
    // SAFETY: the caller's promise.
    let packed = unsafe { step.packer.copy(step.comm, Direction::Pack, (chunk, arrays), wire) };
    step.note(packed).is_some()
}

/// As [`pack`], but without bringing `wire` into cache.
///
/// # Safety
/// As there. `wire` and `staging` are whole cache lines that hold the chunk.
unsafe fn pack_past_cache(
    step: &mut Step<'_>,
    chunk: Chunk<'_>,
    mut wire: *mut u8,
    staging: *mut u8,
) -> bool {
    let (Some(arrays), size) = (step.source, step.packer.wire_size) else { return false };
    let has_long_runs = |piece: &Piece| match piece.shape.leaf {
        Leaf::One(run) => {
            run.len * size >= LONG_RUN && (run.len * size).is_multiple_of(BYPASS_BYTES)
        }
        _ => false,
    };
    // SAFETY: the caller's promise. Each copy is a whole number of units, so the next is aligned.
    unsafe {
        if step.packer.element().dense && chunk.pieces.iter().all(has_long_runs) {
            for Piece { array, shift, shape } in chunk.pieces {
                let slice = arrays[*array].wrapping_offset(*shift);
                shape.each_run(|Run { start, len }| {
                    copy_past_cache(slice.wrapping_add(start * size), wire, len * size);
                    wire = wire.add(len * size);
                });
            }
        } else if pack(step, chunk, staging) {
            copy_past_cache(staging, wire, (chunk.len * size).next_multiple_of(CACHE_LINE));
        } else {
            return false;
        }
    }
    fence();
    true
}

impl Outgoing {
    /// # Safety
    /// The promise of [`Step`]. The last step is complete.
    #[inline(always)]
    pub(super) unsafe fn begin(&mut self, step: &mut Step<'_>, number: u64) {
        match &self.ring {
            _ if self.is_deserted => return step.excuse(self.rank, Excuse::Dropped),
            Some(ring) if ring.size.is_roomy => return self.state = Sending::Chunk(0),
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
        // SAFETY: the caller's promise.
        unsafe { self.send_message(step) }
    }

    /// # Safety
    /// As [`begin`](Self::begin).
    #[inline(always)]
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
        let has_room = ring.has_room();
        self.state = match self.state {
            Sending::Done => return false,
            Sending::Chunk(nth) if has_room => {
                let (chunk, is_last) = (self.chunks.get(nth), nth + 1 == self.chunks.count());
                // SAFETY: the caller's promise. A slot and the staging buffer hold any chunk.
                unsafe {
                    ring.send(is_last, |wire, bypasses| match bypasses {
                        false => pack(step, chunk, wire),
                        true => pack_past_cache(step, chunk, wire, self.staging.at(0)),
                    });
                }
                if is_last { Sending::Done } else { Sending::Chunk(nth + 1) }
            }
            Sending::Chunk(_) if !ring.is_closed() || ring.has_room() => return false,
            Sending::Chunk(_) => self.desert(step),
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
