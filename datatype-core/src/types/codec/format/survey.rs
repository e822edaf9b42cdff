//! A walk over the value that a message is to be received into. It finds where the value's large
//! blocks would lie in its own message, and takes their memory. It runs no code of the user's.

use std::{alloc, mem};

use super::blocks::{LargeBlock, LargeBlocks};
use super::envelope;
use super::parcel::least_apart;
use super::sizes::{BORROWED_BYTES, LEADING_BYTES};
use crate::base::memory::Allocation;

/// The walk visits one element for so many bytes of the message.
const BYTES_PER_VISIT: usize = 512;

/// Visiting this many elements costs nothing beside any receive.
const FREE_VISITS: usize = 16;

/// A target may nest without limit, and the stack may not.
const MOST_LEVELS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Only count.
    Measure,
    /// Take the large blocks. The parts of unknown size have `slack` bytes in all.
    Place { unknown_parts: usize, slack: usize },
    /// Take large allocations, whatever they hold.
    Reuse,
}

/// One walk over a value. Each part reports what it would encode.
pub struct Survey {
    goal: Goal,
    small_bytes: usize,
    block_bytes: usize,
    has_lead: bool,
    unknown_parts: usize,
    /// How many more elements are worth visiting for a message of this size.
    visits: usize,
    level: usize,
    taken: LargeBlocks,
}

impl Survey {
    fn of(walk: impl FnOnce(&mut Self), len: usize, goal: Goal) -> Self {
        let mut survey = Self {
            goal,
            small_bytes: 0,
            block_bytes: 0,
            has_lead: false,
            unknown_parts: 0,
            visits: FREE_VISITS + len / BYTES_PER_VISIT,
            level: 0,
            taken: LargeBlocks::default(),
        };
        walk(&mut survey);
        survey
    }

    /// The large allocations that `walk` meets, for a message of `len` bytes whose blocks are known.
    pub(in crate::types::codec) fn allocations(
        walk: impl FnOnce(&mut Self),
        len: usize,
    ) -> LargeBlocks {
        Self::of(walk, len, Goal::Reuse).taken
    }

    /// The large blocks that `walk` meets, if their message could have `len` bytes, most of them theirs.
    pub(in crate::types::codec) fn guess(
        mut walk: impl FnMut(&mut Self),
        len: usize,
    ) -> LargeBlocks {
        let Self { small_bytes, block_bytes, unknown_parts, .. } =
            Self::of(&mut walk, len, Goal::Measure);
        // Much more than is known likelier means longer blocks.
        let most_slack = if unknown_parts == 0 { 0 } else { BORROWED_BYTES };
        match len.checked_sub(small_bytes + block_bytes + envelope::LEN) {
            Some(slack) if slack <= most_slack && block_bytes >= len / 2 => {
                Self::of(walk, len, Goal::Place { unknown_parts, slack }).taken
            }
            _ => LargeBlocks::default(),
        }
    }

    /// A part of so many bytes, without a block.
    #[inline]
    pub fn small(&mut self, bytes: usize) {
        self.small_bytes += bytes;
    }

    /// Which variant of an enum follows.
    #[inline]
    pub fn variant(&mut self) {
        self.small(size_of::<u32>());
    }

    /// A part whose size only encoding would tell.
    #[inline]
    pub fn unknown(&mut self) {
        self.unknown_parts += 1;
        match self.goal {
            Goal::Place { unknown_parts, slack } if unknown_parts == self.unknown_parts => {
                self.small(slack)
            }
            _ => {}
        }
    }

    /// A length and a block of `len` images. `take` leaves their owner empty.
    #[inline]
    pub(in crate::types::codec) fn block<T>(
        &mut self,
        [len, capacity]: [usize; 2],
        take: impl FnOnce() -> Option<Vec<T>>,
    ) {
        self.small(size_of::<u64>());
        let bytes = if self.goal == Goal::Reuse { capacity } else { len } * size_of::<T>();
        let leads = !self.has_lead && bytes >= LEADING_BYTES;
        // Between two parts of unknown size, a block could be anywhere.
        let is_adrift = matches!(self.goal, Goal::Place { unknown_parts, .. } if (1..unknown_parts).contains(&self.unknown_parts));
        let least = match self.goal {
            Goal::Reuse => least_apart(self.taken.len()),
            _ => BORROWED_BYTES,
        };
        if !leads && (is_adrift || bytes < least) {
            return self.small(bytes);
        }
        self.has_lead |= leads;
        self.block_bytes += bytes;
        if self.goal != Goal::Measure {
            // A user's `Drop` could panic in a collective, and leave the other ranks waiting.
            let vec = if mem::needs_drop::<T>() { None } else { take() };
            self.keep(vec.and_then(Allocation::from_vec), alloc::Layout::new::<T>(), bytes, leads);
        }
    }

    fn keep(
        &mut self,
        taken: Option<Allocation>,
        element: alloc::Layout,
        bytes: usize,
        leads: bool,
    ) {
        let allocation = match taken.filter(|taken| taken.capacity() >= bytes) {
            Some(allocation) => allocation,
            None if self.goal == Goal::Reuse => return,
            None => Allocation::new(element, bytes),
        };
        self.taken.add(LargeBlock::new(
            if leads { 0 } else { self.small_bytes },
            bytes,
            allocation,
        ));
        if leads {
            self.taken.rotate_right(1);
        }
    }

    /// A length and then each element, which takes at least a byte.
    pub(in crate::types::codec) fn sequence<'v, T: 'v>(
        &mut self,
        elements: impl ExactSizeIterator<Item = &'v mut T>,
        visit: impl Fn(&mut T, &mut Self),
    ) {
        self.small(size_of::<u64>());
        self.nested(elements.len(), |survey| {
            for element in elements {
                let before = (survey.small_bytes, survey.unknown_parts);
                visit(element, survey);
                survey.small(usize::from((survey.small_bytes, survey.unknown_parts) == before));
            }
        });
    }

    /// So many `elements` of a box, array or collection, unless they are too many or too deep.
    pub(in crate::types::codec) fn nested(
        &mut self,
        elements: usize,
        visit: impl FnOnce(&mut Self),
    ) {
        if self.level == MOST_LEVELS || elements > self.visits {
            return self.unknown();
        }
        self.visits -= elements;
        self.level += 1;
        visit(self);
        self.level -= 1;
    }
}
