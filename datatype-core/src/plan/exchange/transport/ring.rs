//! A queue of chunks in shared memory, from one rank to another.
//!
//! Each end has a cache line of words that only it writes. Slots follow, each a stamp and a chunk.
//! The sender publishes a chunk by its stamp, and the receiver gives the slot back by counting it
//! as taken. Both are release stores, which the other end reads with acquire loads.
//!
//! A *buffering* ring holds two whole steps, so its sender never needs the receiver to be in the
//! same step. A *streaming* ring holds less than one. It is used only in steps that both ends take in
//! one blocking call, which they [`announce`](Ring::announce) to each other. A ring of *frames* knows
//! nothing of steps, since each chunk tells its own length.

use std::cmp::Ordering;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::caching::{CAN_BYPASS, Caching, Finding};
use crate::base::memory::{Byte, CACHE_LINE, assume_initialised};
use crate::engine::collective::{Host, Lease, Place};
use crate::plan::exchange::cells::Chunks;
use crate::plan::exchange::direction::{RECEIVER, SENDER};
use crate::types::layout::Fingerprint;

/// From this size of a step, the sender tries writing past its cache.
const BYPASS_BYTES: usize = 2 << 10;

/// The processor fetches the rest of a chunk by itself, once it has seen the start being copied.
const PREFETCHED_BYTES: usize = 4 << 10;

/// A number and a flag in one word, so that one store publishes both. Words compare by number first.
#[inline]
fn flagged(number: u64, flag: bool) -> u64 {
    2 * number + u64::from(flag)
}

/// What one end tells the other.
#[repr(C, align(128))]
struct Words {
    /// How many chunks the receiver has taken.
    taken: AtomicU64,
    /// The latest step's number, [`flagged`] if it is deferred.
    announced: AtomicU64,
    /// The receiver's latest [`Finding`].
    comparison: AtomicU64,
    loss: AtomicU64,
}

#[repr(C)]
struct RingHeader {
    sender: Words,
    receiver: Words,
}

/// What both ends work out alike, from their chunks and the sender's choice of slots.
#[derive(Clone, Copy)]
struct RingSize {
    slots: usize,
    slot_bytes: usize,
    is_buffering: bool,
}

impl RingSize {
    fn new(chunks: &Chunks, slots: usize) -> Self {
        let is_buffering = slots >= 2 * chunks.count();
        assert!(is_buffering || (1..chunks.count()).contains(&slots));
        let slot_bytes = CACHE_LINE + chunks.chunk_bytes().next_multiple_of(CACHE_LINE);
        Self { slots, slot_bytes, is_buffering }
    }

    fn of_frames(frame_bytes: usize, slots: usize) -> Self {
        let slot_bytes = CACHE_LINE + frame_bytes.next_multiple_of(CACHE_LINE);
        Self { slots, slot_bytes, is_buffering: false }
    }

    fn bytes(self) -> usize {
        self.slots.saturating_mul(self.slot_bytes).saturating_add(size_of::<RingHeader>())
    }

    /// For the lease, which so makes sure that the two ends agree.
    fn key(self) -> u64 {
        Fingerprint::new().word(self.slots as u64).word(self.slot_bytes as u64).finish()
    }
}

/// What carries a step of a link that has a streaming ring.
pub(crate) enum Carrier {
    /// The other end has yet to announce the step.
    Unknown,
    Ring,
    Message,
    /// The other end has dropped its plan.
    Closed,
}

struct Slot<'a> {
    /// The number of the chunk that it holds, counted from 1. It is [`flagged`] unless the sender
    /// failed to pack that.
    stamp: &'a AtomicU64,
    chunk: *mut [Byte],
}

/// What the receiver finds in its next slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Chunk,
    /// The sender's step has failed.
    Failure,
}

/// One end of a ring, which dropping it closes.
pub(crate) struct Ring<const RECEIVES: bool> {
    lease: Lease,
    size: RingSize,
    /// How many chunks this end has passed, and the slot of the next.
    passed: u64,
    slot: usize,
    /// What the sender last saw of `taken`.
    known_taken: u64,
    caching: Option<Caching>,
}

impl<const RECEIVES: bool> Ring<RECEIVES> {
    /// Only steps that all have the same `chunks` can be compared, and so be written past the cache.
    fn new(lease: Lease, size: RingSize, chunks: Option<&Chunks>) -> Self {
        let chunks = chunks.filter(|chunks| CAN_BYPASS && chunks.bytes() >= BYPASS_BYTES);
        let caching = chunks.map(|chunks| Caching::new(size.slots.div_ceil(chunks.count())));
        Self { lease, size, passed: 0, slot: 0, known_taken: 0, caching }
    }

    #[inline]
    pub(crate) fn is_buffering(&self) -> bool {
        self.size.is_buffering
    }

    #[inline]
    fn header(&self) -> &RingHeader {
        // SAFETY: the ring starts with its header, which is only ever accessed atomically.
        unsafe { &*self.lease.start().cast::<RingHeader>() }
    }

    #[inline]
    fn mine(&self) -> &Words {
        if RECEIVES { &self.header().receiver } else { &self.header().sender }
    }

    #[inline]
    fn theirs(&self) -> &Words {
        if RECEIVES { &self.header().sender } else { &self.header().receiver }
    }

    #[inline]
    fn next_slot(&self) -> Slot<'_> {
        self.slot_at(self.slot)
    }

    #[inline]
    fn slot_at(&self, index: usize) -> Slot<'_> {
        assert!(index < self.size.slots);
        let slot_bytes = self.size.slot_bytes;
        // SAFETY: the slot is within the ring, and starts with a word that is only accessed atomically.
        unsafe {
            let start = self.lease.start().add(size_of::<RingHeader>() + index * slot_bytes);
            let chunk = start.add(CACHE_LINE).cast();
            Slot {
                stamp: AtomicU64::from_ptr(start.cast()),
                chunk: ptr::slice_from_raw_parts_mut(chunk, slot_bytes - CACHE_LINE),
            }
        }
    }

    #[inline]
    fn pass(&mut self) {
        self.passed += 1;
        self.slot = if self.slot + 1 == self.size.slots { 0 } else { self.slot + 1 };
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

    pub(crate) fn announce(&self, step: u64, is_deferred: bool) {
        self.mine().announced.store(flagged(step, is_deferred), Release);
    }

    /// For an end that has announced `step` as blocking. If the other end has announced a later one,
    /// it took this one by message: the ring is too short for either to finish a step alone.
    pub(crate) fn carrier(&self, step: u64) -> Carrier {
        let is_closed = self.is_closed();
        match self.theirs().announced.load(Acquire).cmp(&flagged(step, false)) {
            Ordering::Less if is_closed => Carrier::Closed,
            Ordering::Less => Carrier::Unknown,
            Ordering::Equal => Carrier::Ring,
            Ordering::Greater => Carrier::Message,
        }
    }

    /// Whether the other end has closed. All that it did before is then visible.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.lease.is_deserted()
    }
}

impl Ring<SENDER> {
    /// A new ring in this rank's segment, if that has room.
    pub(crate) fn carve(host: &Host, chunks: &Chunks, slots: usize) -> Option<Self> {
        Self::carve_sized(host, RingSize::new(chunks, slots), Some(chunks))
    }

    pub(crate) fn carve_for_frames(host: &Host, frame_bytes: usize, slots: usize) -> Option<Self> {
        Self::carve_sized(host, RingSize::of_frames(frame_bytes, slots), None)
    }

    fn carve_sized(host: &Host, size: RingSize, chunks: Option<&Chunks>) -> Option<Self> {
        // A chunk is written before it is read, so only the header and the stamps need zeros.
        let clear = |bytes: &mut [Byte]| {
            let (header, slots) = bytes.split_at_mut(size_of::<RingHeader>());
            header.fill(Byte::new(0));
            for slot in slots.chunks_exact_mut(size.slot_bytes) {
                slot[..size_of::<AtomicU64>()].fill(Byte::new(0));
            }
        };
        Some(Self::new(host.carve(size.bytes(), size.key(), clear)?, size, chunks))
    }

    pub(crate) fn place(&self) -> Place {
        self.lease.place()
    }

    pub(crate) fn slots(&self) -> usize {
        self.size.slots
    }

    /// Gives back a ring whose other end will not be opened.
    pub(crate) fn withdraw(self) {
        self.lease.withdraw();
    }

    /// Whether the sender can [`send`](Self::send).
    #[inline]
    pub(crate) fn has_room(&mut self) -> bool {
        let is_full = |ring: &Self| ring.passed - ring.known_taken == ring.size.slots as u64;
        if is_full(self) {
            self.known_taken = self.theirs().taken.load(Acquire);
        }
        !is_full(self)
    }

    /// Publishes the next slot, after `pack` has written a chunk there or failed to. It is told
    /// whether to bypass the cache. Without room, this does nothing and gives `false`.
    #[inline]
    pub(crate) fn send(
        &mut self,
        ends_step: bool,
        pack: impl FnOnce(&mut [Byte], bool) -> bool,
    ) -> bool {
        if !self.has_room() {
            return false;
        }
        // SAFETY: the receiver has given the slot back, and leaves it alone until it is stamped.
        let wire = unsafe { &mut *self.next_slot().chunk };
        let bypasses = self.caching.as_ref().is_some_and(Caching::bypasses);
        let is_filled = self.timing(|| pack(wire, bypasses));
        self.next_slot().stamp.store(flagged(self.passed + 1, is_filled), Release);
        self.pass();
        // Takes the next slot from the receiver's cache before it is needed.
        if !bypasses && self.has_room() {
            prefetch::<true>(self.next_slot().chunk);
        }
        if let Some(mine) = self.end_chunk(ends_step)
            && self.theirs().comparison.load(Acquire) == mine.comparison
        {
            let their_loss = self.theirs().loss.load(Acquire) as i64;
            self.decide(mine.loss + their_loss < 0);
        }
        true
    }
}

impl Ring<RECEIVER> {
    /// The other end of a ring that a neighbour has [carved](Ring::carve).
    pub(crate) fn open(host: &Host, chunks: &Chunks, slots: usize, place: Place) -> Self {
        let size = RingSize::new(chunks, slots);
        Self::new(host.open(place, size.bytes(), size.key()), size, Some(chunks))
    }

    pub(crate) fn open_for_frames(
        host: &Host,
        frame_bytes: usize,
        slots: usize,
        place: Place,
    ) -> Self {
        let size = RingSize::of_frames(frame_bytes, slots);
        Self::new(host.open(place, size.bytes(), size.key()), size, None)
    }

    /// `None` until the sender has published the next slot.
    #[inline]
    pub(crate) fn peek(&self) -> Option<Contents> {
        match self.next_slot().stamp.load(Acquire) {
            stamp if stamp == flagged(self.passed + 1, true) => Some(Contents::Chunk),
            stamp if stamp == flagged(self.passed + 1, false) => Some(Contents::Failure),
            _ => None,
        }
    }

    /// Whether the next `count` chunks, which the ring can hold, have all been published.
    pub(crate) fn has_chunks(&self, count: usize) -> bool {
        let last = self.slot_at((self.slot + count - 1) % self.size.slots);
        last.stamp.load(Acquire) >= flagged(self.passed + count as u64, false)
    }

    /// Takes the next slot if it has come, and gives it back after `unpack` has seen any chunk in it.
    #[inline]
    pub(crate) fn receive(
        &mut self,
        ends_step: bool,
        unpack: impl FnOnce(&[u8]),
    ) -> Option<Contents> {
        let contents = self.peek()?;
        if contents == Contents::Chunk {
            let wire = self.next_slot().chunk;
            self.timing(|| {
                prefetch::<false>(wire);
                // SAFETY: the slot was zeroed when it got its pages, and only the sender has written
                // it since, who leaves it alone until it is taken.
                unpack(unsafe { assume_initialised(&*wire) });
            });
        }
        self.pass();
        self.mine().taken.store(self.passed, Release);
        if let Some(Finding { comparison, loss }) = self.end_chunk(ends_step) {
            self.mine().loss.store(loss as u64, Release);
            self.mine().comparison.store(comparison, Release);
            // Only the sender acts on a comparison.
            self.decide(false);
        }
        Some(contents)
    }
}

/// Asks for all the cache lines of a chunk at once, where a copy would wait for a few at a time.
#[inline]
fn prefetch<const TO_WRITE: bool>(chunk: *const [Byte]) {
    let start = chunk.cast::<u8>();
    let bytes = chunk.len().min(PREFETCHED_BYTES);
    for line in (0..bytes).step_by(CACHE_LINE).map(|offset| start.wrapping_add(offset)) {
        // SAFETY: a prefetch changes nothing, and never faults.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            match TO_WRITE {
                true => std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, readonly)),
                false => {
                    std::arch::asm!("prefetcht0 [{}]", in(reg) line, options(nostack, readonly))
                }
            }
        }
        _ = line;
    }
}
