//! Aligned memory without an element type: a plan's buffer, or the memory of a `Vec` that is filled
//! before its elements are known to be valid.

use std::alloc;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use super::{Byte, will_fill};
use crate::base::error::{ArgumentKind, Result};

pub(crate) const CACHE_LINE: usize = 64;

/// A block from the global allocator, unless it is empty. Its pages cost nothing until they are used.
pub(crate) struct Allocation {
    start: NonNull<u8>,
    /// A multiple of `element.size()`.
    capacity: usize,
    element: alloc::Layout,
}

// SAFETY: it owns its bytes, as a `Vec` does.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Default for Allocation {
    fn default() -> Self {
        Self { start: NonNull::dangling(), capacity: 0, element: alloc::Layout::new::<u8>() }
    }
}

impl Allocation {
    /// Room for at least `bytes`, in whole elements, which is about to be filled.
    pub(crate) fn new(element: alloc::Layout, bytes: usize) -> Self {
        let capacity = bytes.next_multiple_of(element.size());
        let block = alloc::Layout::from_size_align(capacity, element.align())
            .expect("a message that exists fits in an address space");
        let mut fresh =
            Self::of(block, element, false).unwrap_or_else(|| alloc::handle_alloc_error(block));
        will_fill(fresh.bytes_mut());
        fresh
    }

    /// Exactly `bytes`, from a multiple of `alignment`.
    pub(crate) fn aligned(bytes: usize, alignment: usize) -> Result<Self> {
        let byte = alloc::Layout::from_size_align(1, alignment).expect("it is a power of two");
        let block = alloc::Layout::from_size_align(bytes, alignment).ok();
        block.and_then(|block| Self::of(block, byte, false)).ok_or_else(|| {
            ArgumentKind::TooLarge
                .error(format!("there is no memory for a message of {bytes} bytes"))
        })
    }

    /// Exactly `bytes`, from the start of a cache line.
    pub(crate) fn at_cache_line(bytes: usize) -> Result<Self> {
        Self::aligned(bytes, CACHE_LINE)
    }

    /// Fails unless `bytes` can be allocated now.
    #[cfg(feature = "comm")]
    pub(crate) fn probe(bytes: usize) -> Result<()> {
        // The optimiser takes an allocation that nobody looks at to succeed.
        Self::at_cache_line(bytes).map(|block| drop(std::hint::black_box(block)))
    }

    /// Zeros in the room for `len` values, if there is so much memory.
    #[cfg(feature = "npy")]
    pub(crate) fn zeroed<T>(len: usize) -> Option<Self> {
        Self::of(alloc::Layout::array::<T>(len).ok()?, alloc::Layout::new::<T>(), true)
    }

    /// `block` is whole elements, and has their alignment.
    fn of(block: alloc::Layout, element: alloc::Layout, is_zeroed: bool) -> Option<Self> {
        let start = match block.size() {
            0 => ptr::without_provenance_mut(block.align()),
            // SAFETY: the size is not zero.
            _ if is_zeroed => unsafe { alloc::alloc_zeroed(block) },
            // SAFETY: as above.
            _ => unsafe { alloc::alloc(block) },
        };
        Some(Self { start: NonNull::new(start)?, capacity: block.size(), element })
    }

    /// Drops the elements and keeps their memory, if there is any.
    pub(crate) fn from_vec<T>(mut vec: Vec<T>) -> Option<Self> {
        vec.clear();
        let capacity = vec.capacity() * size_of::<T>();
        if capacity == 0 {
            return None;
        }
        let start = NonNull::new(ManuallyDrop::new(vec).as_mut_ptr().cast())?;
        Some(Self { start, capacity, element: alloc::Layout::new::<T>() })
    }

    pub(crate) fn element(&self) -> alloc::Layout {
        self.element
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[Byte] {
        // SAFETY: the block is ours, and a `MaybeUninit` may hold anything.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.capacity) }
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [Byte] {
        // SAFETY: the block is ours, and a `MaybeUninit` may hold anything.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr().cast(), self.capacity) }
    }

    /// Whether a `Vec<T>` could have allocated this block.
    pub(crate) fn suits<T>(&self) -> bool {
        self.element.align() == align_of::<T>() && self.capacity.is_multiple_of(size_of::<T>())
    }

    /// An empty vector whose capacity is the block, bytes and all.
    ///
    /// # Panics
    /// Unless the block [suits](Self::suits) `T`.
    pub(crate) fn into_vec<T>(self) -> Vec<T> {
        assert!(self.suits::<T>());
        if self.capacity == 0 {
            return Vec::new();
        }
        let this = ManuallyDrop::new(self);
        // SAFETY: a `Vec<T>` could have allocated the block, and becomes its only owner.
        unsafe {
            Vec::from_raw_parts(this.start.as_ptr().cast(), 0, this.capacity / size_of::<T>())
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.capacity == 0 {
            return;
        }
        // SAFETY: the global allocator gave out the block with this size and alignment.
        unsafe {
            let block =
                alloc::Layout::from_size_align_unchecked(self.capacity, self.element.align());
            alloc::dealloc(self.start.as_ptr(), block);
        }
    }
}
