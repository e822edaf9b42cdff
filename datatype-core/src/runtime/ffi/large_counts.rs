//! Datatypes with counts of any size. MPI-3's are C `int`s, so longer runs are cut up.

use std::cell::Cell;
use std::ffi::c_int;

use mpi::Address;

use super::datatype::{Datatype, TypeRef, bounds};
use super::permit::Permit;
use crate::base::error::Result;

const LONGEST_RUN: usize = 1 << 30;

/// `count` items side by side, from byte `offset`.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    offset: isize,
    count: usize,
    item: TypeRef<'a>,
}

impl<'a> Member<'a> {
    /// An offset before the start is given as its two's complement.
    pub(crate) fn new(offset: usize, count: usize, item: impl Into<TypeRef<'a>>) -> Self {
        Self { offset: offset.cast_signed(), count, item: item.into() }
    }
}

impl Datatype {
    /// `MPI_Type_create_struct`.
    pub(crate) fn structure(permit: Permit, members: &[Member<'_>]) -> Result<Self> {
        let mut blocks = Vec::new();
        for &Member { offset, count, item } in members {
            let bounds = if count > LONGEST_RUN { bounds(permit, item)? } else { 0..0 };
            for first in (0..count).step_by(LONGEST_RUN) {
                let offset = offset + first as isize * (bounds.end - bounds.start);
                blocks.push(((count - first).min(LONGEST_RUN) as c_int, offset as Address, item));
            }
        }
        if blocks.iter().try_fold(0, |total: c_int, block| total.checked_add(block.0)).is_some() {
            return Self::create_struct(permit, &blocks);
        }
        // Open MPI 4 adds up adjacent blocks of one item in an `int`. A type for each keeps them apart.
        let runs = blocks.iter().map(|&(count, _, item)| Self::contiguous(permit, count, item));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let apart = blocks.iter().zip(&runs).map(|(block, run)| (1, block.1, run.as_ref()));
        Self::create_struct(permit, &Vec::from_iter(apart))
    }

    /// `count` blocks of `block` items, each `stride` bytes after the last.
    pub(crate) fn strided(
        permit: Permit,
        count: usize,
        block: usize,
        stride: isize,
        item: TypeRef<'_>,
    ) -> Result<Self> {
        let at = |offset| Member { offset, count: block, item };
        if block > LONGEST_RUN {
            let block = Self::structure(permit, &[at(0)])?;
            return Self::strided(permit, count, 1, stride, block.as_ref());
        }
        let (group, per_group) = if count > LONGEST_RUN {
            (Self::strided(permit, LONGEST_RUN, block, stride, item)?, LONGEST_RUN)
        } else if stride == -1 && count > 1 {
            // Open MPI takes a stride of -1 to mean the item's extent, and walks forwards.
            (Self::structure(permit, &[at(0), at(-1)])?, 2)
        } else {
            return Self::hvector(permit, count as c_int, block as c_int, stride as Address, item);
        };
        let (groups, left) = (count / per_group, count % per_group);
        let group_stride = stride.wrapping_mul(per_group as isize);
        let most = Self::strided(permit, groups, 1, group_stride, group.as_ref())?;
        if left == 0 {
            return Ok(most);
        }
        let rest = Self::strided(permit, left, block, stride, item)?;
        let rest = Member { offset: group_stride * groups as isize, count: 1, item: rest.as_ref() };
        Self::structure(permit, &[Member::new(0, 1, most.as_ref()), rest])
    }

    /// Blocks of items that are `extent` bytes apart, each given as its first index and length.
    /// Indices wrap, like the offsets of a [`Member`].
    pub(crate) fn listed(
        permit: Permit,
        blocks: impl Iterator<Item = (usize, usize)>,
        extent: usize,
        item: TypeRef<'_>,
    ) -> Result<Self> {
        /// Short lists are kept, since each message in pieces needs one.
        const MOST_KEPT: usize = 1 << 16;
        thread_local! {
            static SPARE: Cell<(Vec<c_int>, Vec<Address>)> = const { Cell::new((Vec::new(), Vec::new())) };
        }
        let (mut lens, mut offsets) = SPARE.try_with(Cell::take).unwrap_or_default();
        lens.clear();
        offsets.clear();
        blocks.for_each(|(mut start, mut left)| {
            while left > 0 {
                let len = left.min(LONGEST_RUN);
                lens.push(len as c_int);
                offsets.push(start.wrapping_mul(extent) as Address);
                (start, left) = (start.wrapping_add(len), left - len);
            }
        });
        let datatype = Self::hindexed(permit, &lens, &offsets, item);
        if lens.len() <= MOST_KEPT {
            _ = SPARE.try_with(|spare| spare.set((lens, offsets)));
        }
        datatype
    }
}
