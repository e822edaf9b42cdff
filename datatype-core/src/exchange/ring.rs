//! A queue of chunks in shared memory, from one rank to another.
//!
//! Each end has a cache line of words that only it writes. Slots follow, each a stamp and a chunk.
//! The sender publishes a chunk by its stamp, and the receiver gives the slot back by counting it
//! as taken. Both are release stores, which the other end reads with acquire loads.
//!
//! A *buffering* ring holds two whole steps, so its sender never needs the receiver to be in the
//! same step. A *streaming* ring holds less than one. It is used only in steps that both ends take in
//! one blocking call, which they [`announce`](Ring::announce) to each other.

use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::buffer::CACHE_LINE;
use super::caching::{CAN_BYPASS, Caching, Finding};
use super::chunks::Chunks;
use crate::collective::{Host, Lease, Place};
use crate::layout::Fingerprint;
use crate::memory::{Byte, Written};
use crate::tuning::Threshold;

/// The processor fetches the rest of a chunk by itself, once it has seen the start being copied.
const PREFETCHED_BYTES: usize = 4 << 10;

#[repr(C, align(128))]
struct Words {
    /// How many chunks the receiver has taken.
    taken: AtomicU64,
    /// Twice the latest step, plus one if it is deferred.
    announced: AtomicU64,
    /// The receiver's latest [`Finding`].
    comparison: AtomicU64,
    finding: AtomicU64,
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
        let slot_bytes = CACHE_LINE + chunks.chunk_bytes.next_multiple_of(CACHE_LINE);
        Self { slots, slot_bytes, is_buffering }
    }

    fn bytes(self) -> usize {
        self.slots.saturating_mul(self.slot_bytes).saturating_add(size_of::<RingHeader>())
    }

    /// For the lease, which so makes sure that the two ends agree.
    fn key(self) -> u64 {
        Fingerprint::new().word(self.slots as u64).word(self.slot_bytes as u64).finish()
    }
}

/// How a step goes on a streaming ring.
pub(super) enum Agreement {
    NotYet,
    Ring,
    Message,
    Closed,
}

/// One end of a ring, which dropping it closes.
pub(super) struct Ring<const RECEIVES: bool> {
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
    fn new(lease: Lease, size: RingSize, chunks: &Chunks) -> Self {
        let may_bypass = CAN_BYPASS && chunks.bytes >= Threshold::BypassBytes.get();
        let caching = may_bypass.then(|| Caching::new(size.slots.div_ceil(chunks.count())));
        Self { lease, size, passed: 0, slot: 0, known_taken: 0, caching }
    }

    #[inline]
    pub(super) fn is_buffering(&self) -> bool {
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

    /// The next slot's stamp and chunk.
    #[inline]
    fn next(&self) -> (&AtomicU64, *mut [Byte]) {
        // SAFETY: the slot is within the ring, and starts with a word that is only accessed atomically.
        unsafe {
            let slots = self.lease.start().add(size_of::<RingHeader>());
            let slot = slots.add(self.slot * self.size.slot_bytes);
            let (wire, bytes) = (slot.add(CACHE_LINE), self.size.slot_bytes - CACHE_LINE);
            (AtomicU64::from_ptr(slot.cast()), ptr::slice_from_raw_parts_mut(wire.cast(), bytes))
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

    pub(super) fn announce(&self, step: u64, is_deferred: bool) {
        self.mine().announced.store(2 * step + u64::from(is_deferred), Release);
    }

    /// For an end that has announced `step` as blocking. The other end cannot have left that step
    /// by the ring, which is too short for it to finish alone.
    pub(super) fn agreement(&self, step: u64) -> Agreement {
        let is_closed = self.is_closed();
        match self.theirs().announced.load(Acquire).cmp(&(2 * step)) {
            std::cmp::Ordering::Less if is_closed => Agreement::Closed,
            std::cmp::Ordering::Less => Agreement::NotYet,
            std::cmp::Ordering::Equal => Agreement::Ring,
            std::cmp::Ordering::Greater => Agreement::Message,
        }
    }

    /// Whether the other end has closed. All that it did before is then visible.
    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.lease.is_deserted()
    }
}

impl Ring<false> {
    /// A new ring in this rank's segment, if that has room.
    pub(super) fn carve(host: &Host, chunks: &Chunks, slots: usize) -> Option<Self> {
        let size = RingSize::new(chunks, slots);
        Some(Self::new(host.carve(size.bytes(), size.key())?, size, chunks))
    }

    pub(super) fn place(&self) -> Place {
        self.lease.place()
    }

    pub(super) fn slots(&self) -> usize {
        self.size.slots
    }

    /// Gives back a ring whose other end will not be opened.
    pub(super) fn withdraw(self) {
        self.lease.withdraw();
    }

    /// Whether the sender can [`send`](Self::send).
    #[inline]
    pub(super) fn has_room(&mut self) -> bool {
        let is_full = |ring: &Self| ring.passed - ring.known_taken == ring.size.slots as u64;
        if is_full(self) {
            self.known_taken = self.theirs().taken.load(Acquire);
        }
        !is_full(self)
    }

    /// Publishes the next slot, after `pack` has written a chunk there or failed to. It is told
    /// whether to bypass the cache. Without room, this does nothing and gives `false`.
    #[inline]
    pub(super) fn send(
        &mut self,
        ends_step: bool,
        pack: impl FnOnce(&mut [Byte], bool) -> bool,
    ) -> bool {
        if !self.has_room() {
            return false;
        }
        // SAFETY: the receiver has given the slot back, and leaves it alone until it is stamped.
        let wire = unsafe { &mut *self.next().1 };
        let bypasses = self.caching.as_ref().is_some_and(Caching::bypasses);
        let is_filled = self.timing(|| pack(wire, bypasses));
        self.next().0.store(2 * (self.passed + 1) + u64::from(is_filled), Release);
        self.pass();
        // Takes the next slot from the receiver's cache before it is needed.
        if !bypasses && self.has_room() {
            prefetch::<true>(self.next().1);
        }
        if let Some((comparison, mine)) = self.end_chunk(ends_step)
            && self.theirs().comparison.load(Acquire) == comparison
        {
            let theirs = self.theirs().finding.load(Acquire) as i64;
            self.decide(mine + theirs < 0);
        }
        true
    }
}

impl Ring<true> {
    /// The other end of a ring that a neighbour has [carved](Ring::carve).
    pub(super) fn open(host: &Host, chunks: &Chunks, slots: usize, place: Place) -> Self {
        let size = RingSize::new(chunks, slots);
        Self::new(host.open(place, size.bytes(), size.key()), size, chunks)
    }

    /// Whether the receiver can [`receive`](Self::receive).
    #[inline]
    pub(super) fn has_chunk(&self) -> bool {
        self.next().0.load(Acquire) / 2 == self.passed + 1
    }

    /// Once the next slot has come, gives it back after `unpack` has seen its chunk. Tells whether
    /// there was one, as there is unless the sender has failed.
    #[inline]
    pub(super) fn receive(
        &mut self,
        ends_step: bool,
        unpack: impl FnOnce(&[Byte], Written),
    ) -> Option<bool> {
        let (stamp, wire) = self.next();
        let stamp = Some(stamp.load(Acquire)).filter(|stamp| stamp / 2 == self.passed + 1)?;
        let is_filled = stamp % 2 == 1;
        if is_filled {
            self.timing(|| {
                prefetch::<false>(wire);
                // SAFETY: the sender has filled the slot, and leaves it alone until it is taken.
                unsafe { unpack(&*wire, Written::new()) };
            });
        }
        self.pass();
        self.mine().taken.store(self.passed, Release);
        if let Some((comparison, finding)) = self.end_chunk(ends_step) {
            self.mine().finding.store(finding as u64, Release);
            self.mine().comparison.store(comparison, Release);
            self.decide(false);
        }
        Some(is_filled)
    }
}

/// Asks for all the cache lines of a chunk at once, where a copy would wait for a few at a time.
#[inline]
fn prefetch<const TO_WRITE: bool>(chunk: *const [Byte]) {
    let (start, bytes) = (chunk.cast::<u8>(), chunk.len().min(PREFETCHED_BYTES));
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
