//! Values that travel as they lie in memory, with zeros for their padding.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use crate::base::error::Fault;
use crate::base::memory::{Byte, as_bytes, will_fill};
use crate::types::codec::MpiMessage;
use crate::types::layout::Layout;

/// The proof that a bitwise copy of a `T` is a `T`, as are any bytes that its layout finds valid. Its
/// size is not zero.
pub(super) struct Plain<T>(PhantomData<fn(T) -> T>);

impl<T> Clone for Plain<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Plain<T> {}

impl<T: MpiMessage> Plain<T> {
    pub(super) const PROOF: Option<Self> = match T::IMAGE {
        Some(layout) if !layout.has_opaque() && size_of::<T>() > 0 => Some(Self(PhantomData)),
        _ => None,
    };

    #[inline(always)]
    fn layout(self) -> &'static Layout {
        T::IMAGE.expect("that is what was proved")
    }

    #[inline(always)]
    pub(super) fn copy(self, value: &T) -> T {
        // SAFETY: the contract of an image, which is that of `MpiDatatype`.
        unsafe { ptr::read(value) }
    }

    /// Fails for a value that its receiver would refuse.
    #[inline]
    pub(super) fn check(self, value: &T) -> Result<(), Fault> {
        if !self.layout().has_invalid_values() {
            return Ok(());
        }
        // SAFETY: the value is borrowed, has this layout, and only its padding is uninitialised.
        unsafe {
            let bytes = std::slice::from_raw_parts(ptr::from_ref(value).cast(), size_of::<T>());
            self.layout().check(bytes)
        }
    }

    /// Fills `wire` with a value for each of `sources`. The values are not dropped.
    ///
    /// # Panics
    /// Unless they fill it exactly.
    #[inline(always)]
    pub(super) fn write<S>(
        self,
        wire: &mut [Byte],
        sources: impl ExactSizeIterator<Item = S>,
        mut value_of: impl FnMut(S) -> T,
    ) {
        let mut written = 0;
        assert!(sources.len() * size_of::<T>() == wire.len());
        for (place, source) in wire.chunks_exact_mut(size_of::<T>()).zip(sources) {
            // SAFETY: the place has the value's size, and a `Byte` may hold anything.
            unsafe { place.as_mut_ptr().cast::<T>().write_unaligned(value_of(source)) };
            written += size_of::<T>();
        }
        if self.layout().needs_clearing() {
            // SAFETY: these bytes are the values that have just been written.
            unsafe { self.layout().clear_padding(&mut wire[..written]) };
        }
    }

    /// How many values `wire` holds, if it holds only valid ones.
    #[inline(always)]
    fn count(self, wire: &[u8]) -> Result<usize, Fault> {
        if !wire.len().is_multiple_of(size_of::<T>()) {
            return Err(Fault::length(format!("{} bytes are not whole values", wire.len())));
        }
        let count = wire.len() / size_of::<T>();
        // SAFETY: this is the layout of a datatype, and all the bytes are initialised.
        unsafe { self.layout().check_all(as_bytes(wire), count) }.map(|()| count)
    }

    /// The values in `wire`, if all are valid.
    #[inline(always)]
    pub(super) fn read(
        self,
        wire: &[u8],
    ) -> Result<impl ExactSizeIterator<Item = ManuallyDrop<T>>, Fault> {
        self.count(wire)?;
        // SAFETY: the bytes have the size of a `T`, and are valid.
        let value =
            |bytes: &[u8]| unsafe { bytes.as_ptr().cast::<ManuallyDrop<T>>().read_unaligned() };
        Ok(wire.chunks_exact(size_of::<T>()).map(value))
    }

    /// Appends the values in `wire`, if all are valid. It makes room for `coming`, these included.
    #[inline]
    pub(super) fn append(self, wire: &[u8], coming: usize, to: &mut Vec<T>) -> Result<(), Fault> {
        let count = self.count(wire)?;
        make_room(to, coming.max(count));
        // SAFETY: there is room for the values, which are valid.
        unsafe {
            let end = to.as_mut_ptr().add(to.len());
            end.cast::<u8>().copy_from_nonoverlapping(wire.as_ptr(), wire.len());
            to.set_len(to.len() + count);
        }
        Ok(())
    }

    /// Appends a copy of each of the `items` at `indices`, counted from `first`, after `adjust` has
    /// seen it.
    #[inline(always)]
    pub(super) fn append_copies(
        self,
        items: &mut Vec<T>,
        first: usize,
        indices: &[u32],
        mut adjust: impl FnMut(&mut T),
    ) {
        make_room(items, indices.len());
        let len = items.len();
        let start = items.as_mut_ptr();
        // SAFETY: the originals are the vector's values, and the copies go into its room after them.
        unsafe {
            let originals = std::slice::from_raw_parts(start, len);
            let originals = &originals[first..];
            for (nth, &index) in indices.iter().enumerate() {
                let mut copy = self.copy(&originals[index as usize]);
                adjust(&mut copy);
                start.add(len + nth).write(copy);
            }
            items.set_len(len + indices.len());
        }
    }
}

#[inline]
fn make_room<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        items.reserve(more);
        will_fill(&mut items.spare_capacity_mut()[..more]);
    }
}
