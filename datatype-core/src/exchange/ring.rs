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

use super::chunks::Chunks;
use crate::ffi::SEGMENT_ALIGNMENT;
use crate::tuning::Threshold;

const CACHE_LINE: usize = 64;

/// The slots of a ring that is not roomy.
const STREAMING_SLOTS: usize = 16;

/// A ring for small steps holds this many, so that the sender seldom asks what has been taken.
const SMALL_RING_SLOTS: usize = 16;
const SMALL_RING_BYTES: usize = 16 << 10;

#[repr(C, align(128))]
struct Words {
    /// How many chunks the receiver has taken.
    taken: AtomicU64,
    /// Twice the latest step, plus one if it is deferred.
    announced: AtomicU64,
    is_closed: AtomicU64,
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
    pub(super) is_roomy: bool,
}

impl RingSize {
    /// Only a ring whose steps `may_be_deferred` gains by being roomy when they are long.
    pub(super) fn new(chunks: &Chunks, may_be_deferred: bool) -> Self {
        let slot_bytes = CACHE_LINE + chunks.chunk_bytes.next_multiple_of(CACHE_LINE);
        let is_roomy = chunks.count() <= STREAMING_SLOTS
            || may_be_deferred && chunks.bytes <= Threshold::RoomyBytes.get();
        let least = (SMALL_RING_BYTES / slot_bytes).min(SMALL_RING_SLOTS);
        let slots = if is_roomy { least.max(2 * chunks.count()) } else { STREAMING_SLOTS };
        Self { slots, slot_bytes, is_roomy }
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
}

impl Ring {
    /// # Safety
    /// `start` is aligned, and has `size.bytes()` that were zero before either end used them. They
    /// stay mapped, and serve nothing else, until both ends have [closed](Self::close).
    pub(super) unsafe fn new(start: *mut u8, size: RingSize, end: End) -> Self {
        Self { start, size, end, passed: 0, slot: 0, known_taken: 0 }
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

    /// Where the sender may write a chunk, unless the ring is full.
    #[inline]
    pub(super) fn room(&mut self) -> Option<*mut u8> {
        let is_full = |ring: &Self| ring.passed - ring.known_taken == ring.size.slots as u64;
        if is_full(self) {
            self.known_taken = self.words(false).taken.load(Acquire);
        }
        (!is_full(self)).then(|| self.next().1)
    }

    /// Hands over the slot that [`room`](Self::room) gave, with a chunk or without.
    #[inline]
    pub(super) fn publish(&mut self, is_filled: bool) {
        self.next().0.store(2 * (self.passed + 1) + u64::from(is_filled), Release);
        self.pass();
    }

    /// The next slot once it is published: its chunk, or `None` if the sender has failed.
    #[inline]
    pub(super) fn peek(&self) -> Option<Option<*mut u8>> {
        let (stamp, chunk) = self.next();
        let stamp = stamp.load(Acquire);
        (stamp / 2 == self.passed + 1).then_some((stamp % 2 == 1).then_some(chunk))
    }

    /// Gives back the slot that [`peek`](Self::peek) saw.
    #[inline]
    pub(super) fn take(&mut self) {
        self.pass();
        self.words(true).taken.store(self.passed, Release);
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
