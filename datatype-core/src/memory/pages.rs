//! Advice to the kernel about large new allocations.

use super::Byte;
use crate::tuning::Threshold;

/// Asks for huge pages behind memory that is about to be filled for the first time. Faulting in
/// small ones costs several times as much as the transfer that fills them.
#[inline]
pub(crate) fn will_fill(memory: &mut [Byte]) {
    if memory.len() >= Threshold::HugePageBytes.get() {
        advise(memory);
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
fn advise(memory: &mut [Byte]) {
    use std::ffi::{c_int, c_void};

    const MADV_HUGEPAGE: c_int = 14;
    /// A multiple of the size of a small page on every processor.
    const ALIGN: usize = 256 << 10;
    unsafe extern "C" {
        fn madvise(start: *mut c_void, len: usize, advice: c_int) -> c_int;
    }
    let Some(pages) = memory.get_mut(memory.as_ptr().align_offset(ALIGN)..) else { return };
    // SAFETY: the pages are ours, and this advice changes neither their contents nor their rights.
    // A kernel without huge pages refuses it, which does no harm.
    unsafe { madvise(pages.as_mut_ptr().cast(), pages.len() / ALIGN * ALIGN, MADV_HUGEPAGE) };
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn advise(_: &mut [Byte]) {}
