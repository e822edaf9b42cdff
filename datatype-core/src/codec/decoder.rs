//! Reads a message, checking each length and value before it is used.

use std::mem::{self, MaybeUninit};

use super::allocation::Allocation;
use super::copy::copy_bytes;
use super::nesting::Nesting;
use super::step::Step;
use crate::error::Fault;
use crate::layout::Layout;
use crate::memory::{Byte, Written};

/// Set in a block's length when its elements lead the message, rather than follow the length.
pub(super) const LEADING: u64 = 1 << 63;

/// A length may be a lie, so it reserves no more than this. The rest grows as elements arrive.
const MOST_RESERVED_BYTES: usize = 256 << 10;

/// The block at the start of a message.
pub(super) enum Lead<'b> {
    Staged(&'b [Byte]),
    /// So many bytes, in memory that can become the block's `Vec`.
    InPlace(Allocation, usize),
}

impl Lead<'_> {
    #[inline]
    fn bytes(&mut self) -> &[Byte] {
        match self {
            Self::Staged(bytes) => bytes,
            Self::InPlace(allocation, len) => &allocation.bytes()[..*len],
        }
    }
}

/// A message being read.
pub struct Decoder<'b> {
    lead: Lead<'b>,
    body: &'b [Byte],
    written: Written,
    nesting: Nesting,
}

impl<'b> Decoder<'b> {
    #[inline]
    pub(super) fn new(lead: Lead<'b>, body: &'b [Byte], written: Written) -> Self {
        Self { lead, body, written, nesting: Nesting::default() }
    }

    #[inline]
    pub(super) fn finish(mut self) -> Step<()> {
        match self.body.len() + self.lead.bytes().len() {
            0 => Ok(()),
            left => Err(left_over(left)),
        }
    }

    #[inline]
    fn take(&mut self, len: usize) -> Step<&'b [Byte]> {
        let (taken, rest) =
            self.body.split_at_checked(len).ok_or_else(|| ends_early(len - self.body.len()))?;
        self.body = rest;
        Ok(taken)
    }

    /// Takes bytes where the format has no padding.
    #[inline]
    pub(super) fn plain(&mut self, len: usize) -> Step<&'b [u8]> {
        self.take(len).map(|bytes| self.written.plain(bytes))
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Step<[u8; N]> {
        self.plain(N).map(|bytes| bytes.try_into().expect("N bytes were taken"))
    }

    /// Reads which variant of an enum follows.
    #[inline]
    pub fn variant(&mut self) -> Step<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// Reads the variant only if it is `index`.
    #[inline]
    pub fn variant_is(&mut self, index: u32) -> bool {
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
    pub(super) fn length(&mut self) -> Step<usize> {
        let len = u64::from_le_bytes(self.array()?);
        if len <= self.body.len() as u64 {
            Ok(len as usize)
        } else {
            Err(impossible_length(len, self.body.len()))
        }
    }

    /// What a length may reserve. It halves with each level, down to 256 bytes, since all the
    /// enclosing lengths may be lies about the same bytes.
    #[inline]
    pub(super) fn reservable_bytes(&self) -> usize {
        MOST_RESERVED_BYTES >> self.nesting.level().min(10)
    }

    /// Reads one element of a collection: see `Encoder::element`.
    #[inline]
    pub(super) fn element<T>(&mut self, read: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        let before = self.body.len();
        let element = read(self)?;
        if self.body.len() == before && self.array()? != [0] {
            return Err(Fault::invalid_value("an empty element is not marked by a zero").into());
        }
        Ok(element)
    }

    /// Reads the contents of a box or collection.
    #[inline]
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        self.nesting.descend()?;
        let contents = read(self);
        self.nesting.ascend();
        contents
    }

    /// The bytes of one valid value of `layout`.
    #[inline]
    fn checked(&mut self, layout: &Layout) -> Step<*const u8> {
        let value = self.take(layout.size)?.as_ptr().cast();
        // SAFETY: there are `layout.size` bytes, which are `Written`.
        unsafe { layout.validate(value) }?;
        Ok(value)
    }

    /// # Safety
    /// `layout` is the image of `T`.
    #[inline]
    pub(super) unsafe fn image<T>(&mut self, layout: &Layout) -> Step<T> {
        // SAFETY: valid bytes of an image are a value.
        self.checked(layout).map(|value| unsafe { value.cast::<T>().read_unaligned() })
    }

    /// Reads a value that may be too large for the stack.
    ///
    /// # Safety
    /// `layout` is the image of `T`.
    #[inline]
    pub(super) unsafe fn image_into<T>(&mut self, layout: &Layout, target: &mut T) -> Step<()> {
        let (value, target) = (self.checked(layout)?, std::ptr::from_mut(target));
        // SAFETY: valid bytes of an image are a value. The old one is dropped if it must be.
        unsafe {
            if mem::needs_drop::<T>() {
                replace_unaligned(target, value.cast());
            } else {
                value.copy_to_nonoverlapping(target.cast(), size_of::<T>());
            }
        }
        Ok(())
    }

    /// Reads a value that may be too large for the stack.
    ///
    /// # Safety
    /// `layout` is the image of `T`.
    pub(super) unsafe fn boxed_image<T>(&mut self, layout: &Layout) -> Step<Box<T>> {
        let value = self.checked(layout)?;
        let mut boxed: Box<MaybeUninit<T>> = Box::new_uninit();
        // SAFETY: valid bytes of an image are a value.
        unsafe {
            value.copy_to_nonoverlapping(boxed.as_mut_ptr().cast(), size_of::<T>());
            Ok(boxed.assume_init())
        }
    }

    /// Reads a length and that many images.
    ///
    /// # Safety
    /// `layout` is the image of `T`, which is not zero-sized.
    #[inline(always)]
    pub(super) unsafe fn block_into<T>(
        &mut self,
        layout: &Layout,
        target: &mut Vec<T>,
    ) -> Step<()> {
        let word = u64::from_le_bytes(self.array()?);
        if word & LEADING != 0 {
            // SAFETY: the caller's promise.
            return unsafe { self.leading_block_into(layout, word & !LEADING, target) };
        }
        if word > (self.body.len() / size_of::<T>()) as u64 {
            return Err(impossible_length(word, self.body.len()));
        }
        let block = self.take(word as usize * size_of::<T>())?;
        // SAFETY: the caller's promise, and the bytes are `Written`.
        unsafe { copy_block(layout, block, target) }
    }

    /// # Safety
    /// As [`block_into`](Self::block_into).
    #[inline(never)]
    unsafe fn leading_block_into<T>(
        &mut self,
        layout: &Layout,
        len: u64,
        target: &mut Vec<T>,
    ) -> Step<()> {
        let mut block = mem::replace(&mut self.lead, Lead::Staged(&[]));
        let available = block.bytes().len();
        if len == 0 || len.saturating_mul(size_of::<T>() as u64) != available as u64 {
            return Err(impossible_length(len, available));
        }
        // SAFETY: `block` holds `len` images, which are values once they are found valid.
        unsafe {
            match block {
                Lead::InPlace(mut allocation, _) if allocation.suits::<T>() => {
                    layout.validate_all(allocation.bytes().as_ptr().cast(), len as usize)?;
                    *target = allocation.into_vec(len as usize);
                    Ok(())
                }
                _ => copy_block(layout, block.bytes(), target),
            }
        }
    }
}

/// Apart, so that an unoptimised build makes room for a `T` on the stack only when it is called.
///
/// # Safety
/// Both point to values, and `target` is aligned and exclusive.
unsafe fn replace_unaligned<T>(target: *mut T, value: *const T) {
    // SAFETY: the caller's promise.
    unsafe { *target = value.read_unaligned() };
}

/// Replaces the elements of `target` with those in `block`, if they are valid.
///
/// # Safety
/// `layout` is the image of `T`, which is not zero-sized. `block` holds whole images, which
/// are [`Written`].
#[inline(always)]
unsafe fn copy_block<T>(layout: &Layout, block: &[Byte], target: &mut Vec<T>) -> Step<()> {
    let len = block.len() / size_of::<T>();
    // SAFETY: valid images are values, and they are copied into reserved capacity.
    unsafe {
        layout.validate_all(block.as_ptr().cast(), len)?;
        target.clear();
        if target.capacity() < len {
            // Growing in place would copy the old elements for nothing.
            *target = Vec::new();
            *target = Vec::with_capacity(len);
        }
        copy_bytes(block, target.as_mut_ptr().cast());
        target.set_len(len);
    }
    Ok(())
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
