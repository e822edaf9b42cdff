//! A global allocator that counts the bytes of Rust's heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

/// By how many bytes the heap grew while some code ran.
pub struct Growth {
    pub at_peak: usize,
    pub at_end: usize,
}

pub fn growth_in<R>(body: impl FnOnce() -> R) -> (R, Growth) {
    let start = LIVE.load(Relaxed);
    let outer_peak = PEAK.swap(start, Relaxed);
    let result = body();
    let at_peak = PEAK.fetch_max(outer_peak, Relaxed) - start;
    (result, Growth { at_peak, at_end: LIVE.load(Relaxed).saturating_sub(start) })
}
