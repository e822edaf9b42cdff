//! Advice to the kernel about large new allocations.

/// From this size new memory asks for huge pages. The allocator keeps smaller blocks mapped.
const HUGE_PAGE_BYTES: usize = 32 << 20;

/// Asks for huge pages behind memory that is about to be filled for the first time. Faulting in
/// small ones costs several times as much as the transfer that fills them.
#[inline]
pub(crate) fn will_fill<T>(memory: &mut [T]) {
    if size_of_val(memory) >= HUGE_PAGE_BYTES {
        advise(memory);
    }
}

#[cfg(all(feature = "comm", target_os = "linux", not(miri)))]
fn advise<T>(memory: &mut [T]) {
    use rustix::mm::{Advice, madvise};

    /// A multiple of the size of a small page on every processor.
    const ALIGN: usize = 256 << 10;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().wrapping_neg() % ALIGN;
    let len = size_of_val(memory).saturating_sub(skipped) / ALIGN * ALIGN;
    // SAFETY: the pages are ours, and this advice changes neither their contents nor their rights.
    // A kernel without huge pages refuses it, which does no harm.
    _ = unsafe { madvise(start.wrapping_add(skipped).cast(), len, Advice::LinuxHugepage) };
}

#[cfg(not(all(feature = "comm", target_os = "linux", not(miri))))]
fn advise<T>(_: &mut [T]) {}
