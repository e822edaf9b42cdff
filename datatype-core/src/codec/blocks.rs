//! The large blocks of a message that lie apart from its small parts, and the walk through both.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::{alloc, mem};

use super::allocation::Allocation;
use crate::memory::{Byte, Scratch};

/// The allocator serves a smaller vector as quickly, and it should not tie up a block's memory.
const LEAST_REUSED_BYTES: usize = 4 << 10;

/// Bytes of a message that belong after the first `position` bytes of its small parts.
pub(super) struct Block {
    pub(super) position: usize,
    pub(super) len: usize,
    memory: Memory,
}

enum Memory {
    /// It can become the block's `Vec`.
    Owned(Allocation),
    Lent(*const [Byte]),
    Gone,
}

impl Block {
    pub(super) fn new(position: usize, len: usize, allocation: Allocation) -> Self {
        Self { position, len, memory: Memory::Owned(allocation) }
    }

    /// # Safety
    /// The block is not used once the borrow of `bytes` has ended.
    pub(super) unsafe fn lent(position: usize, bytes: &[Byte]) -> Self {
        Self { position, len: bytes.len(), memory: Memory::Lent(bytes) }
    }

    pub(super) fn bytes(&self) -> &[Byte] {
        match &self.memory {
            Memory::Owned(allocation) => &allocation.bytes()[..self.len],
            // SAFETY: the promise to `lent`.
            Memory::Lent(bytes) => unsafe { &**bytes },
            Memory::Gone => &[],
        }
    }

    /// All the memory that it owns.
    pub(super) fn room(&mut self) -> &mut [Byte] {
        if let Memory::Owned(allocation) = &mut self.memory {
            allocation.bytes_mut()
        } else {
            &mut []
        }
    }

    /// Its memory, if it owns any that is `wanted`.
    pub(super) fn take_if(
        &mut self,
        wanted: impl FnOnce(&Allocation) -> bool,
    ) -> Option<Allocation> {
        match mem::replace(&mut self.memory, Memory::Gone) {
            Memory::Owned(allocation) if wanted(&allocation) => return Some(allocation),
            kept => self.memory = kept,
        }
        None
    }
}

thread_local! {
    static SPARE_LIST: Cell<Vec<Block>> = const { Cell::new(Vec::new()) };
}

/// A list of blocks in the order of their message, whose own memory is reused.
#[derive(Default)]
pub(super) struct Blocks(Vec<Block>);

impl Blocks {
    pub(super) fn add(&mut self, block: Block) {
        if self.0.capacity() == 0 {
            self.0 = SPARE_LIST.try_with(Cell::take).unwrap_or_default();
        }
        self.0.push(block);
    }

    pub(super) fn total_len(&self) -> usize {
        self.iter().map(|block| block.len).sum()
    }
}

impl Deref for Blocks {
    type Target = [Block];

    #[inline]
    fn deref(&self) -> &[Block] {
        &self.0
    }
}

impl DerefMut for Blocks {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Block] {
        &mut self.0
    }
}

impl Drop for Blocks {
    #[inline]
    fn drop(&mut self) {
        if self.0.capacity() > 0 {
            self.0.clear();
            _ = SPARE_LIST.try_with(|spare| spare.set(mem::take(&mut self.0)));
        }
    }
}

/// What follows the stretch of small parts that a decoder is reading.
#[derive(Default)]
pub(super) struct Later<'b> {
    /// The bytes of the blocks, and of the small parts after the first.
    pub(super) len: usize,
    /// Those not yet reached. Once they are joined, only their memory is of use.
    blocks: &'b mut [Block],
    small_parts: &'b [Byte],
    joined: Option<&'b mut Option<Scratch>>,
}

impl<'b> Later<'b> {
    /// The first stretch of a message, and what follows it.
    pub(super) fn split(
        small_parts: &'b [Byte],
        blocks: &'b mut Blocks,
        joined: &'b mut Option<Scratch>,
    ) -> (&'b [Byte], Self) {
        let first =
            &small_parts[..blocks.first().map_or(small_parts.len(), |block| block.position)];
        let len = small_parts.len() - first.len() + blocks.total_len();
        (first, Self { len, blocks, small_parts, joined: Some(joined) })
    }

    /// If the `stretch` has ended at a block of `len` bytes: that block. The next stretch begins.
    pub(super) fn next_block(
        &mut self,
        stretch: &mut &'b [Byte],
        len: usize,
    ) -> Option<&'b mut Block> {
        if !stretch.is_empty() || self.len == 0 || self.blocks.first()?.len != len {
            return None;
        }
        let block = self.blocks.split_off_first_mut()?;
        let end = self.blocks.first().map_or(self.small_parts.len(), |next| next.position);
        *stretch = &self.small_parts[block.position..end];
        self.len -= len + stretch.len();
        Some(block)
    }

    /// Makes one `stretch` of all that is left, for blocks that are not where the value has them.
    #[cold]
    pub(super) fn join(&mut self, stretch: &mut &'b [Byte]) {
        let Some(joined) = self.joined.take().filter(|_| self.len > 0) else { return };
        let joined = joined.insert(Scratch::new(stretch.len() + mem::take(&mut self.len)));
        joined.clear();
        joined.extend_from_slice(stretch);
        let ends =
            self.blocks[1..].iter().map(|next| next.position).chain([self.small_parts.len()]);
        for (block, end) in self.blocks.iter().zip(ends) {
            joined.extend_from_slice(block.bytes());
            joined.extend_from_slice(&self.small_parts[block.position..end]);
        }
        *stretch = joined;
    }

    /// An empty vector with room for `len`. A large one gets memory that joining has freed.
    #[inline]
    pub(super) fn new_vec<T>(&mut self, len: usize) -> Vec<T> {
        if len * size_of::<T>() < LEAST_REUSED_BYTES {
            Vec::with_capacity(len)
        } else {
            self.large_vec(len)
        }
    }

    #[inline(never)]
    fn large_vec<T>(&mut self, len: usize) -> Vec<T> {
        let bytes = len * size_of::<T>();
        let freed = (self.len == 0).then(|| self.blocks.split_off_first_mut()?.take_if(|_| true));
        let allocation =
            freed.flatten().filter(|freed| freed.suits::<T>() && freed.capacity() >= bytes);
        let allocation =
            allocation.unwrap_or_else(|| Allocation::new(alloc::Layout::new::<T>(), bytes));
        // SAFETY: either suits, and no value is claimed.
        unsafe { allocation.into_vec(0) }
    }
}
