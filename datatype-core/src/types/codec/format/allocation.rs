//! The memory of a `Vec`, apart from its element type, so that MPI can fill it before the decoder
//! knows that the elements are valid.

use std::alloc;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::base::memory::{Byte, will_fill};

/// A non-empty block from the global allocator.
pub(in crate::types::codec) struct Allocation {
    start: NonNull<u8>,
    /// A multiple of `element.size()`.
    capacity: usize,
    element: alloc::Layout,
}

impl Allocation {
    /// Room for at least `bytes`, in whole elements.
    pub(in crate::types::codec) fn new(element: alloc::Layout, bytes: usize) -> Self {
        let capacity = bytes.max(1).next_multiple_of(element.size());
        let block = alloc::Layout::from_size_align(capacity, element.align())
            .expect("a message that exists fits in an address space");
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(block) });
        let start = start.unwrap_or_else(|| alloc::handle_alloc_error(block));
        let mut fresh = Self { start, capacity, element };
        will_fill(fresh.bytes_mut());
        fresh
    }

    /// Drops the elements and keeps their memory, if there is any.
    pub(in crate::types::codec) fn from_vec<T>(mut vec: Vec<T>) -> Option<Self> {
        vec.clear();
        let capacity = vec.capacity() * size_of::<T>();
        if capacity == 0 {
            return None;
        }
        let start = NonNull::new(ManuallyDrop::new(vec).as_mut_ptr().cast())?;
        Some(Self { start, capacity, element: alloc::Layout::new::<T>() })
    }

    pub(in crate::types::codec) fn element(&self) -> alloc::Layout {
        self.element
    }

    pub(in crate::types::codec) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(in crate::types::codec) fn bytes(&self) -> &[Byte] {
        // SAFETY: the block is ours, and a `MaybeUninit` may hold anything.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.capacity) }
    }

    pub(in crate::types::codec) fn bytes_mut(&mut self) -> &mut [Byte] {
        // SAFETY: the block is ours, and a `MaybeUninit` may hold anything.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr().cast(), self.capacity) }
    }

    /// Whether a `Vec<T>` could have allocated this block.
    pub(in crate::types::codec) fn suits<T>(&self) -> bool {
        self.element.align() == align_of::<T>() && self.capacity.is_multiple_of(size_of::<T>())
    }

    /// An empty vector whose capacity is the block, bytes and all. The block must suit `T`.
    pub(in crate::types::codec) fn into_vec<T>(self) -> Vec<T> {
        assert!(self.suits::<T>());
        let this = ManuallyDrop::new(self);
        // SAFETY: a `Vec<T>` could have allocated the block, and becomes its only owner.
        unsafe {
            Vec::from_raw_parts(this.start.as_ptr().cast(), 0, this.capacity / size_of::<T>())
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the global allocator gave out the block with this size and alignment.
        unsafe {
            let block =
                alloc::Layout::from_size_align_unchecked(self.capacity, self.element.align());
            alloc::dealloc(self.start.as_ptr(), block);
        }
    }
}
