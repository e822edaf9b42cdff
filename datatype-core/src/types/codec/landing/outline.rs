//! The receiving end of a parcel.

use std::alloc;

use super::room::{self as landing, Landing};
use crate::base::memory::{Allocation, Byte, Scratch, Written};
use crate::types::codec::format::blocks::{LargeBlock, LargeBlocks};
use crate::types::codec::format::parcel::{ENTRY, Entry, WORD, entries};
use crate::types::codec::format::value::MpiMessage;

/// An outline that has been received, and memory for each of its blocks.
pub(crate) struct Outlined {
    /// Its small parts are the whole outline, so that it can be passed on.
    landing: Landing,
}

impl Outlined {
    /// The memory may be taken from `target`.
    pub(crate) fn new<T: MpiMessage>(
        outline: Scratch,
        written: Written,
        target: Option<&mut T>,
    ) -> Self {
        let block_bytes: usize = entries(&outline, written).map(|entry| entry.len).sum();
        let mut reusable = landing::reusable(target.filter(|_| block_bytes > 0), block_bytes);
        let (mut reusable, mut blocks) = (reusable.iter_mut(), LargeBlocks::default());
        for Entry { position, len, element_size, element_align, .. } in entries(&outline, written) {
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
        Self { landing: Landing { blocks, small_parts: outline } }
    }

    pub(crate) fn outline(&self) -> &[Byte] {
        &self.landing.small_parts
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &[Byte]> {
        self.landing.blocks.iter().map(LargeBlock::bytes)
    }

    pub(crate) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut [Byte]> {
        self.landing.blocks.iter_mut().map(|block| {
            let len = block.len;
            &mut block.room()[..len]
        })
    }

    /// The blocks in the parts that a broadcast sends. `written` goes with the outline.
    pub(crate) fn parts_mut(&mut self, written: Written) -> impl Iterator<Item = &mut [Byte]> {
        let Landing { blocks, small_parts, .. } = &mut self.landing;
        let blocks = blocks.iter_mut().zip(entries(small_parts, written));
        blocks.flat_map(|(block, entry)| block.room()[..entry.len].chunks_mut(entry.part_len))
    }

    /// The message, once its blocks are filled.
    pub(crate) fn into_landing(self) -> Landing {
        let mut landing = self.landing;
        let len = landing.small_parts.len() - WORD - landing.blocks.len() * ENTRY;
        landing.small_parts.truncate(len);
        landing
    }
}
