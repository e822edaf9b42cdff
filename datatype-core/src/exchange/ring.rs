//! A queue of chunks in shared memory, from one rank to another.
//!
//! Each end has a cache line of words that only it writes. Slots follow, each a stamp and a chunk.
//! The sender publishes a chunk by its stamp, and the receiver gives the slot back by counting it
//! as taken. Both are release stores, which the other end reads with acquire loads.
//!
//! A *roomy* ring holds two whole steps, so its sender never needs the receiver to be in the same
//! step. Any other is used only in steps that both ends take in one blocking call, which they
//! [`announce`](Ring::announce) to each other.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{ptr, thread};

use super::buffer::CACHE_LINE;
use super::caching::{CAN_BYPASS, Caching, Finding};
use super::chunks::Chunks;
use crate::error::Result;
use crate::ffi::{Comm, Permit, SEGMENT_ALIGNMENT, Window};
use crate::layout::Fingerprint;
use crate::memory::{Byte, Written};
use crate::tuning::Threshold;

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
    /// The ring's [seal](RingSize::seal), then [`OPEN`], then [`CLOSED`].
    state: AtomicU64,
    /// The receiver's latest [`Finding`].
    comparison: AtomicU64,
    finding: AtomicU64,
}

const OPEN: u64 = 0;
const CLOSED: u64 = 1;

/// The sender's words, and the receiver's.
type RingHeader = [Words; 2];

/// What both ends work out alike from their chunks.
#[derive(Clone, Copy)]
pub(super) struct RingSize {
    slots: usize,
    slot_bytes: usize,
    /// In one step.
    chunks: usize,
    is_roomy: bool,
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
        (size_of::<RingHeader>() + self.slots * self.slot_bytes).next_multiple_of(SEGMENT_ALIGNMENT)
    }

    /// Marks an end of such a ring that nobody has opened.
    fn seal(self) -> u64 {
        Fingerprint::new().word(self.slots as u64).word(self.slot_bytes as u64).finish() | 2
    }
}

/// This process's part of a window, which holds the rings that it sends by. Like any memory that is
/// shared, it trusts the other processes to run this same code.
pub(super) struct Segment {
    /// Shared with this process's open ends.
    window: Arc<Window>,
    rank: usize,
    bytes: usize,
    /// The offset and size of each ring, in order.
    rings: Vec<(usize, usize)>,
}

impl Segment {
    /// Collective, as [`Window::allocate`].
    pub(super) fn allocate(host: Comm<'_>, bytes: usize) -> Result<Self> {
        let (window, rank) = (Arc::new(Window::allocate(host, bytes)?), host.rank as usize);
        // Takes the pages now, so that the next build sees how many are left.
        // SAFETY: nobody else knows of the segment yet.
        unsafe { window.address(rank, 0..bytes).write_bytes(0, bytes) };
        Ok(Self { window, rank, bytes, rings: Vec::new() })
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rings.is_empty()
    }

    /// Sets up a ring in the first gap that holds it, and gives its rank and offset.
    pub(super) fn reserve(&mut self, size: RingSize) -> Option<(usize, usize)> {
        let bytes = size.bytes();
        let ends = [0].into_iter().chain(self.rings.iter().map(|(offset, len)| offset + len));
        let starts = self.rings.iter().map(|&(offset, _)| offset).chain([self.bytes]);
        let (nth, (offset, _)) = ends.zip(starts).enumerate().find(|(_, (a, b))| b - a >= bytes)?;
        self.rings.insert(nth, (offset, bytes));
        let start = self.window.address(self.rank, offset..offset + bytes);
        // SAFETY: no rank uses a gap, which is aligned.
        let header = unsafe {
            start.write_bytes(0, bytes);
            &*start.cast::<RingHeader>()
        };
        header.iter().for_each(|words| words.state.store(size.seal(), Release));
        Some((self.rank, offset))
    }

    /// # Panics
    /// Unless a ring of that size has been reserved there, and this end of it is yet to be opened.
    pub(super) fn open<const RECEIVES: bool>(
        &self,
        (rank, offset): (usize, usize),
        size: RingSize,
    ) -> Ring<RECEIVES> {
        let start = self.window.address(rank, offset..offset + size.bytes());
        assert!(start.cast::<RingHeader>().is_aligned());
        // SAFETY: the memory is mapped and initialised, and is only read unless it has the seal.
        let state = unsafe { &(*start.cast::<RingHeader>())[usize::from(RECEIVES)].state };
        let opened = state.compare_exchange(size.seal(), OPEN, Acquire, Acquire);
        assert!(opened.is_ok(), "the two ends of a ring disagree about it");
        let caching = size.compares.then(|| Caching::new(size.slots.div_ceil(size.chunks)));
        let _window = Arc::clone(&self.window);
        Ring { start, size, passed: 0, slot: 0, known_taken: 0, caching, _window }
    }

    /// Frees the room of the rings that both ends have closed.
    pub(super) fn forget_abandoned_rings(&mut self) {
        self.rings.retain(|&(offset, bytes)| {
            let start = self.window.address(self.rank, offset..offset + bytes);
            // SAFETY: a ring starts with its header, which is only ever accessed atomically.
            let header = unsafe { &*start.cast::<RingHeader>() };
            header.iter().any(|words| words.state.load(Acquire) != CLOSED)
        });
    }

    /// Collective, once this process has closed its ends of all the window's rings.
    pub(super) fn free(self, permit: Permit) -> Result<()> {
        // Another thread may have closed its end, and not yet let go.
        while Arc::strong_count(&self.window) > 1 {
            thread::yield_now();
        }
        Arc::into_inner(self.window).expect("only a segment shares its window").free(permit)
    }
}

/// How a step goes on a ring that is not roomy.
pub(super) enum Agreement {
    NotYet,
    Ring,
    Message,
    Closed,
}

/// One end of a ring, which dropping it closes.
pub(super) struct Ring<const RECEIVES: bool> {
    start: *mut u8,
    size: RingSize,
    /// How many chunks this end has passed, and the slot of the next.
    passed: u64,
    slot: usize,
    /// What the sender last saw of `taken`.
    known_taken: u64,
    caching: Option<Caching>,
    _window: Arc<Window>,
}

// SAFETY: the memory belongs to the process.
unsafe impl<const RECEIVES: bool> Send for Ring<RECEIVES> {}

impl<const RECEIVES: bool> Ring<RECEIVES> {
    #[inline]
    pub(super) fn is_roomy(&self) -> bool {
        self.size.is_roomy
    }

    #[inline]
    fn words(&self, mine: bool) -> &Words {
        // SAFETY: the ring starts with its header, which is only ever accessed atomically.
        let header = unsafe { &*self.start.cast::<RingHeader>() };
        &header[usize::from(RECEIVES == mine)]
    }

    /// The next slot's stamp and chunk.
    #[inline]
    fn next(&self) -> (&AtomicU64, *mut [Byte]) {
        // SAFETY: the slot is within the ring, and starts with a word that is only accessed atomically.
        unsafe {
            let slot = self.start.add(size_of::<RingHeader>() + self.slot * self.size.slot_bytes);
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
        self.words(false).state.load(Acquire) == CLOSED
    }
}

impl Ring<false> {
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
            && self.words(false).comparison.load(Acquire) == comparison
        {
            let theirs = self.words(false).finding.load(Acquire) as i64;
            self.decide(mine + theirs < 0);
        }
        true
    }
}

impl Ring<true> {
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
        self.words(true).taken.store(self.passed, Release);
        if let Some((comparison, finding)) = self.end_chunk(ends_step) {
            self.words(true).finding.store(finding as u64, Release);
            self.words(true).comparison.store(comparison, Release);
            self.decide(false);
        }
        Some(is_filled)
    }
}

impl<const RECEIVES: bool> Drop for Ring<RECEIVES> {
    fn drop(&mut self) {
        self.words(true).state.store(CLOSED, Release);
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
