//! Copies of short blocks, where a call to `memcpy` would cost more than the bytes.

use crate::base::memory::Byte;

/// `to.copy_from_slice(from)`.
#[inline(always)]
pub(in crate::types::codec) fn copy_bytes(from: &[Byte], to: &mut [Byte]) {
    assert!(from.len() == to.len());
    match from.len() {
        16..=64 => copy_overlapping::<16>(from, to),
        4..16 => copy_overlapping::<4>(from, to),
        _ => to.copy_from_slice(from),
    }
}

/// From `N` to `4 * N` bytes, in four moves that may overlap and so need no branch on the length.
#[inline(always)]
fn copy_overlapping<const N: usize>(from: &[Byte], to: &mut [Byte]) {
    // Counted by their ends, the chunks need no bounds checks. As arrays, they are not merged with
    // the call to `memcpy`.
    for end in [N, (2 * N).min(from.len()), (3 * N).min(from.len()), from.len()] {
        if let (Some(from), Some(to)) = (from[..end].last_chunk::<N>(), to[..end].last_chunk_mut())
        {
            *to = *from;
        }
    }
}

#[cfg(test)]
#[allow(unsafe_code)]
mod tests {
    use super::*;
    use crate::base::memory::{as_bytes, assume_initialised};

    #[test]
    fn every_length_is_copied_exactly() {
        let bytes: Vec<u8> = (1..=100).collect();
        let from = as_bytes(&bytes);
        for len in 0..=bytes.len() {
            let mut to = [Byte::new(0); 102];
            copy_bytes(&from[..len], &mut to[1..=len]);
            // SAFETY: it began as zeros, and has been given only numbers.
            let to = unsafe { assume_initialised(&to) };
            assert_eq!(to[1..=len], bytes[..len]);
            assert!(to[0] == 0 && to[len + 1..].iter().all(|&byte| byte == 0));
        }
    }
}
