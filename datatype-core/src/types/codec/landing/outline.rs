//! The receiving end of a parcel.

use std::alloc;

use super::room::{self as landing, Received};
use crate::base::memory::{Allocation, Byte, Filled, as_bytes};
use crate::types::codec::format::blocks::{LargeBlock, LargeBlocks};
use crate::types::codec::format::parcel::{ENTRY, Entry, WORD, entries};
use crate::types::codec::format::value::MpiMessage;

/// An outline that has been received, and memory for each of its blocks.
pub(crate) struct Outlined {
    outline: Filled,
    blocks: LargeBlocks,
}

impl Outlined {
    /// The memory may be taken from `target`.
    pub(crate) fn new<T: MpiMessage>(outline: Filled, target: Option<&mut T>) -> Self {
        let block_bytes: usize = entries(&outline).map(|entry| entry.len).sum();
        let mut reusable = landing::reusable(target.filter(|_| block_bytes > 0), block_bytes);
        let (mut reusable, mut blocks) = (reusable.iter_mut(), LargeBlocks::default());
        for Entry { position, len, element_size, element_align, .. } in entries(&outline) {
            let element = alloc::Layout::from_size_align(element_size, element_align)
                .expect("it is a type's");
            let reused = reusable.next().and_then(|block| block.memory.take());
            let reused =
                reused.filter(|reused| reused.element() == element && reused.capacity() >= len);
            blocks.add(LargeBlock::new(
                position,
                len,
                reused.unwrap_or_else(|| Allocation::new(element, len)),
            ));
        }
        Self { outline, blocks }
    }

    pub(crate) fn outline(&self) -> &[Byte] {
        as_bytes(&self.outline)
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &[Byte]> {
        self.blocks.iter().map(LargeBlock::bytes)
    }

    pub(crate) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut [Byte]> {
        self.blocks.iter_mut().map(|block| {
            let len = block.len;
            &mut block.room()[..len]
        })
    }

    /// The blocks in the parts that a broadcast sends.
    pub(crate) fn parts_mut(&mut self) -> impl Iterator<Item = &mut [Byte]> {
        let blocks = self.blocks.iter_mut().zip(entries(&self.outline));
        blocks.flat_map(|(block, entry)| block.room()[..entry.len].chunks_mut(entry.part_len))
    }

    /// # Safety
    /// Every byte of its blocks has been written.
    pub(crate) unsafe fn assume_filled(self) -> Received {
        let len = self.outline.len() - WORD - self.blocks.len() * ENTRY;
        let mut small_parts = self.outline.into_scratch();
        small_parts.truncate(len);
        // SAFETY: the caller's promise, and the outline was filled.
        unsafe { Received::new(small_parts, self.blocks) }
    }
}
