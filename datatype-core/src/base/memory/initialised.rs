//! Bytes that may be uninitialised, and how they come to be read as numbers.
//!
//! Room and the images of values are `[Byte]`, which safe code can only copy. What has been
//! received is `[u8]`, so the proof that bytes may be read is a borrow of those very bytes.

use std::mem::MaybeUninit;
use std::ops::Deref;
use std::{ptr, slice};

use super::Scratch;
use crate::base::error::Result;

/// A byte that may be padding, or not yet written.
pub(crate) type Byte = MaybeUninit<u8>;

/// The same bytes, for code that only copies them.
#[inline(always)]
pub(crate) fn as_bytes(numbers: &[u8]) -> &[Byte] {
    // SAFETY: both types have one layout, and nothing is written through a shared slice.
    unsafe { slice::from_raw_parts(numbers.as_ptr().cast(), numbers.len()) }
}

/// # Safety
/// Every byte has been written. What MPI or another process has written counts, whatever its sender
/// held there.
#[inline(always)]
pub(crate) unsafe fn assume_initialised(bytes: &[Byte]) -> &[u8] {
    // SAFETY: the caller's promise, and both types have one layout.
    unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
}

/// A buffer in which every byte is initialised.
pub(crate) struct Filled(Scratch);

impl Filled {
    /// Has `fill` write `len` bytes. It proves that it has by giving them back as numbers.
    ///
    /// # Panics
    /// If it gives back any other bytes.
    #[inline]
    pub(crate) fn by(len: usize, fill: impl FnOnce(&mut [Byte]) -> Result<&[u8]>) -> Result<Self> {
        let mut buffer = Scratch::new(len);
        let room = ptr::slice_from_raw_parts(buffer.as_ptr().cast::<u8>(), len);
        let filled = fill(&mut buffer)?;
        assert!(len == 0 || ptr::eq(filled, room), "all the room has been filled");
        Ok(Self(buffer))
    }

    pub(crate) fn into_scratch(self) -> Scratch {
        self.0
    }
}

impl Deref for Filled {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: `by` has seen these bytes as numbers, and nothing has written them since.
        unsafe { assume_initialised(&self.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sevens(room: &mut [Byte]) -> Result<&[u8]> {
        room.fill(Byte::new(7));
        // SAFETY: every byte has just been written.
        Ok(unsafe { assume_initialised(room) })
    }

    #[test]
    fn a_filled_buffer_holds_what_was_written() {
        assert_eq!(*Filled::by(3, sevens).unwrap(), [7; 3]);
    }

    #[test]
    #[should_panic = "all the room has been filled"]
    fn other_bytes_are_no_proof() {
        _ = Filled::by(3, |_| Ok(&[7; 3]));
    }

    #[test]
    #[should_panic = "all the room has been filled"]
    fn part_of_the_room_is_no_proof() {
        _ = Filled::by(3, |room| sevens(&mut room[..2]));
    }
}
