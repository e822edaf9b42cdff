//! How many slots each ring of a plan gets.

use crate::plan::exchange::cells::Chunks;

/// A link that sends up to this much in a deferred step gets a buffering ring.
const BUFFERED_BYTES: usize = 512 << 10;

/// A plan's rings in one direction take this much together even if they need less, since a slot is
/// quicker to write once the receiver's cache has let go of it.
const AMPLE_BYTES: usize = 1 << 20;

/// A streaming ring with fewer slots makes its sender wait often.
const STREAMING_SLOTS: usize = 16;

/// The fewest slots of any ring, unless a step has no more chunks than this.
const LEAN_SLOTS: usize = 4;

/// A ring with room to spare holds up to this many steps. Its sender then seldom asks what has been
/// taken.
const MOST_STEPS: usize = 8;

/// What a plan's rings take beyond their need is at most this part of what the rank has left.
const PARTS_OF_ROOM: usize = 16;

/// Chooses for all the rings that one rank sends by in one direction.
pub(super) struct RingSizing {
    /// The bytes that each ring may take even if it needs fewer.
    allowance: usize,
    /// Steps may be taken by `start`, which can use a ring only if it is buffering.
    may_be_deferred: bool,
    /// Buffering rings would take more than the arrays themselves, as in a transpose.
    is_lean: bool,
}

impl RingSizing {
    /// For the `links` on this host, which send from `array_bytes`. The rank has `room` left.
    pub(crate) fn new(
        links: &[&Chunks],
        array_bytes: usize,
        may_be_deferred: bool,
        room: usize,
    ) -> Self {
        let step_bytes = links.iter().map(|chunks| chunks.bytes()).fold(0, usize::saturating_add);
        Self {
            allowance: AMPLE_BYTES.min(room / PARTS_OF_ROOM) / links.len().max(1),
            may_be_deferred,
            is_lean: links.len() > 1 && step_bytes > AMPLE_BYTES.max(array_bytes) / 2,
        }
    }

    /// The slots that a link should have.
    pub(crate) fn slots(&self, chunks: &Chunks) -> usize {
        let allowed = self.allowance / chunks.chunk_bytes();
        if self.is_lean {
            return fit(chunks, allowed.max(LEAN_SLOTS));
        }
        let buffers = chunks.count() <= STREAMING_SLOTS
            || self.may_be_deferred && chunks.bytes() <= BUFFERED_BYTES;
        let needed = if buffers { 2 * chunks.count() } else { STREAMING_SLOTS };
        fit(chunks, allowed.max(needed))
    }
}

/// The fewest slots that are of use, for when there is no room for more.
pub(super) fn fewest_slots(chunks: &Chunks) -> usize {
    fit(chunks, LEAN_SLOTS)
}

/// The most slots, up to `limit`, that hold either two steps or less than one.
fn fit(chunks: &Chunks, limit: usize) -> usize {
    let in_a_step = chunks.count();
    if limit >= 2 * in_a_step {
        limit.min(MOST_STEPS * in_a_step)
    } else {
        limit.min(in_a_step - 1)
    }
}
