//! The large blocks of a message that lie apart from its small parts, and the walk through both.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::{alloc, mem};

use crate::base::memory::{Allocation, Byte, Scratch};

/// The allocator serves a smaller vector as quickly, and it should not tie up a block's memory.
const LEAST_REUSED_BYTES: usize = 4 << 10;

/// Bytes of a message that belong after the first `position` bytes of its small parts.
pub(in crate::types::codec) struct LargeBlock {
    pub(in crate::types::codec) position: usize,
    pub(in crate::types::codec) len: usize,
    /// It can become the block's `Vec`. A block that a parcel lends has none.
    pub(in crate::types::codec) memory: Option<Allocation>,
}

impl LargeBlock {
    pub(in crate::types::codec) fn new(
        position: usize,
        len: usize,
        allocation: Allocation,
    ) -> Self {
        Self { position, len, memory: Some(allocation) }
    }

    /// The place of bytes that stay with their owner.
    pub(in crate::types::codec) fn lent(position: usize, len: usize) -> Self {
        Self { position, len, memory: None }
    }

    /// Those of its bytes that it owns.
    pub(in crate::types::codec) fn bytes(&self) -> &[Byte] {
        self.memory.as_ref().map_or(&[], |allocation| &allocation.bytes()[..self.len])
    }

    /// All the memory that it owns.
    pub(in crate::types::codec) fn room(&mut self) -> &mut [Byte] {
        self.memory.as_mut().map_or(&mut [], Allocation::bytes_mut)
    }
}

thread_local! {
    static SPARE_LIST: Cell<Vec<LargeBlock>> = const { Cell::new(Vec::new()) };
}

/// A list of blocks in the order of their message, whose own memory is reused.
#[derive(Default)]
pub(in crate::types::codec) struct LargeBlocks(Vec<LargeBlock>);

impl LargeBlocks {
    pub(in crate::types::codec) fn add(&mut self, block: LargeBlock) {
        if self.0.capacity() == 0 {
            self.0 = SPARE_LIST.try_with(Cell::take).unwrap_or_default();
        }
        self.0.push(block);
    }

    pub(in crate::types::codec) fn total_len(&self) -> usize {
        self.iter().map(|block| block.len).sum()
    }
}

impl Deref for LargeBlocks {
    type Target = [LargeBlock];

    #[inline]
    fn deref(&self) -> &[LargeBlock] {
        &self.0
    }
}

impl DerefMut for LargeBlocks {
    #[inline]
    fn deref_mut(&mut self) -> &mut [LargeBlock] {
        &mut self.0
    }
}

impl Drop for LargeBlocks {
    #[inline]
    fn drop(&mut self) {
        if self.0.capacity() > 0 {
            self.0.clear();
            _ = SPARE_LIST.try_with(|spare| spare.set(mem::take(&mut self.0)));
        }
    }
}

/// Bytes that a decoder has taken from its message.
pub(in crate::types::codec) enum Taken<'b> {
    Borrowed(&'b [Byte]),
    /// A block whose memory it may keep.
    Apart(&'b mut LargeBlock),
}

impl Taken<'_> {
    #[inline]
    pub(in crate::types::codec) fn bytes(&self) -> &[Byte] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Apart(block) => block.bytes(),
        }
    }
}

/// What follows the stretch of small parts that a decoder is reading.
#[derive(Default)]
pub(in crate::types::codec) struct Later<'b> {
    /// The bytes of the blocks, and of the small parts after the first.
    pub(in crate::types::codec) len: usize,
    /// Those not yet reached. Once they are joined, only their memory is of use.
    blocks: &'b mut [LargeBlock],
    /// Their bytes, if a parcel lends them.
    lent: &'b [&'b [Byte]],
    small_parts: &'b [Byte],
    joined: Option<&'b mut Option<Scratch>>,
}

impl<'b> Later<'b> {
    /// The first stretch of a message, and what follows it.
    pub(in crate::types::codec) fn split(
        small_parts: &'b [Byte],
        blocks: &'b mut LargeBlocks,
        lent: &'b [&'b [Byte]],
        joined: &'b mut Option<Scratch>,
    ) -> (&'b [Byte], Self) {
        let first =
            &small_parts[..blocks.first().map_or(small_parts.len(), |block| block.position)];
        let len = small_parts.len() - first.len() + blocks.total_len();
        (first, Self { len, blocks, lent, small_parts, joined: Some(joined) })
    }

    /// If the `stretch` has ended at a block of `len` bytes: that block. The next stretch begins.
    pub(in crate::types::codec) fn next_block(
        &mut self,
        stretch: &mut &'b [Byte],
        len: usize,
    ) -> Option<Taken<'b>> {
        if !stretch.is_empty() || self.len == 0 || self.blocks.first()?.len != len {
            return None;
        }
        let block = self.blocks.split_off_first_mut()?;
        let end = self.blocks.first().map_or(self.small_parts.len(), |next| next.position);
        *stretch = &self.small_parts[block.position..end];
        self.len -= len + stretch.len();
        Some(self.lent.split_off_first().map_or(Taken::Apart(block), |lent| Taken::Borrowed(lent)))
    }

    /// Makes one `stretch` of all that is left, for blocks that are not where the value has them.
    #[cold]
    pub(in crate::types::codec) fn join(&mut self, stretch: &mut &'b [Byte]) {
        let Some(joined) = self.joined.take().filter(|_| self.len > 0) else { return };
        let joined = joined.insert(Scratch::new(stretch.len() + mem::take(&mut self.len)));
        joined.clear();
        joined.extend_from_slice(stretch);
        let ends =
            self.blocks[1..].iter().map(|next| next.position).chain([self.small_parts.len()]);
        for (block, end) in self.blocks.iter().zip(ends) {
            joined.extend_from_slice(self.lent.split_off_first().unwrap_or(&block.bytes()));
            joined.extend_from_slice(&self.small_parts[block.position..end]);
        }
        *stretch = joined;
    }

    /// An empty vector with room for `len`. A large one gets memory that joining has freed.
    #[inline]
    pub(in crate::types::codec) fn new_vec<T>(&mut self, len: usize) -> Vec<T> {
        if len * size_of::<T>() < LEAST_REUSED_BYTES {
            Vec::with_capacity(len)
        } else {
            self.large_vec(len)
        }
    }

    #[inline(never)]
    fn large_vec<T>(&mut self, len: usize) -> Vec<T> {
        let bytes = len * size_of::<T>();
        let freed = (self.len == 0).then(|| self.blocks.split_off_first_mut()?.memory.take());
        let allocation =
            freed.flatten().filter(|freed| freed.suits::<T>() && freed.capacity() >= bytes);
        allocation.unwrap_or_else(|| Allocation::new(alloc::Layout::new::<T>(), bytes)).into_vec()
    }
}
