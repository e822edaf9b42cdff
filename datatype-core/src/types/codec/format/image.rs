//! The proof that a type travels as it lies in memory. With it, values become bytes, and bytes that
//! pass their layout's checks become values.

use std::marker::PhantomData;
use std::{mem, ptr, slice};

use super::blocks::{Later, Taken};
use super::copy::copy_bytes;
use super::step::Step;
use crate::base::memory::Byte;
use crate::types::layout::Layout;

/// The bytes of a `T` may be copied, and make a `T` wherever its layout finds them valid.
pub struct Image<T: ?Sized> {
    /// For a slice, that of its elements.
    layout: &'static Layout,
    of: PhantomData<fn(&T) -> &T>,
}

impl<T: ?Sized> Clone for Image<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Image<T> {}

impl<T: ?Sized> Image<T> {
    /// Nothing is known of an opaque field, so a type that has one gets no proof.
    ///
    /// # Safety
    /// `layout` describes `T` under the contract of `MpiDatatype`, but for opaque fields.
    pub(in crate::types::codec) const unsafe fn new(layout: &'static Layout) -> Option<Self> {
        if layout.has_opaque() { None } else { Some(Self { layout, of: PhantomData }) }
    }

    #[inline(always)]
    pub(in crate::types::codec) const fn layout(self) -> &'static Layout {
        self.layout
    }

    #[inline(always)]
    pub(in crate::types::codec) fn values(self, value: &T) -> Values<'_> {
        // SAFETY: the value is borrowed and has no interior mutability, and a `Byte` may be padding.
        let bytes =
            unsafe { slice::from_raw_parts(ptr::from_ref(value).cast(), size_of_val(value)) };
        Values { bytes, element: self.layout }
    }
}

/// Whole values as they lie in memory. Only their padding may be uninitialised.
#[derive(Clone, Copy)]
pub(in crate::types::codec) struct Values<'a> {
    bytes: &'a [Byte],
    element: &'static Layout,
}

impl<'a> Values<'a> {
    #[inline(always)]
    pub(in crate::types::codec) fn bytes(self) -> &'a [Byte] {
        self.bytes
    }

    /// In bytes.
    #[inline(always)]
    pub(in crate::types::codec) fn len(self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub(in crate::types::codec) fn element(self) -> &'static Layout {
        self.element
    }

    #[inline(always)]
    pub(in crate::types::codec) fn needs_clearing(self) -> bool {
        self.element.needs_clearing()
    }

    /// Appends a copy that has zeros for padding.
    #[inline(always)]
    pub(in crate::types::codec) fn append_zero_padded(self, to: &mut Vec<Byte>) {
        // SAFETY: they are whole values with that layout.
        unsafe { self.element.append_zero_padded(self.bytes, to) }
    }

    /// The values, `len` bytes at a time.
    ///
    /// # Panics
    /// If that would cut a value.
    pub(in crate::types::codec) fn parts(self, len: usize) -> impl Iterator<Item = Self> {
        assert!(len >= self.len() || len.is_multiple_of(self.element.size()));
        self.bytes.chunks(len).map(move |bytes| Self { bytes, ..self })
    }
}

#[cfg(feature = "bytemuck")]
impl<T: bytemuck::Pod> Image<T> {
    /// `Pod` promises that any bytes are a value, and that there is no interior mutability.
    pub(in crate::types::codec) const POD: Self =
        Self { layout: &Layout::of::<T>(crate::types::layout::Kind::Bytes), of: PhantomData };
}

impl<T> Image<T> {
    #[inline(always)]
    pub(in crate::types::codec) fn of_slice(self) -> Image<[T]> {
        Image { layout: self.layout, of: PhantomData }
    }

    /// The valid value that `bytes` start with. It may be unaligned.
    ///
    /// # Safety
    /// The value is initialised but for its padding.
    #[inline(always)]
    unsafe fn checked(self, bytes: &[Byte]) -> Step<*const T> {
        if self.layout.has_invalid_values() {
            // SAFETY: the caller's promise, and the layout is `T`'s.
            unsafe { self.layout.check(bytes) }?;
        }
        Ok(bytes[..size_of::<T>()].as_ptr().cast())
    }

    /// # Safety
    /// As [`checked`](Self::checked).
    #[inline]
    pub(in crate::types::codec) unsafe fn read(self, bytes: &[Byte]) -> Step<T> {
        // SAFETY: the caller's promise. A checked value is valid, and may be copied.
        unsafe { self.checked(bytes).map(|value| value.read_unaligned()) }
    }

    /// For a value that may be too large for the stack.
    ///
    /// # Safety
    /// As [`checked`](Self::checked).
    #[inline]
    pub(in crate::types::codec) unsafe fn read_into(
        self,
        bytes: &[Byte],
        target: &mut T,
    ) -> Step<()> {
        // SAFETY: the caller's promise.
        let value = unsafe { self.checked(bytes) }?;
        // SAFETY: as in `read`. The old value is dropped if it must be.
        unsafe {
            if mem::needs_drop::<T>() {
                // A closure, so that an unoptimised build makes no room here for a `T`.
                let mut replace = || *target = value.read_unaligned();
                replace();
            } else {
                let target = ptr::from_mut(target).cast::<u8>();
                target.copy_from_nonoverlapping(value.cast(), size_of::<T>());
            }
        }
        Ok(())
    }

    /// For a value that may be too large for the stack.
    ///
    /// # Safety
    /// As [`checked`](Self::checked).
    pub(in crate::types::codec) unsafe fn read_boxed(self, bytes: &[Byte]) -> Step<Box<T>> {
        // SAFETY: the caller's promise.
        let value = unsafe { self.checked(bytes) }?;
        let mut boxed = Box::<T>::new_uninit();
        // SAFETY: as in `read`.
        unsafe {
            boxed.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(value.cast(), size_of::<T>());
            Ok(boxed.assume_init())
        }
    }

    /// Replaces the elements of `target` with copies of the first `len` in `block`.
    ///
    /// # Safety
    /// Those are initialised but for their padding.
    #[inline(always)]
    pub(in crate::types::codec) unsafe fn read_all(
        self,
        block: &[Byte],
        len: usize,
        target: &mut Vec<T>,
        later: &mut Later<'_>,
    ) -> Step<()> {
        // Tested here, where the layout is a constant, it saves most types a call.
        if self.layout.has_invalid_values() {
            // SAFETY: the caller's promise, and the layout is `T`'s.
            unsafe { self.layout.check_all(block, len) }?;
        }
        target.clear();
        if target.capacity() < len {
            // Growing in place would copy the old elements for nothing.
            *target = Vec::new();
            *target = later.new_vec(len);
        }
        let room = &mut target.spare_capacity_mut()[..len];
        let block = &block[..size_of_val(room)];
        // SAFETY: the vector is empty and has room for the values, which are valid.
        unsafe {
            copy_bytes(block, slice::from_raw_parts_mut(room.as_mut_ptr().cast(), block.len()));
            target.set_len(len);
        }
        Ok(())
    }

    /// As [`read_all`](Self::read_all), but the block's own memory becomes the vector if it can.
    ///
    /// # Safety
    /// The same.
    pub(in crate::types::codec) unsafe fn take_all(
        self,
        mut block: Taken<'_>,
        len: usize,
        target: &mut Vec<T>,
        later: &mut Later<'_>,
    ) -> Step<()> {
        let needed = len.checked_mul(size_of::<T>());
        assert!(needed.is_some_and(|it| it <= block.bytes().len()), "the block holds the values");
        let owned = match &mut block {
            Taken::Apart(block) => block.memory.take_if(|allocation| allocation.suits::<T>()),
            Taken::Borrowed(_) => None,
        };
        let Some(allocation) = owned else {
            // SAFETY: the caller's promise.
            return unsafe { self.read_all(block.bytes(), len, target, later) };
        };
        // SAFETY: the caller's promise, and the layout is `T`'s.
        unsafe { self.layout.check_all(allocation.bytes(), len) }?;
        let mut values = allocation.into_vec();
        // SAFETY: its capacity starts with the block, which holds so many valid values.
        unsafe { values.set_len(len) };
        *target = values;
        Ok(())
    }
}
