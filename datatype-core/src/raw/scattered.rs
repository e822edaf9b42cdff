//! Datatypes for strided and listed memory, with counts of any size.

use std::ffi::c_int;

use mpi::Address;
use mpi::raw::AsRaw;

use super::datatype::{Datatype, LONGEST_RUN, Member, TypeRef, int_count};
use super::outcome::call;
use super::session::Session;
use crate::error::Result;

impl Datatype {
    /// `count` blocks of `block` items, each `stride` bytes after the last.
    pub(crate) fn strided(
        session: Session,
        count: usize,
        block: usize,
        stride: isize,
        item: TypeRef<'_>,
    ) -> Result<Self> {
        let at = |offset, count, item| Member { offset, count, item };
        if block > LONGEST_RUN {
            let block = Self::structure(session, &[at(0, block, item)])?;
            return Self::strided(session, count, 1, stride, block.as_ref());
        }
        let (group, per_group) = if count > LONGEST_RUN {
            (Self::strided(session, LONGEST_RUN, block, stride, item)?, LONGEST_RUN)
        } else if stride == -1 && count > 1 {
            // Open MPI takes a stride of -1 to mean the item's extent, and walks forwards.
            (Self::structure(session, &[at(0, block, item), at(-1, block, item)])?, 2)
        } else {
            let (count, block, stride) = (count as c_int, block as c_int, stride as Address);
            // SAFETY: the item is live.
            return unsafe {
                Self::create(session, |new| {
                    call!(MPI_Type_create_hvector(count, block, stride, item.as_raw(), new))
                })
            };
        };
        let (groups, left) = (count / per_group, count % per_group);
        let group_stride = stride.wrapping_mul(per_group as isize);
        let most = Self::strided(session, groups, 1, group_stride, group.as_ref())?;
        if left == 0 {
            return Ok(most);
        }
        let rest = Self::strided(session, left, block, stride, item)?;
        let rest = Member { offset: group_stride * groups as isize, count: 1, item: rest.as_ref() };
        Self::structure(session, &[Member { offset: 0, count: 1, item: most.as_ref() }, rest])
    }

    /// Blocks of items that are `extent` bytes apart, each given as its first index and length.
    pub(crate) fn listed(
        session: Session,
        blocks: impl Iterator<Item = (usize, usize)>,
        extent: usize,
        item: TypeRef<'_>,
    ) -> Result<Self> {
        let (mut lens, mut offsets) = (Vec::<c_int>::new(), Vec::<Address>::new());
        for (start, len) in blocks {
            for skipped in (0..len).step_by(LONGEST_RUN) {
                lens.push((len - skipped).min(LONGEST_RUN) as c_int);
                offsets.push(((start + skipped) * extent) as Address);
            }
        }
        let (count, item) = (int_count(lens.len())?, item.as_raw());
        // SAFETY: both arrays have `count` entries, and the item is live.
        unsafe {
            Self::create(session, |new| match lens[..] {
                [len, ..] if lens.iter().all(|&other| other == len) => {
                    call!(MPI_Type_create_hindexed_block(count, len, offsets.as_ptr(), item, new))
                }
                _ => {
                    call!(MPI_Type_create_hindexed(
                        count,
                        lens.as_ptr(),
                        offsets.as_ptr(),
                        item,
                        new
                    ))
                }
            })
        }
    }
}
