//! Aligned room for a message, a chunk or a value.

use std::ops::Range;

use crate::base::error::{ArgumentKind, Result};
use crate::base::memory::Byte;

pub(crate) const CACHE_LINE: usize = 64;

/// Its pages cost nothing until they are used.
#[derive(Default)]
pub(crate) struct Buffer {
    /// Only its capacity is used.
    room: Vec<u8>,
    used: Range<usize>,
}

impl Buffer {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        Self::aligned(bytes, CACHE_LINE)
    }

    pub(crate) fn aligned(bytes: usize, alignment: usize) -> Result<Self> {
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(bytes.saturating_add(alignment)).map_err(|_| {
            ArgumentKind::TooLarge
                .error(format!("there is no memory for a message of {bytes} bytes"))
        })?;
        let start = room.as_ptr().addr().wrapping_neg() % alignment;
        Ok(Self { room, used: start..start + bytes })
    }

    #[inline]
    pub(crate) fn bytes(&mut self) -> &mut [Byte] {
        &mut self.room.spare_capacity_mut()[self.used.clone()]
    }
}
