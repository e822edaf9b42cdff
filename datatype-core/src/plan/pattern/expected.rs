//! What a pattern expects of a slice.

use crate::base::error::{ArgumentKind, Error, Result};
use crate::cells::geometry::{Block, Shares, total_len};

/// Of each array on one side of a pattern.
#[derive(Clone)]
pub(crate) struct Expected {
    pub(crate) len: usize,
    may_be_longer: bool,
    /// The block that the whole array is, if it is one. Two if it serves for different ones.
    pub(crate) blocks: Vec<Block>,
}

impl Expected {
    pub(super) fn of_len(len: usize) -> Self {
        Self { len, may_be_longer: false, blocks: Vec::new() }
    }

    pub(super) fn of_blocks(blocks: &[Block]) -> Result<Self> {
        let whole = if blocks.len() == 1 { blocks.to_vec() } else { Vec::new() };
        Ok(Self { len: total_len(blocks)?, may_be_longer: false, blocks: whole })
    }

    pub(super) fn of_shapes(shares: &Shares) -> Self {
        let len = shares.iter().map(|(_, shape)| shape.end()).max().unwrap_or(0);
        Self { len, may_be_longer: true, blocks: Vec::new() }
    }

    /// For one array that serves for both.
    pub(super) fn and(&self, other: &Self) -> Self {
        let mut blocks = Vec::new();
        if !self.blocks.is_empty() && !other.blocks.is_empty() {
            blocks = [&self.blocks[..], &other.blocks].concat();
            blocks.dedup();
        }
        Self { len: self.len.max(other.len), blocks, ..*self }
    }

    /// The address of a slice that fits.
    #[inline]
    pub(crate) fn admit<T>(&self, slice: *mut [T]) -> Result<*mut u8> {
        let fits = slice.len() == self.len || self.may_be_longer && slice.len() > self.len;
        if fits { Ok(slice.cast()) } else { Err(self.misfit(slice.len())) }
    }

    #[cold]
    fn misfit(&self, len: usize) -> Error {
        ArgumentKind::Length.error(format!(
            "the plan takes a slice of {}{} elements, ghosts included, but this one has {len}",
            if self.may_be_longer { "at least " } else { "" },
            self.len
        ))
    }
}
