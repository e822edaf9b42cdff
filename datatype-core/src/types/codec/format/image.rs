//! The proof that a type travels as it lies in memory. With it, values become bytes, and bytes that
//! pass their layout's checks become values.

use std::marker::PhantomData;
use std::{mem, ptr, slice};

use super::blocks::{Later, Taken};
use super::copy::copy_bytes;
use super::step::Step;
use crate::base::memory::{Byte, Written};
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
    pub(in crate::types::codec) fn bytes(self, value: &T) -> &[Byte] {
        // SAFETY: the value is borrowed and has no interior mutability, and a `Byte` may be padding.
        unsafe { slice::from_raw_parts(ptr::from_ref(value).cast(), size_of_val(value)) }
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
    #[inline(always)]
    fn checked(self, bytes: &[Byte], written: Written) -> Step<*const T> {
        if self.layout.has_invalid_values() {
            self.layout.check(bytes, written)?;
        }
        Ok(bytes[..size_of::<T>()].as_ptr().cast())
    }

    #[inline]
    pub(in crate::types::codec) fn read(self, bytes: &[Byte], written: Written) -> Step<T> {
        // SAFETY: the value is valid, and may be copied.
        self.checked(bytes, written).map(|value| unsafe { value.read_unaligned() })
    }

    /// For a value that may be too large for the stack.
    #[inline]
    pub(in crate::types::codec) fn read_into(
        self,
        bytes: &[Byte],
        written: Written,
        target: &mut T,
    ) -> Step<()> {
        let value = self.checked(bytes, written)?;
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
    pub(in crate::types::codec) fn read_boxed(
        self,
        bytes: &[Byte],
        written: Written,
    ) -> Step<Box<T>> {
        let value = self.checked(bytes, written)?;
        let mut boxed = Box::<T>::new_uninit();
        // SAFETY: as in `read`.
        unsafe {
            boxed.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(value.cast(), size_of::<T>());
            Ok(boxed.assume_init())
        }
    }

    /// Replaces the elements of `target` with copies of the first `len` in `block`.
    #[inline(always)]
    pub(in crate::types::codec) fn read_all(
        self,
        (block, len): (&[Byte], usize),
        written: Written,
        target: &mut Vec<T>,
        later: &mut Later<'_>,
    ) -> Step<()> {
        // Tested here, where the layout is a constant, it saves most types a call.
        if self.layout.has_invalid_values() {
            self.layout.check_all(block, len, written)?;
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
    pub(in crate::types::codec) fn take_all(
        self,
        (mut block, len): (Taken<'_>, usize),
        written: Written,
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
            return self.read_all((block.bytes(), len), written, target, later);
        };
        self.layout.check_all(allocation.bytes(), len, written)?;
        let mut values = allocation.into_vec();
        // SAFETY: its capacity starts with the block, which holds so many valid values.
        unsafe { values.set_len(len) };
        *target = values;
        Ok(())
    }
}
