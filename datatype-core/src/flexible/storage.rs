//! One allocation with room for a header and items.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

/// The memory of a `Flexible`. It holds no values as far as it knows, and drops none.
pub(super) struct Storage<H, T> {
    start: NonNull<u8>,
    capacity: usize,
    contents: PhantomData<(H, T)>,
}

// SAFETY: it is the only owner of its memory, like a `Box`.
unsafe impl<H: Send, T: Send> Send for Storage<H, T> {}
// SAFETY: as above.
unsafe impl<H: Sync, T: Sync> Sync for Storage<H, T> {}

impl<H, T> Storage<H, T> {
    /// Where C puts `items[]`.
    pub(super) const ITEMS_OFFSET: usize = size_of::<H>().next_multiple_of(align_of::<T>());

    /// Never of size zero, so that it can always be allocated.
    fn block(capacity: usize) -> Layout {
        let size = capacity.saturating_mul(size_of::<T>()).saturating_add(Self::ITEMS_OFFSET);
        Layout::from_size_align(size.max(1), align_of::<(H, T)>()).expect("capacity overflow")
    }

    pub(super) fn new(capacity: usize) -> Self {
        let block = Self::block(capacity);
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(block) });
        Self {
            start: start.unwrap_or_else(|| alloc::handle_alloc_error(block)),
            capacity,
            contents: PhantomData,
        }
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Makes room for more items, keeping the contents.
    pub(super) fn grow(&mut self) {
        let capacity = self.capacity.saturating_mul(2).max(4);
        let block = Self::block(capacity);
        // SAFETY: the old block was allocated with that layout, and the new size is valid for it.
        let start = unsafe {
            alloc::realloc(self.start.as_ptr(), Self::block(self.capacity), block.size())
        };
        self.start = NonNull::new(start).unwrap_or_else(|| alloc::handle_alloc_error(block));
        self.capacity = capacity;
    }

    pub(super) fn header(&self) -> *mut H {
        self.start.as_ptr().cast()
    }

    pub(super) fn items(&self, len: usize) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(
            self.start.as_ptr().wrapping_add(Self::ITEMS_OFFSET).cast(),
            len,
        )
    }
}

impl<H, T> Drop for Storage<H, T> {
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), Self::block(self.capacity)) };
    }
}
