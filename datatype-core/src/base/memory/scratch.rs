//! Reused byte buffers for encoding, staging and packing.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use super::Byte;
use crate::base::error::{ArgumentKind, Result};

/// How many buffers one thread keeps between calls, at most.
const KEPT_BUFFERS: usize = 64;
/// The most that they hold together.
const KEPT_BYTES: usize = 128 << 20;

struct Pool {
    buffers: Vec<Vec<Byte>>,
    bytes: usize,
}

thread_local! {
    static POOL: RefCell<Pool> = const { RefCell::new(Pool { buffers: Vec::new(), bytes: 0 }) };
}

impl Pool {
    /// The latest buffer that is large enough, being the likeliest to be in cache; else any.
    #[inline]
    fn take(&mut self, capacity: usize) -> Option<Vec<Byte>> {
        let last = self.buffers.len().checked_sub(1)?;
        let index = self.buffers.iter().rposition(|buffer| buffer.capacity() >= capacity);
        let buffer = self.buffers.swap_remove(index.unwrap_or(last));
        self.bytes -= buffer.capacity();
        Some(buffer)
    }

    #[inline]
    fn keep(&mut self, buffer: Vec<Byte>) {
        let room = KEPT_BYTES.saturating_sub(self.bytes);
        if self.buffers.len() < KEPT_BUFFERS && (1..=room).contains(&buffer.capacity()) {
            self.bytes += buffer.capacity();
            self.buffers.push(buffer);
        }
    }
}

/// A buffer that returns to this thread's pool when dropped. It promises no alignment.
#[derive(Default)]
pub(crate) struct Scratch(Vec<Byte>);

impl Scratch {
    /// A buffer of `len` uninitialised bytes.
    #[inline(always)]
    pub(crate) fn new(len: usize) -> Self {
        Self::kept(len).unwrap_or_else(|| Self::fresh(Vec::with_capacity(len.max(256)), len))
    }

    /// As [`new`](Self::new), for a size that no memory of the user's vouches for.
    #[inline]
    pub(crate) fn try_new(len: usize) -> Result<Self> {
        Self::kept(len).map_or_else(|| Self::try_allocate(len), Ok)
    }

    #[cold]
    fn try_allocate(len: usize) -> Result<Self> {
        let mut buffer = Vec::new();
        buffer.try_reserve_exact(len.max(256)).map(|()| Self::fresh(buffer, len)).map_err(|_| {
            ArgumentKind::TooLarge.error(format!(
                "there is no memory for a buffer of {len} bytes; move the data in parts"
            ))
        })
    }

    fn fresh(buffer: Vec<Byte>, len: usize) -> Self {
        let mut fresh = Self::with_len(buffer, len);
        super::will_fill(&mut fresh);
        fresh
    }

    #[inline(always)]
    fn kept(len: usize) -> Option<Self> {
        let buffer = POOL.try_with(|pool| pool.borrow_mut().take(len)).ok()??;
        (buffer.capacity() >= len).then(|| Self::with_len(buffer, len))
    }

    #[inline(always)]
    fn with_len(mut buffer: Vec<Byte>, len: usize) -> Self {
        assert!(len <= buffer.capacity());
        // SAFETY: the capacity suffices, and a `MaybeUninit` needs no initialising.
        unsafe { buffer.set_len(len) };
        Self(buffer)
    }

    /// The given pieces, joined.
    pub(crate) fn joining<'a>(pieces: impl Iterator<Item = &'a [Byte]> + Clone) -> Self {
        let mut joined = Self::new(pieces.clone().map(<[Byte]>::len).sum());
        joined.clear();
        pieces.for_each(|piece| joined.extend_from_slice(piece));
        joined
    }
}

impl Deref for Scratch {
    type Target = Vec<Byte>;

    #[inline]
    fn deref(&self) -> &Vec<Byte> {
        &self.0
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<Byte> {
        &mut self.0
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        let buffer = std::mem::take(&mut self.0);
        // A thread that is ending has no pool, and just frees the buffer.
        _ = POOL.try_with(|pool| pool.borrow_mut().keep(buffer));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_reused() {
        let address = Scratch::new(5000).as_ptr();
        let _other = vec![0u8; 5000];
        assert_eq!(Scratch::new(4000).as_ptr(), address);
    }

    #[test]
    fn the_pool_is_bounded() {
        let kept = KEPT_BYTES;
        drop((0..10).map(|_| Scratch::new(kept / 4)).collect::<Vec<_>>());
        POOL.with_borrow(|pool| assert_eq!((pool.buffers.len(), pool.bytes), (4, kept)));
    }
}
