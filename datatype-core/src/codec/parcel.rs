//! A message as a collective moves it: first an outline, then each large block by itself.
//!
//! The outline holds the small parts, then an entry for each block, then their number. It passes
//! only between ranks that have agreed on a collective, and so is no part of the format.

use std::alloc;

use super::blocks::{LargeBlock, LargeBlocks};
use crate::memory::{Byte, Scratch, Written};
use crate::tuning::Threshold;

pub(super) const WORD: usize = size_of::<usize>();
/// A block's position, its length, and its element's size and alignment.
pub(super) const ENTRY: usize = 4 * WORD;

/// From this size a block goes by itself, after so many `blocks`. A few transfers cost less than
/// copying them, but many short ones would not.
#[inline]
pub(super) fn least_apart(blocks: usize) -> usize {
    let most = Threshold::BorrowedBytes.get();
    if blocks < Threshold::EarlyBlocks.get() {
        most.min(Threshold::LeadingBytes.get())
    } else {
        most
    }
    .max(1)
}

/// An outline and its blocks, ready to be sent.
pub(crate) struct Parcel<'a> {
    outline: Scratch,
    pub(super) blocks: Vec<&'a [Byte]>,
    pub(super) written: Written,
    /// Some block is not the value's alone.
    pub(crate) has_shared_block: bool,
}

impl<'a> Parcel<'a> {
    /// Each block comes with its position and its element.
    pub(super) fn new(
        small_parts: Scratch,
        blocks: impl Iterator<Item = (usize, &'a [Byte], alloc::Layout)>,
        written: Written,
    ) -> Self {
        let mut this =
            Self { outline: small_parts, blocks: Vec::new(), written, has_shared_block: false };
        for (position, bytes, element) in blocks {
            this.append(&[position, bytes.len(), element.size(), element.align()]);
            this.blocks.push(bytes);
        }
        this.append(&[this.blocks.len()]);
        this
    }

    fn append(&mut self, words: &[usize]) {
        self.outline.extend(words.iter().flat_map(|word| word.to_ne_bytes()).map(Byte::new));
    }

    pub(crate) fn outline(&self) -> &[Byte] {
        &self.outline
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &[Byte]> {
        self.blocks.iter().copied()
    }

    pub(super) fn small_parts(&self) -> &[Byte] {
        &self.outline[..self.outline.len() - WORD - self.blocks.len() * ENTRY]
    }

    /// Where its blocks belong.
    pub(super) fn places(&self) -> LargeBlocks {
        let mut blocks = LargeBlocks::default();
        for [position, len, ..] in entries(&self.outline, self.written) {
            blocks.add(LargeBlock::lent(position, len));
        }
        blocks
    }
}

pub(super) fn entries(
    outline: &[Byte],
    written: Written,
) -> impl ExactSizeIterator<Item = [usize; 4]> {
    let word = move |bytes: &[Byte]| {
        usize::from_ne_bytes(written.plain(&bytes[..WORD]).try_into().expect("it is a word"))
    };
    let (rest, count) = outline.split_at(outline.len() - WORD);
    let entries = rest[rest.len() - word(count) * ENTRY..].chunks_exact(ENTRY);
    entries.map(move |entry| std::array::from_fn(|nth| word(&entry[nth * WORD..])))
}
