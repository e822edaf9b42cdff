//! A message as a collective moves it: first an outline, then each large block by itself.
//!
//! The outline holds the small parts, then an entry for each block, then their number. It passes
//! only between ranks that have agreed on a collective, and so is no part of the format.

use std::cell::OnceCell;

use super::blocks::{LargeBlock, LargeBlocks};
use super::image::Values;
use super::sizes::{BORROWED_BYTES, LEADING_BYTES};
use crate::base::memory::{Byte, Scratch, assume_initialised};

pub(in crate::types::codec) const WORD: usize = size_of::<usize>();
pub(in crate::types::codec) const ENTRY: usize = 5 * WORD;

/// A broadcast copies about so much of a block with padding at a time.
const CLEARED_PART_BYTES: usize = 16 << 20;

/// So many blocks of a parcel go by themselves from the size of a leading one.
const EARLY_BLOCKS: usize = 16;

/// What an outline says of a block. In it, these are a word each.
pub(in crate::types::codec) struct Entry {
    /// The block belongs after so many bytes of the small parts.
    pub(in crate::types::codec) position: usize,
    pub(in crate::types::codec) len: usize,
    pub(in crate::types::codec) element_size: usize,
    pub(in crate::types::codec) element_align: usize,
    /// A broadcast sends the block in parts of this length.
    pub(in crate::types::codec) part_len: usize,
}

/// From this size a block goes by itself, after so many `blocks`. A few transfers cost less than
/// copying them, but many short ones would not.
#[inline]
pub(in crate::types::codec) fn least_apart(blocks: usize) -> usize {
    if blocks < EARLY_BLOCKS { LEADING_BYTES } else { BORROWED_BYTES }
}

/// A block that belongs after the first `position` bytes of a message's small parts.
#[derive(Clone, Copy)]
pub(in crate::types::codec) struct Insert<'a> {
    pub(in crate::types::codec) position: usize,
    pub(in crate::types::codec) values: Values<'a>,
}

/// An outline and its blocks, ready to be sent.
pub(crate) struct Parcel<'a> {
    outline: Scratch,
    /// As they lie in the value.
    blocks: Vec<&'a [Byte]>,
    /// In the order of `blocks`.
    padded: Vec<PaddedBlock<'a>>,
    /// Some block is not the value's alone.
    has_shared_block: bool,
}

/// A block that another rank gets only as a copy, with zeros for its padding.
struct PaddedBlock<'a> {
    index: usize,
    values: Values<'a>,
    copy: OnceCell<Scratch>,
}

impl<'a> Parcel<'a> {
    pub(in crate::types::codec) fn new(
        small_parts: Scratch,
        blocks: impl Iterator<Item = Insert<'a>>,
        has_shared_block: bool,
    ) -> Self {
        let mut this =
            Self { outline: small_parts, blocks: Vec::new(), padded: Vec::new(), has_shared_block };
        for Insert { position, values } in blocks {
            let element = values.element();
            let mut part_len = usize::MAX;
            if values.needs_clearing() {
                part_len = CLEARED_PART_BYTES.next_multiple_of(element.size());
                let index = this.blocks.len();
                this.padded.push(PaddedBlock { index, values, copy: OnceCell::new() });
            }
            this.append(&[position, values.len(), element.size(), element.align(), part_len]);
            this.blocks.push(values.bytes());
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

    /// The blocks as they lie in the value, which is how a rank takes its own share.
    pub(in crate::types::codec) fn own_blocks(&self) -> &[&'a [Byte]] {
        &self.blocks
    }

    /// The blocks as they are sent. Those with padding are copied the first time.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &[Byte]> {
        self.blocks_with_padding().map(|(block, padded)| match padded {
            Some(PaddedBlock { values, copy, .. }) => &copy.get_or_init(|| cleared(*values))[..],
            None => block,
        })
    }

    /// Lends the blocks to a broadcast, in the parts that the outline gives. `send` also hears
    /// whether others may refer to the part.
    pub(crate) fn each_part<E>(
        &self,
        mut send: impl FnMut(&[Byte], bool) -> Result<(), E>,
    ) -> Result<(), E> {
        for ((block, padded), entry) in self.blocks_with_padding().zip(self.entries()) {
            let Some(padded) = padded else {
                block
                    .chunks(entry.part_len)
                    .try_for_each(|part| send(part, self.has_shared_block))?;
                continue;
            };
            padded.values.parts(entry.part_len).try_for_each(|part| send(&cleared(part), false))?;
        }
        Ok(())
    }

    fn blocks_with_padding(&self) -> impl Iterator<Item = (&[Byte], Option<&PaddedBlock<'_>>)> {
        let mut padded = self.padded.iter().peekable();
        let blocks = self.blocks.iter().enumerate();
        blocks.map(move |(index, &block)| (block, padded.next_if(|next| next.index == index)))
    }

    pub(in crate::types::codec) fn small_parts(&self) -> &[Byte] {
        &self.outline[..self.outline.len() - WORD - self.blocks.len() * ENTRY]
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        // SAFETY: `new` has appended words after the small parts.
        entries(unsafe { assume_initialised(&self.outline[self.small_parts().len()..]) })
    }

    /// Where its blocks belong.
    pub(in crate::types::codec) fn places(&self) -> LargeBlocks {
        let mut blocks = LargeBlocks::default();
        for Entry { position, len, .. } in self.entries() {
            blocks.add(LargeBlock::lent(position, len));
        }
        blocks
    }
}

fn cleared(values: Values<'_>) -> Scratch {
    let mut copy = Scratch::new(values.len());
    copy.clear();
    values.append_zero_padded(&mut copy);
    copy
}

/// The entries at the end of an outline.
pub(in crate::types::codec) fn entries(outline: &[u8]) -> impl ExactSizeIterator<Item = Entry> {
    let word = |bytes: &[u8]| usize::from_ne_bytes(*bytes.first_chunk().expect("it has a word"));
    let (rest, count) = outline.split_at(outline.len() - WORD);
    let entries = rest[rest.len() - word(count) * ENTRY..].chunks_exact(ENTRY);
    entries.map(move |entry| {
        let [position, len, element_size, element_align, part_len] =
            std::array::from_fn(|nth| word(&entry[nth * WORD..]));
        Entry { position, len, element_size, element_align, part_len }
    })
}
