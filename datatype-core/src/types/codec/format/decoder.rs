//! Reads a message, checking each length and value before it is used.

use std::mem;

use super::blocks::{LargeBlock, Later, Taken};
use super::image::Image;
use super::nesting::Nesting;
use super::step::Step;
use crate::base::error::Fault;
use crate::base::memory::{Byte, as_bytes, assume_initialised};

/// Set in a block's length when its elements lead the message, rather than follow the length.
pub(in crate::types::codec) const LEADING: u64 = 1 << 63;

/// A length may be a lie, so it reserves no more than this. The rest grows as elements arrive.
const MOST_RESERVED_BYTES: usize = 256 << 10;

/// A message being read.
///
/// Its bytes are initialised, except in a message that a rank sends to itself, whose images keep
/// their padding. That is decoded by a type like the one that encoded it, and so takes each image
/// as the image that it is.
pub struct Decoder<'b> {
    lead: Taken<'b>,
    /// What is left of the body, up to the next block that lies apart.
    body: &'b [Byte],
    later: Later<'b>,
    nesting: Nesting,
}

impl<'b> Decoder<'b> {
    #[inline]
    pub(in crate::types::codec) fn new(lead: &'b [u8], body: &'b [u8]) -> Self {
        Self {
            lead: Taken::Borrowed(as_bytes(lead)),
            body: as_bytes(body),
            later: Later::default(),
            nesting: Nesting::default(),
        }
    }

    /// For a message that starts with a leading block of `lead` bytes.
    ///
    /// # Safety
    /// The pieces are initialised, or else are an encoding of a type like the one that is decoded.
    pub(in crate::types::codec) unsafe fn in_pieces(
        lead: usize,
        first: &'b [Byte],
        later: Later<'b>,
    ) -> Step<Self> {
        let mut this = Self { body: first, later, ..Self::new(&[], &[]) };
        this.lead = this.take_block(lead)?;
        Ok(this)
    }

    #[inline]
    pub(in crate::types::codec) fn finish(self) -> Step<()> {
        match self.remaining() + self.lead.bytes().len() {
            0 => Ok(()),
            left => Err(left_over(left)),
        }
    }

    #[inline]
    fn remaining(&self) -> usize {
        self.body.len() + self.later.len
    }

    #[inline]
    fn take(&mut self, len: usize) -> Step<&'b [Byte]> {
        let Some((taken, rest)) = self.body.split_at_checked(len) else {
            return self.take_block(len).map(|block| match block {
                Taken::Borrowed(bytes) => bytes,
                Taken::Apart(block) => LargeBlock::bytes(block),
            });
        };
        self.body = rest;
        Ok(taken)
    }

    /// Takes bytes that may lie apart, or even in several pieces.
    #[cold]
    fn take_block(&mut self, len: usize) -> Step<Taken<'b>> {
        if len > self.remaining() {
            return Err(ends_early(len - self.remaining()));
        }
        if let Some(block) = self.later.next_block(&mut self.body, len) {
            return Ok(block);
        }
        if len > self.body.len() {
            self.later.join(&mut self.body);
        }
        Ok(Taken::Borrowed(self.body.split_off(..len).expect("so much remains")))
    }

    /// Takes bytes where the format has no padding.
    #[inline]
    pub(in crate::types::codec) fn plain(&mut self, len: usize) -> Step<&'b [u8]> {
        // SAFETY: what is not an image is initialised.
        self.take(len).map(|bytes| unsafe { assume_initialised(bytes) })
    }

    /// By reference, since an array in a `Result` is loaded piecemeal.
    #[inline]
    pub(in crate::types::codec) fn array<const N: usize>(&mut self) -> Step<&'b [u8; N]> {
        self.plain(N).map(|bytes| bytes.try_into().expect("N bytes were taken"))
    }

    #[inline]
    pub(in crate::types::codec) fn word(&mut self) -> Step<u64> {
        Ok(u64::from_le_bytes(*self.array()?))
    }

    /// Reads which variant of an enum follows.
    #[inline]
    pub fn variant(&mut self) -> Step<u32> {
        Ok(u32::from_le_bytes(*self.array()?))
    }

    /// Reads the variant only if it is `index`.
    #[inline]
    pub fn variant_is(&mut self, index: u32) -> bool {
        if self.body.len() < size_of::<u32>() {
            self.later.join(&mut self.body);
        }
        let body = self.body;
        let found = self.variant().is_ok_and(|found| found == index);
        if !found {
            self.body = body;
        }
        found
    }

    /// The failure for a variant that the enum `name` does not have.
    #[cold]
    pub fn unknown_variant<T>(name: &str, index: u32) -> Step<T> {
        Err(Fault::invalid_value(format!("{index} is not a valid variant of `{name}`")).into())
    }

    /// Reads the length of a collection whose elements take at least a byte each.
    #[inline]
    pub(in crate::types::codec) fn length(&mut self) -> Step<usize> {
        let len = self.word()?;
        if len <= self.remaining() as u64 {
            Ok(len as usize)
        } else {
            Err(impossible_length(len, self.remaining()))
        }
    }

    /// What a length may reserve. It halves with each level, down to 256 bytes, since all the
    /// enclosing lengths may be lies about the same bytes.
    #[inline]
    pub(in crate::types::codec) fn reservable_bytes(&self) -> usize {
        MOST_RESERVED_BYTES >> self.nesting.level().min(10)
    }

    /// Reads one element of a collection: see `Encoder::element`.
    #[inline]
    pub(in crate::types::codec) fn element<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Step<T>,
    ) -> Step<T> {
        let before = self.remaining();
        let element = read(self)?;
        if self.remaining() == before && self.array()? != &[0] {
            return Err(Fault::invalid_value("an empty element is not marked by a zero").into());
        }
        Ok(element)
    }

    /// Reads the contents of a box or collection.
    #[inline]
    pub(in crate::types::codec) fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Step<T>,
    ) -> Step<T> {
        self.nesting.descend()?;
        let contents = read(self);
        self.nesting.ascend();
        contents
    }

    #[inline]
    pub(in crate::types::codec) fn image<T>(&mut self, image: Image<T>) -> Step<T> {
        // SAFETY: only the padding of this very image may be uninitialised.
        unsafe { image.read(self.take(size_of::<T>())?) }
    }

    #[inline]
    pub(in crate::types::codec) fn image_into<T>(
        &mut self,
        image: Image<T>,
        target: &mut T,
    ) -> Step<()> {
        // SAFETY: only the padding of this very image may be uninitialised.
        unsafe { image.read_into(self.take(size_of::<T>())?, target) }
    }

    pub(in crate::types::codec) fn boxed_image<T>(&mut self, image: Image<T>) -> Step<Box<T>> {
        // SAFETY: only the padding of this very image may be uninitialised.
        unsafe { image.read_boxed(self.take(size_of::<T>())?) }
    }

    /// Reads a length and that many images, which are not zero-sized.
    #[inline(always)]
    pub(in crate::types::codec) fn block_into<T>(
        &mut self,
        image: Image<T>,
        target: &mut Vec<T>,
    ) -> Step<()> {
        let word = self.word()?;
        if word > (self.body.len() / size_of::<T>()) as u64 {
            return self.distant_block_into(image, word, target);
        }
        let block = self.body.split_off(..word as usize * size_of::<T>()).expect("it fits");
        // SAFETY: only the padding of these very images may be uninitialised.
        unsafe { image.read_all(block, word as usize, target, &mut self.later) }
    }

    /// For a block that leads the message or lies apart. `word` is its length as it was sent.
    #[inline(never)]
    fn distant_block_into<T>(
        &mut self,
        image: Image<T>,
        word: u64,
        target: &mut Vec<T>,
    ) -> Step<()> {
        let len = word & !LEADING;
        let block = self.find_block(word, len.saturating_mul(size_of::<T>() as u64))?;
        // SAFETY: only the padding of these very images may be uninitialised.
        unsafe { image.take_all(block, len as usize, target, &mut self.later) }
    }

    fn find_block(&mut self, word: u64, bytes: u64) -> Step<Taken<'b>> {
        if word & LEADING == 0 {
            return match bytes <= self.remaining() as u64 {
                true => self.take_block(bytes as usize),
                false => Err(impossible_length(word, self.remaining())),
            };
        }
        let lead = mem::replace(&mut self.lead, Taken::Borrowed(&[]));
        match lead.bytes().len() {
            available if bytes > 0 && bytes == available as u64 => Ok(lead),
            available => Err(impossible_length(word & !LEADING, available)),
        }
    }
}

#[cold]
fn left_over(left: usize) -> Box<Fault> {
    Fault::length(format!("{left} bytes are left over after the value")).into()
}

#[cold]
fn ends_early(missing: usize) -> Box<Fault> {
    Fault::length(format!("the message ends {missing} bytes too early")).into()
}

#[cold]
fn impossible_length(len: u64, available: usize) -> Box<Fault> {
    Fault::length(format!("a length of {len} is impossible with {available} bytes to hold it"))
        .into()
}
