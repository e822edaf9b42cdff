//! A queue of chunks in shared memory, from one rank to another.
//!
//! Each end has a cache line of words that only it writes. Slots follow, each a stamp and a chunk.
//! The sender publishes a chunk by its stamp, and the receiver gives the slot back by counting it
//! as taken. Both are release stores, which the other end reads with acquire loads.
//!
//! A *roomy* ring holds two whole steps, so its sender never needs the receiver to be in the same
//! step. Any other is used only in steps that both ends take in one blocking call, which they
//! [`announce`](Ring::announce) to each other.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::caching::{CAN_BYPASS, Caching, Finding, prefetch};
use super::chunks::Chunks;
use crate::ffi::SEGMENT_ALIGNMENT;
use crate::tuning::Threshold;

pub(super) const CACHE_LINE: usize = 64;

/// The fewest slots of a ring that is not roomy.
const STREAMING_SLOTS: usize = 16;

/// A ring with room to spare holds up to this many steps. Its sender then seldom asks what has been
/// taken.
const MOST_STEPS: usize = 8;

/// The processor fetches the rest of a chunk by itself, once it has seen the start being copied.
const PREFETCHED_BYTES: usize = 4 << 10;

#[repr(C, align(128))]
struct Words {
    /// How many chunks the receiver has taken.
    taken: AtomicU64,
    /// Twice the latest step, plus one if it is deferred.
    announced: AtomicU64,
    is_closed: AtomicU64,
    /// The receiver's latest [`Finding`].
    comparison: AtomicU64,
    finding: AtomicU64,
}

type Header = [Words; 2];

#[derive(Clone, Copy)]
pub(super) enum End {
    Sender,
    Receiver,
}

/// What both ends work out alike from their chunks.
#[derive(Clone, Copy)]
pub(super) struct RingSize {
    slots: usize,
    slot_bytes: usize,
    /// In one step.
    chunks: usize,
    pub(super) is_roomy: bool,
    /// The sender may bypass its cache.
    compares: bool,
}

impl RingSize {
    /// Only a ring whose steps `may_be_deferred` gains by being roomy when they are long. It takes
    /// more than it needs up to the `allowance` that its sender has chosen.
    pub(super) fn new(chunks: &Chunks, may_be_deferred: bool, allowance: usize) -> Self {
        let slot_bytes = CACHE_LINE + chunks.chunk_bytes.next_multiple_of(CACHE_LINE);
        let (count, allowed) = (chunks.count(), allowance / slot_bytes);
        let is_roomy = count <= STREAMING_SLOTS.max(allowed / 2)
            || may_be_deferred && chunks.bytes <= Threshold::RoomyBytes.get();
        let slots = match is_roomy {
            true => allowed.clamp(2 * count, MOST_STEPS * count),
            false => allowed.clamp(STREAMING_SLOTS, count - 1),
        };
        let compares = CAN_BYPASS && chunks.bytes >= Threshold::BypassBytes.get();
        Self { slots, slot_bytes, chunks: count, is_roomy, compares }
    }

    pub(super) fn bytes(self) -> usize {
        (size_of::<Header>() + self.slots * self.slot_bytes).next_multiple_of(SEGMENT_ALIGNMENT)
    }
}

/// How a step goes on a ring that is not roomy.
pub(super) enum Agreement {
    NotYet,
    Ring,
    Message,
    Closed,
}

/// One end of a ring.
pub(super) struct Ring {
    start: *mut u8,
    pub(super) size: RingSize,
    end: End,
    /// How many chunks this end has passed, and the slot of the next.
    passed: u64,
    slot: usize,
    /// What the sender last saw of `taken`.
    known_taken: u64,
    caching: Option<Caching>,
}

impl Ring {
    /// # Safety
    /// `start` is aligned, and has `size.bytes()` that were zero before either end used them. They
    /// stay mapped, and serve nothing else, until both ends have [closed](Self::close).
    pub(super) unsafe fn new(start: *mut u8, size: RingSize, end: End) -> Self {
        let caching = size.compares.then(|| Caching::new(size.slots.div_ceil(size.chunks)));
        Self { start, size, end, passed: 0, slot: 0, known_taken: 0, caching }
    }

    /// Whether both ends have closed the ring at `start`.
    ///
    /// # Safety
    /// A ring's memory is there.
    pub(super) unsafe fn is_abandoned(start: *mut u8) -> bool {
        // SAFETY: the caller's promise.
        unsafe { &*start.cast::<Header>() }.iter().all(|words| words.is_closed.load(Acquire) != 0)
    }

    #[inline]
    fn words(&self, mine: bool) -> &Words {
        // SAFETY: the ring starts with its header, which is only ever accessed atomically.
        let header = unsafe { &*self.start.cast::<Header>() };
        &header[self.end as usize ^ usize::from(!mine)]
    }

    /// The next slot's stamp and chunk.
    #[inline]
    fn next(&self) -> (&AtomicU64, *mut u8) {
        // SAFETY: the slot is within the ring, and starts with a word that is only accessed atomically.
        unsafe {
            let slot = self.start.add(size_of::<Header>() + self.slot * self.size.slot_bytes);
            (AtomicU64::from_ptr(slot.cast()), slot.add(CACHE_LINE))
        }
    }

    #[inline]
    fn pass(&mut self) {
        self.passed += 1;
        self.slot = if self.slot + 1 == self.size.slots { 0 } else { self.slot + 1 };
    }

    /// Whether the sender can [`send`](Self::send).
    #[inline]
    pub(super) fn has_room(&mut self) -> bool {
        let is_full = |ring: &Self| ring.passed - ring.known_taken == ring.size.slots as u64;
        if is_full(self) {
            self.known_taken = self.words(false).taken.load(Acquire);
        }
        !is_full(self)
    }

    /// Publishes the next slot, after `pack` has written a chunk there or failed to. It is told
    /// whether to bypass the cache.
    ///
    /// # Safety
    /// The ring [has room](Self::has_room).
    #[inline]
    pub(super) unsafe fn send(
        &mut self,
        ends_step: bool,
        pack: impl FnOnce(*mut u8, bool) -> bool,
    ) {
        let (wire, bytes) = (self.next().1, self.size.slot_bytes - CACHE_LINE);
        let bypasses = self.caching.as_ref().is_some_and(Caching::bypasses);
        let is_filled = self.timing(|| pack(wire, bypasses));
        self.next().0.store(2 * (self.passed + 1) + u64::from(is_filled), Release);
        self.pass();
        // Takes the next slot from the receiver's cache before it is needed.
        if !bypasses && self.has_room() {
            prefetch::<true>(self.next().1, bytes.min(PREFETCHED_BYTES));
        }
        if let Some((comparison, mine)) = self.end_chunk(ends_step)
            && self.words(false).comparison.load(Acquire) == comparison
        {
            let theirs = self.words(false).finding.load(Acquire) as i64;
            self.decide(mine + theirs < 0);
        }
    }

    /// Whether the receiver can [`receive`](Self::receive).
    #[inline]
    pub(super) fn has_chunk(&self) -> bool {
        self.next().0.load(Acquire) / 2 == self.passed + 1
    }

    /// Gives back the next slot, after `unpack` has seen its chunk. Tells whether there was one,
    /// as there is unless the sender has failed.
    ///
    /// # Safety
    /// The ring [has a chunk](Self::has_chunk).
    #[inline]
    pub(super) unsafe fn receive(&mut self, ends_step: bool, unpack: impl FnOnce(*mut u8)) -> bool {
        let ((stamp, wire), bytes) = (self.next(), self.size.slot_bytes - CACHE_LINE);
        let is_filled = stamp.load(Acquire) % 2 == 1;
        if is_filled {
            self.timing(|| {
                prefetch::<false>(wire, bytes.min(PREFETCHED_BYTES));
                unpack(wire);
            });
        }
        self.pass();
        self.words(true).taken.store(self.passed, Release);
        if let Some((comparison, finding)) = self.end_chunk(ends_step) {
            self.words(true).finding.store(finding as u64, Release);
            self.words(true).comparison.store(comparison, Release);
            self.decide(false);
        }
        is_filled
    }

    #[inline]
    fn timing<V>(&mut self, copy: impl FnOnce() -> V) -> V {
        let started = self.caching.as_ref().and_then(Caching::start_clock);
        let value = copy();
        if let (Some(caching), Some(started)) = (&mut self.caching, started) {
            caching.stop_clock(started);
        }
        value
    }

    #[inline]
    fn end_chunk(&mut self, ends_step: bool) -> Option<Finding> {
        self.caching.as_mut().filter(|_| ends_step)?.end_step()
    }

    fn decide(&mut self, changes: bool) {
        self.caching.iter_mut().for_each(|caching| caching.decide(changes));
    }

    pub(super) fn announce(&self, step: u64, is_deferred: bool) {
        self.words(true).announced.store(2 * step + u64::from(is_deferred), Release);
    }

    /// For an end that has announced `step` as blocking. The other end cannot have left that step
    /// by the ring, which is too short for it to finish alone.
    pub(super) fn agreement(&self, step: u64) -> Agreement {
        let is_closed = self.is_closed();
        match self.words(false).announced.load(Acquire).cmp(&(2 * step)) {
            std::cmp::Ordering::Less if is_closed => Agreement::Closed,
            std::cmp::Ordering::Less => Agreement::NotYet,
            std::cmp::Ordering::Equal => Agreement::Ring,
            std::cmp::Ordering::Greater => Agreement::Message,
        }
    }

    /// Whether the other end has closed. All that it did before is then visible.
    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.words(false).is_closed.load(Acquire) != 0
    }

    pub(super) fn close(self) {
        self.words(true).is_closed.store(1, Release);
    }
}
