//! Moves a chunk between the wire and the user's cells. Apart from MPI, only this code touches them.

use std::slice;
use std::sync::Arc;

use mpi::Rank;

use super::buffer::CACHE_LINE;
use super::chunks::{Chunk, Packer};
use super::lending::{Cells, SourceCells, TargetCells, TypedCells};
use crate::base::error::{Error, Fault, Result};
use crate::base::memory::{Byte, Scratch, Written};
use crate::cells::geometry::{Leaf, Run, Shape};
use crate::cells::pack::{Direction, Whole, copy_item};
use crate::engine::ffi::Comm;
use crate::types::datatype::MpiDatatype;

/// Runs of this many bytes go past the cache without being staged.
const LONG_RUN: usize = 2 * CACHE_LINE;

/// The unit of [`copy_past_cache`].
const BYPASS_BYTES: usize = 16;

/// Bytes that start with a chunk from `source`, which has yet to be checked.
#[derive(Clone, Copy)]
pub(crate) struct Arrived<'a> {
    pub(crate) source: Rank,
    pub(crate) wire: &'a [Byte],
    pub(crate) written: Written,
}

impl<const WRITABLE: bool> Cells<'_, WRITABLE> {
    /// Unpacks the chunk if the cells are `WRITABLE`, and otherwise packs it.
    ///
    /// # Safety
    /// The chunk's bytes at `wire` are apart from its cells. They are valid values to unpack, or
    /// else writable.
    #[inline(always)]
    unsafe fn copy(&self, comm: Comm<'_>, chunk: Chunk<'_>, mut wire: *mut u8) -> Result<()> {
        let direction = if WRITABLE { Direction::Unpack } else { Direction::Pack };
        let packer = chunk.packer();
        for (slice, shape) in self.parts(chunk) {
            // SAFETY: the caller's promise, and that of `parts`.
            unsafe {
                match packer.element().has_opaque {
                    false => packer.element().copy(direction, shape, slice, wire),
                    true => copy_opaque(comm, packer, direction, shape, slice, wire)?,
                }
            }
            wire = wire.wrapping_add(shape.len * packer.wire_size);
        }
        Ok(())
    }
}

/// # Safety
/// As `Element::copy`, for an element that is opaque.
#[cold]
unsafe fn copy_opaque(
    comm: Comm<'_>,
    packer: &Packer,
    direction: Direction,
    shape: &Shape,
    slice: *mut u8,
    mut wire: *mut u8,
) -> Result<()> {
    let failure = shape.find_run(|run| {
        let first = run.start * packer.element().size;
        let bytes = run.len * packer.wire_size;
        let items = (slice.wrapping_add(first), run.len, packer.element_type.in_memory());
        let at = wire;
        wire = wire.wrapping_add(bytes);
        // SAFETY: the caller's promise.
        unsafe { comm.copy_items(direction, items, (at, bytes)) }.err()
    });
    failure.map_or(Ok(()), Err)
}

impl SourceCells<'_> {
    /// Writes the chunk at the start of `wire`.
    #[inline(always)]
    pub(crate) fn pack(
        &self,
        comm: Comm<'_>,
        chunk: Chunk<'_>,
        wire: &mut [Byte],
    ) -> Result<Written> {
        let wire = wire[..chunk.bytes()].as_mut_ptr().cast();
        // SAFETY: the bytes are exclusively borrowed, and get all of each value but its padding.
        unsafe { self.copy(comm, chunk, wire).map(|()| Written::new()) }
    }

    /// As [`pack`](Self::pack), but without bringing `wire` into cache. That and `staging` are
    /// whole cache lines.
    pub(crate) fn pack_past_cache(
        &self,
        comm: Comm<'_>,
        chunk: Chunk<'_>,
        wire: &mut [Byte],
        staging: &mut [Byte],
    ) -> Result<()> {
        let size = chunk.packer().wire_size;
        let lines = chunk.bytes().next_multiple_of(CACHE_LINE);
        let mut wire = wire[..lines].as_mut_ptr().cast::<u8>();
        assert!(lines > 0 && wire.addr().is_multiple_of(BYPASS_BYTES));
        let has_long_runs = |(_, shape): (_, &Shape)| match shape.leaf {
            Leaf::One(run) => {
                run.len * size >= LONG_RUN && (run.len * size).is_multiple_of(BYPASS_BYTES)
            }
            _ => false,
        };
        // SAFETY: the copies add up to at most `lines`, and each is a whole number of units, so the
        // next is aligned. The fence, which every such processor has, comes before `wire` is used.
        unsafe {
            if chunk.packer().element().dense && self.parts(chunk).all(has_long_runs) {
                for (slice, shape) in self.parts(chunk) {
                    shape.each_run(|Run { start, len }| {
                        copy_past_cache(slice.wrapping_add(start * size), wire, len * size);
                        wire = wire.add(len * size);
                    });
                }
            } else {
                self.pack(comm, chunk, staging)?;
                copy_past_cache(staging[..lines].as_ptr().cast(), wire, lines);
            }
            #[cfg(target_arch = "x86_64")]
            std::arch::x86_64::_mm_sfence();
        }
        Ok(())
    }

    /// The chunk, if it needs no packing. `source` is this rank.
    #[inline]
    pub(crate) fn as_arrived(&self, source: Rank, chunk: Chunk<'_>) -> Option<Arrived<'_>> {
        let block = self.block(chunk)?;
        // SAFETY: a block is dense values, and only cells of the other side are written.
        unsafe {
            let wire = slice::from_raw_parts(block.cast(), chunk.bytes());
            Some(Arrived { source, wire, written: Written::new() })
        }
    }
}

/// Copies without bringing the target into cache. Only a fence orders it with later stores.
///
/// # Safety
/// As `copy_nonoverlapping`. `to` and `bytes`, which is not 0, are multiples of [`BYPASS_BYTES`].
#[inline]
unsafe fn copy_past_cache(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise. This is assembly because the bytes may include padding, which
    // the intrinsics would take for numbers.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(
            ".p2align 5",
            "2:",
            "movups {unit}, [{from_end} + {left}]",
            "movntps [{to_end} + {left}], {unit}",
            "add {left}, 16",
            "jnz 2b",
            from_end = in(reg) from.add(bytes),
            to_end = in(reg) to.add(bytes),
            left = inout(reg) bytes.wrapping_neg() => _,
            unit = out(xmm_reg) _,
            options(nostack),
        );
    }
    // SAFETY: the caller's promise.
    #[cfg(not(target_arch = "x86_64"))]
    unsafe {
        from.copy_to_nonoverlapping(to, bytes);
    }
}

impl Arrived<'_> {
    /// The address of the chunk's values, if they are valid.
    #[inline(always)]
    fn checked(self, comm: Comm<'_>, chunk: Chunk<'_>) -> Result<*mut u8> {
        let wire = &self.wire[..chunk.bytes()];
        if chunk.packer().element().has_invalid_values {
            Self { wire, ..self }.check(comm, chunk)?;
        }
        Ok(wire.as_ptr().cast_mut().cast())
    }

    fn check(self, comm: Comm<'_>, chunk: Chunk<'_>) -> Result<()> {
        let Self { source, wire, written } = self;
        let packer = chunk.packer();
        let element = packer.element();
        let item = packer.element_type.in_memory();
        let blame = |fault: Fault| -> Error { fault.blame(element.description(), source, None) };
        if !element.has_opaque {
            return element.check(wire, chunk.len(), written).map_err(blame);
        }
        // Only MPI can find the fields, so each element is unpacked beside its place first.
        let mut value = Scratch::try_new(element.size)?;
        wire.chunks(packer.wire_size).try_for_each(|packed| {
            let to = (value.as_mut_ptr().cast(), 1, item);
            let from = (packed.as_ptr().cast_mut().cast(), packed.len());
            // SAFETY: the scratch space has the element's size, and MPI fills all its members.
            unsafe { comm.copy_items(Direction::Unpack, to, from) }?;
            element.members.iter().try_for_each(|member| {
                member.layout.check(&value[member.offset..], written).map_err(blame)
            })
        })
    }
}

impl TargetCells<'_> {
    #[inline(always)]
    pub(crate) fn unpack(&self, comm: Comm<'_>, chunk: Chunk<'_>, from: Arrived<'_>) -> Result<()> {
        let wire = from.checked(comm, chunk)?;
        // SAFETY: the values are valid, and nothing lends a target's cells as a slice.
        unsafe { self.copy(comm, chunk, wire) }
    }

    /// Packs a chunk of `source` straight into the chunk `to`, if that is one block.
    #[inline]
    pub(crate) fn pack_from(
        &self,
        comm: Comm<'_>,
        source: &SourceCells<'_>,
        from: Chunk<'_>,
        to: Chunk<'_>,
    ) -> Option<Result<()>> {
        let block = self.block(to)?;
        let is_alike = Arc::ptr_eq(&from.packer().element_type, &to.packer().element_type);
        assert!(is_alike && from.len() == to.len());
        // SAFETY: the block is apart from any source, and gets as many values of its own type.
        Some(unsafe { source.copy(comm, from, block) })
    }
}

impl<T: MpiDatatype> TypedCells<'_, T> {
    /// Calls `combine` with each of the chunk's cells and the ghost that has come for it. `spare` is
    /// aligned room for a `T`.
    #[inline]
    pub(crate) fn combine(
        &mut self,
        comm: Comm<'_>,
        chunk: Chunk<'_>,
        from: Arrived<'_>,
        spare: &mut [Byte],
        combine: &mut impl FnMut(&mut T, &T),
    ) -> Result<()> {
        let element = chunk.packer().element();
        let is_whole = element.is_whole();
        let mut wire = from.checked(comm, chunk)?;
        let spare = spare[..size_of::<T>()].as_mut_ptr().cast::<T>();
        assert!(spare.is_aligned() && !T::LAYOUT.has_opaque);
        for (owners, shape) in self.cells().parts(chunk) {
            let owners = owners.cast::<T>();
            let combine = &mut *combine;
            let mut next = wire;
            wire = wire.wrapping_add(shape.len * element.wire_size);
            // The closures own their cursors, which keeps those in registers.
            if const { T::LAYOUT.dense } && is_whole && next.cast::<T>().is_aligned() {
                // SAFETY: the owners are exclusively borrowed, and the wire has a valid value for
                // each. A dense value is the same there.
                shape.each_run(move |Run { start, len }| unsafe {
                    let owners = slice::from_raw_parts_mut(owners.wrapping_add(start), len);
                    combine_slices(owners, slice::from_raw_parts(next.cast(), len), combine);
                    next = next.add(len * size_of::<T>());
                });
                continue;
            }
            shape.each_run(move |Run { start, len }| {
                for owner in (start..start + len).map(|index| owners.wrapping_add(index)) {
                    // SAFETY: as above. A bitwise copy of a datatype is a value, whose fields may
                    // be replaced, and which is never dropped.
                    unsafe {
                        if is_whole {
                            copy_item::<Whole<T>, false>(spare.cast(), next, element.wire_size);
                        } else {
                            spare.copy_from_nonoverlapping(owner, 1);
                            element.copy_run(Direction::Unpack, 1, spare.cast(), next);
                        }
                        combine(&mut *owner, &*spare);
                        next = next.add(element.wire_size);
                    }
                }
            });
        }
        Ok(())
    }
}

/// As arguments, the slices are known not to overlap, so the loop can use vector instructions.
#[inline]
fn combine_slices<T>(owners: &mut [T], ghosts: &[T], combine: &mut impl FnMut(&mut T, &T)) {
    owners.iter_mut().zip(ghosts).for_each(|(owner, ghost)| combine(owner, ghost));
}
