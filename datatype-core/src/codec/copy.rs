//! Copies of short blocks, where a call to `memcpy` would cost more than the bytes.

use crate::memory::Byte;

/// # Safety
/// `to` is writable for `from.len()` bytes, apart from `from`.
#[inline(always)]
pub(super) unsafe fn copy_bytes(from: &[Byte], to: *mut Byte) {
    // SAFETY: the caller's promise. Each range lies between the chunk's size and four times that.
    unsafe {
        match from.len() {
            16..=64 => copy_overlapping::<16>(from, to),
            4..16 => copy_overlapping::<4>(from, to),
            len => from.as_ptr().copy_to_nonoverlapping(to, len),
        }
    }
}

/// Four moves of `N` bytes that may overlap, and so need no branch on the length.
///
/// # Safety
/// As [`copy_bytes`], and the length is from `N` to `4 * N`.
#[inline(always)]
unsafe fn copy_overlapping<const N: usize>(from: &[Byte], to: *mut Byte) {
    let last = from.len() - N;
    for offset in [0, N.min(last), (2 * N).min(last), last] {
        // SAFETY: the chunk ends within the length.
        unsafe { from.as_ptr().add(offset).copy_to_nonoverlapping(to.add(offset), N) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_copied_exactly() {
        let bytes: Vec<u8> = (1..=100).collect();
        let from: Vec<Byte> = bytes.iter().copied().map(Byte::new).collect();
        for len in 0..=bytes.len() {
            let mut to = [0u8; 102];
            // SAFETY: `to` has room after its first byte.
            unsafe { copy_bytes(&from[..len], to[1..].as_mut_ptr().cast()) };
            assert_eq!(to[1..=len], bytes[..len]);
            assert!(to[0] == 0 && to[len + 1..].iter().all(|&byte| byte == 0));
        }
    }
}
