//! Moves a chunk between the wire and the user's cells. Apart from MPI, only this code touches them.

use std::sync::Arc;
use std::{ptr, slice};

use mpi::Rank;

use super::chunks::{Chunk, Chunks, Packer};
use super::lending::{Cells, SourceCells, TargetCells, TypedCells};
use crate::base::error::{Error, Fault, Result};
use crate::base::memory::{Allocation, Byte, CACHE_LINE, Scratch, as_bytes};
use crate::cells::geometry::{Leaf, Run, Shape};
use crate::cells::pack::{Direction, Whole, copy_item};
use crate::cells::selection::ElementType;
use crate::engine::ffi::Comm;
use crate::types::datatype::MpiDatatype;

/// Runs of this many bytes go past the cache without being staged.
const LONG_RUN: usize = 2 * CACHE_LINE;

/// The unit of [`copy_past_cache`].
const BYPASS_BYTES: usize = 16;

/// Bytes that start with a chunk from `source`, which has yet to be checked.
#[derive(Clone, Copy)]
pub(crate) struct Arrived<'a> {
    source: Rank,
    wire: &'a [Byte],
    /// Set if this rank has packed them itself. They are then whole elements of this type, whose
    /// padding may be uninitialised. Otherwise every byte is initialised.
    packed_as: Option<&'a ElementType>,
}

/// What a rank sends to itself, and a buffer that can hold it all.
pub(crate) struct OwnCells {
    chunks: Arc<Chunks>,
    buffer: Allocation,
    /// The buffer holds every chunk.
    is_packed: bool,
}

impl OwnCells {
    pub(crate) fn new(chunks: Arc<Chunks>) -> Result<Self> {
        Ok(Self { buffer: Allocation::at_cache_line(chunks.bytes())?, chunks, is_packed: false })
    }

    #[inline]
    pub(crate) fn chunks(&self) -> &Chunks {
        &self.chunks
    }

    /// Copies every chunk to the buffer, for [`packed`](Self::packed) to give later.
    #[inline]
    pub(crate) fn pack_all(&mut self, comm: Comm<'_>, cells: &SourceCells<'_>) -> Result<()> {
        self.is_packed = false;
        cells.pack_all(comm, &self.chunks, self.buffer.bytes_mut())?;
        self.is_packed = true;
        Ok(())
    }

    /// `source` is this rank.
    ///
    /// # Panics
    /// Unless the last packing was of [all](Self::pack_all), and succeeded.
    #[inline]
    pub(crate) fn packed(&self, source: Rank) -> Arrived<'_> {
        assert!(self.is_packed);
        let packed_as = Some(&**self.chunks.packer().element_type());
        Arrived { source, wire: self.buffer.bytes(), packed_as }
    }

    /// Copies the `nth` chunk to the buffer.
    #[inline]
    pub(crate) fn pack(
        &mut self,
        comm: Comm<'_>,
        cells: &SourceCells<'_>,
        nth: usize,
    ) -> Result<Arrived<'_>> {
        self.is_packed = false;
        let chunk = self.chunks.get(nth);
        let wire = &mut self.buffer.bytes_mut()[..chunk.bytes()];
        cells.pack(comm, chunk, wire)?;
        Ok(Arrived { source: comm.rank(), wire, packed_as: Some(chunk.packer().element_type()) })
    }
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
                match packer.element().has_opaque() {
                    false => packer.element().copy(direction, shape, slice, wire),
                    true => copy_opaque(comm, packer, direction, shape, slice, wire)?,
                }
            }
            wire = wire.wrapping_add(shape.len() * packer.wire_size());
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
        let first = run.start * packer.element().size();
        let bytes = run.len * packer.wire_size();
        let items = (slice.wrapping_add(first), run.len, packer.element_type().in_memory());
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
    pub(crate) fn pack(&self, comm: Comm<'_>, chunk: Chunk<'_>, wire: &mut [Byte]) -> Result<()> {
        let wire = wire[..chunk.bytes()].as_mut_ptr().cast();
        // SAFETY: the bytes are exclusively borrowed.
        unsafe { self.copy(comm, chunk, wire) }
    }

    /// Writes the chunks side by side, from the start of `wire`.
    #[inline(always)]
    pub(crate) fn pack_all(
        &self,
        comm: Comm<'_>,
        chunks: &Chunks,
        wire: &mut [Byte],
    ) -> Result<()> {
        let mut at = 0;
        for chunk in chunks.iter() {
            self.pack(comm, chunk, &mut wire[at..])?;
            at += chunk.bytes();
        }
        Ok(())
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
        let size = chunk.packer().wire_size();
        let lines = chunk.bytes().next_multiple_of(CACHE_LINE);
        let mut wire = wire[..lines].as_mut_ptr().cast::<u8>();
        assert!(lines > 0 && wire.addr().is_multiple_of(BYPASS_BYTES));
        let has_long_runs = |(_, shape): (_, &Shape)| match shape.leaf() {
            Leaf::One(run) => {
                run.len * size >= LONG_RUN && (run.len * size).is_multiple_of(BYPASS_BYTES)
            }
            _ => false,
        };
        // SAFETY: the copies add up to at most `lines`, and each is a whole number of units, so the
        // next is aligned. The fence, which every such processor has, comes before `wire` is used.
        unsafe {
            if chunk.packer().element().dense() && self.parts(chunk).all(has_long_runs) {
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
    pub(crate) fn as_arrived<'a>(&'a self, source: Rank, chunk: Chunk<'a>) -> Option<Arrived<'a>> {
        let block = self.block(chunk)?;
        // SAFETY: a block is dense values, and only cells of the other side are written.
        unsafe {
            let wire = slice::from_raw_parts(block.cast(), chunk.bytes());
            Some(Arrived { source, wire, packed_as: Some(chunk.packer().element_type()) })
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

impl<'a> Arrived<'a> {
    /// Bytes from another process.
    #[inline(always)]
    pub(crate) fn received(source: Rank, bytes: &'a [u8]) -> Self {
        Self { source, wire: as_bytes(bytes), packed_as: None }
    }

    /// Takes the bytes of `chunk` off the front.
    ///
    /// # Panics
    /// If there are too few, or they were packed from another type.
    #[inline(always)]
    pub(crate) fn take(&mut self, chunk: Chunk<'_>) -> Self {
        let wanted = &**chunk.packer().element_type();
        assert!(self.packed_as.is_none_or(|packed_as| ptr::eq(packed_as, wanted)));
        let (wire, rest) = self.wire.split_at(chunk.bytes());
        self.wire = rest;
        Self { wire, ..*self }
    }

    /// The address of the chunk's values, if they are valid.
    #[inline(always)]
    fn checked(mut self, comm: Comm<'_>, chunk: Chunk<'_>) -> Result<*mut u8> {
        let taken = self.take(chunk);
        if chunk.packer().element().has_invalid_values() {
            // SAFETY: they have been taken for this chunk.
            unsafe { taken.check(comm, chunk) }?;
        }
        Ok(taken.wire.as_ptr().cast_mut().cast())
    }

    /// # Safety
    /// The bytes were [taken](Self::take) for `chunk`.
    unsafe fn check(self, comm: Comm<'_>, chunk: Chunk<'_>) -> Result<()> {
        let Self { source, wire, .. } = self;
        let packer = chunk.packer();
        let element = packer.element();
        let item = packer.element_type().in_memory();
        let blame = |fault: Fault| -> Error { fault.blame(element.description(), source, None) };
        if !element.has_opaque() {
            // SAFETY: only the padding of this very type may be uninitialised.
            return unsafe { element.check(wire, chunk.len()) }.map_err(blame);
        }
        // Only MPI can find the fields, so each element is unpacked beside its place first.
        let mut value = Scratch::try_new(element.size())?;
        wire.chunks(packer.wire_size()).try_for_each(|packed| {
            let to = (value.as_mut_ptr().cast(), 1, item);
            let from = (packed.as_ptr().cast_mut().cast(), packed.len());
            // SAFETY: the scratch space has the element's size, and MPI fills all its members.
            unsafe { comm.copy_items(Direction::Unpack, to, from) }?;
            element.members().iter().try_for_each(|member| {
                // SAFETY: MPI has just filled the member.
                unsafe { member.layout().check(&value[member.offset()..]) }.map_err(blame)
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
        let is_alike = Arc::ptr_eq(from.packer().element_type(), to.packer().element_type());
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
        assert!(spare.is_aligned() && !T::LAYOUT.has_opaque());
        for (owners, shape) in self.cells().parts(chunk) {
            let owners = owners.cast::<T>();
            let combine = &mut *combine;
            let mut next = wire;
            wire = wire.wrapping_add(shape.len() * element.wire_size());
            // The closures own their cursors, which keeps those in registers.
            if const { T::LAYOUT.dense() } && is_whole && next.cast::<T>().is_aligned() {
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
                            copy_item::<Whole<T>, false>(spare.cast(), next, element.wire_size());
                        } else {
                            spare.copy_from_nonoverlapping(owner, 1);
                            element.copy_run(Direction::Unpack, 1, spare.cast(), next);
                        }
                        combine(&mut *owner, &*spare);
                        next = next.add(element.wire_size());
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
