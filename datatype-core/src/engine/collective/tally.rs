//! A ballot as it travels: its words, and then a hold for cargo.
//!
//! Two ballots' cargo is combined only if all the ranks that they stand for are in this rank's own
//! call, without objection. Otherwise the agreement fails, and nobody looks at the cargo.

use super::ballot::Words;
use super::hold::Hold;
use crate::base::error::Result;
use crate::base::memory::{Byte, Scratch, as_bytes, assume_initialised};
use crate::engine::ffi::Combine;

const WORDS_BYTES: usize = size_of::<Words>();

/// A rank's ballot, and room for the tally of all.
pub(super) struct Ballot {
    /// None if the ranks reduce only the words.
    hold: Option<Hold>,
    /// The ballot and then the tally.
    bytes: Scratch,
    is_counted: bool,
}

/// What a call puts in the hold.
pub(super) struct Cargo<'a> {
    /// It takes so many bytes at the start of the hold.
    pub(super) len: usize,
    pub(super) combine: &'a mut dyn Combine,
}

impl Ballot {
    /// Its hold is all zeros.
    #[inline(always)]
    pub(super) fn blank(hold: Option<Hold>) -> Self {
        let size = WORDS_BYTES + hold.map_or(0, Hold::bytes);
        let mut bytes = Scratch::new(2 * size);
        bytes[..size].fill(Byte::new(0));
        Self { hold, bytes, is_counted: false }
    }

    #[inline]
    pub(super) fn hold(&self) -> Option<Hold> {
        self.hold
    }

    /// Of the ballot as it travels.
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.bytes.len() / 2
    }

    /// The hold, for this rank's cargo.
    #[inline]
    pub(super) fn room(&mut self) -> &mut [Byte] {
        let size = self.size();
        &mut self.bytes[WORDS_BYTES..size]
    }

    /// The hold of the tally.
    ///
    /// # Panics
    /// If there is no tally.
    #[inline]
    pub(super) fn arrived(&self) -> &[Byte] {
        assert!(self.is_counted);
        &self.bytes[self.size() + WORDS_BYTES..]
    }

    /// Has `reduce` combine all ranks' ballots, from its first argument into its second, and gives
    /// the words of the tally.
    ///
    /// # Safety
    /// `reduce` fills its second argument if it succeeds. On every rank that votes for the same terms,
    /// the cargo is fit to be a side of `cargo`'s combination.
    #[inline]
    pub(super) unsafe fn count(
        &mut self,
        own: Words,
        cargo: Option<Cargo<'_>>,
        reduce: impl FnOnce(&[Byte], &mut [Byte], &mut dyn Combine) -> Result<()>,
    ) -> Result<Words> {
        let size = self.size();
        let (ballot, tally) = self.bytes.split_at_mut(size);
        write_words(ballot, own);
        reduce(ballot, tally, &mut Teller { own, cargo })?;
        self.is_counted = true;
        // SAFETY: the tally has been filled.
        Ok(unsafe { read_words(&self.bytes[size..]) })
    }
}

/// Combines two ballots.
struct Teller<'a> {
    own: Words,
    cargo: Option<Cargo<'a>>,
}

// SAFETY: the words of `right` are written. If they still show an agreement, so is its cargo.
unsafe impl Combine for Teller<'_> {
    unsafe fn combine(&mut self, left: &[Byte], right: &mut [Byte]) -> Result<()> {
        // SAFETY: each side is one ballot, since the reduction has only one element.
        let words = unsafe { read_words(left).with(read_words(right)) };
        write_words(right, words);
        match &mut self.cargo {
            Some(Cargo { len, combine }) if words.with(self.own).is_unanimous() => {
                let cargo = WORDS_BYTES..WORDS_BYTES + *len;
                // SAFETY: both sides come from ranks that vote for this one's terms, of whose cargo
                // `count` has a promise.
                unsafe { combine.combine(&left[cargo.clone()], &mut right[cargo]) }
            }
            _ => Ok(()),
        }
    }
}

#[inline]
fn write_words(ballot: &mut [Byte], words: Words) {
    let bytes = words.to_array().map(i64::to_ne_bytes);
    ballot[..WORDS_BYTES].copy_from_slice(as_bytes(bytes.as_flattened()));
}

/// # Safety
/// They have been written.
#[inline]
unsafe fn read_words(ballot: &[Byte]) -> Words {
    // SAFETY: the caller's promise.
    let (words, _) = unsafe { assume_initialised(&ballot[..WORDS_BYTES]) }.as_chunks();
    Words::from_array(std::array::from_fn(|nth| i64::from_ne_bytes(words[nth])))
}
