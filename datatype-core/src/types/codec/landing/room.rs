//! The memory that a message is received into.

use std::{alloc, iter, mem};

use crate::base::memory::{Allocation, Byte, Scratch, assume_initialised};
use crate::types::codec::format::blocks::{LargeBlock, LargeBlocks, Later};
use crate::types::codec::format::decoder::Decoder;
use crate::types::codec::format::envelope;
use crate::types::codec::format::sizes::LEADING_BYTES;
use crate::types::codec::format::step::Step;
use crate::types::codec::format::summary::{Bounded, Summary};
use crate::types::codec::format::survey::Survey;
use crate::types::codec::format::value::MpiMessage;
use crate::types::layout::Layout;

/// From this size a receive guesses that a message's blocks have the lengths of its target's.
const GUESSED_BYTES: usize = 64 << 10;

/// Room for one message: memory for each block that may become a `Vec`, and a buffer for the rest.
/// The blocks may be a guess, since the decoder joins what is not where the value has it.
pub(crate) struct Landing {
    blocks: LargeBlocks,
    small_parts: Scratch,
    /// The small parts are received behind the only block, in its spare room. The message is then
    /// one piece, which needs no datatype, and which the kernel can copy if it was sent as one.
    is_folded: bool,
}

impl Landing {
    /// For a message of which only the length is known. It may take memory from `target`.
    #[inline]
    pub(in crate::types::codec) fn new<T: MpiMessage>(
        summary: &Summary,
        len: usize,
        target: Option<&mut T>,
    ) -> Self {
        let mut blocks = match (summary.bounded, target) {
            (Some(Bounded { inline, element: Some(element) }), target) => {
                // All but the last few bytes must belong to the type's one block.
                match len.saturating_sub(inline).saturating_sub(envelope::LEN) {
                    head if head < LEADING_BYTES => LargeBlocks::default(),
                    head => only_block(head, len, element, reusable(target, len)),
                }
            }
            (None, Some(target)) if len >= GUESSED_BYTES => {
                Survey::guess(|survey| target.survey(survey), len)
            }
            _ => LargeBlocks::default(),
        };
        let is_folded = match &mut *blocks {
            [only @ LargeBlock { position: 0, .. }] => only.room().len() >= len,
            _ => false,
        };
        Self { small_parts: Scratch::new(len - blocks.total_len()), blocks, is_folded }
    }

    /// Where the message's bytes go, if that is one piece.
    #[inline]
    pub(crate) fn whole(&mut self) -> Option<&mut [Byte]> {
        match &mut *self.blocks {
            [] => Some(&mut self.small_parts),
            [only] if self.is_folded => {
                let len = only.len + self.small_parts.len();
                Some(&mut only.room()[..len])
            }
            _ => None,
        }
    }

    /// Where they go otherwise, in order. Some pieces may be empty.
    pub(crate) fn pieces(&mut self) -> impl Iterator<Item = &mut [Byte]> {
        let (mut blocks, mut rest, mut passed) =
            (self.blocks.iter_mut(), Some(&mut self.small_parts[..]), 0);
        iter::from_fn(move || {
            let Some(block) = blocks.next() else { return Some([rest.take()?, &mut []]) };
            let (gap, len) =
                (block.position - mem::replace(&mut passed, block.position), block.len);
            Some([rest.as_mut()?.split_off_mut(..gap)?, &mut block.room()[..len]])
        })
        .flatten()
    }

    /// # Safety
    /// Every byte of [`whole`](Self::whole) has been written, or if there is none, of the
    /// [`pieces`](Self::pieces).
    #[inline]
    pub(crate) unsafe fn assume_filled(mut self) -> Received {
        if let [only] = &mut *self.blocks
            && self.is_folded
        {
            let behind = only.len..only.len + self.small_parts.len();
            self.small_parts.copy_from_slice(&only.room()[behind]);
        }
        Received { blocks: self.blocks, small_parts: self.small_parts }
    }
}

/// A message in its landing. Every byte of it is initialised.
pub(crate) struct Received {
    blocks: LargeBlocks,
    small_parts: Scratch,
}

impl Received {
    /// # Safety
    /// Every byte of both has been written.
    pub(super) unsafe fn new(small_parts: Scratch, blocks: LargeBlocks) -> Self {
        Self { blocks, small_parts }
    }

    /// `joined` is for the decoder's use.
    #[inline]
    pub(in crate::types::codec) fn open<'b>(
        &'b mut self,
        fingerprint: u64,
        joined: &'b mut Option<Scratch>,
    ) -> Step<Decoder<'b>> {
        // SAFETY: every byte is initialised.
        unsafe {
            if self.blocks.is_empty() {
                return envelope::open(assume_initialised(&self.small_parts), fingerprint);
            }
            open(&self.small_parts, &mut self.blocks, &[], joined, fingerprint)
        }
    }
}

/// A decoder for a message whose `blocks` lie apart from its `small_parts`. They own their bytes,
/// unless those are `lent`.
///
/// # Safety
/// As [`Decoder::in_pieces`].
pub(in crate::types::codec) unsafe fn open<'b>(
    small_parts: &'b [Byte],
    blocks: &'b mut LargeBlocks,
    lent: &'b [&'b [Byte]],
    joined: &'b mut Option<Scratch>,
    fingerprint: u64,
) -> Step<Decoder<'b>> {
    let tail = &small_parts[small_parts.len().saturating_sub(envelope::LEN)..];
    // SAFETY: even an encoding ends in its envelope, which has no padding.
    let tail = unsafe { assume_initialised(tail) };
    let lead = envelope::check(tail, small_parts.len() + blocks.total_len(), fingerprint)?;
    let mut body = &small_parts[..small_parts.len() - envelope::LEN];
    // A short variant of an enum leaves room among the small parts for the end of the block.
    if let [only @ LargeBlock { position: 0, .. }] = &mut **blocks {
        let head = only.len;
        if let Some(end) = only.room().get_mut(head..lead) {
            end.copy_from_slice(
                body.split_off(..end.len()).expect("the envelope has been checked"),
            );
            only.len = lead;
        }
    }
    let (first, later) = Later::split(body, blocks, lent, joined);
    // SAFETY: the caller's promise.
    unsafe { Decoder::in_pieces(lead, first, later) }
}

/// The large allocations of `target`, in the order of a message's blocks.
pub(in crate::types::codec) fn reusable<T: MpiMessage>(
    target: Option<&mut T>,
    len: usize,
) -> LargeBlocks {
    target.map_or_else(LargeBlocks::default, |target| {
        Survey::allocations(|survey| target.survey(survey), len)
    })
}

/// For the first `head` bytes of a message of `len`.
fn only_block(head: usize, len: usize, likeliest: &Layout, mut blocks: LargeBlocks) -> LargeBlocks {
    let likeliest = alloc::Layout::from_size_align(likeliest.size(), likeliest.align())
        .expect("these are the size and alignment of a type");
    let reused = blocks.first_mut().and_then(|block| block.memory.take());
    drop(blocks);
    let element = reused.as_ref().map_or(likeliest, Allocation::element);
    let allocation = reused.filter(|reused| reused.capacity() >= head);
    let mut blocks = LargeBlocks::default();
    blocks.add(LargeBlock::new(
        0,
        head,
        allocation.unwrap_or_else(|| Allocation::new(element, len)),
    ));
    blocks
}
