//! The cells at one end of a link, cut into chunks that stay in cache, and the copying of a chunk.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{ArgumentKind, Error, Fault, Result};
use crate::ffi::{Comm, Library, Permit, type_size};
use crate::geometry::{Cutter, Shape};
use crate::memory::Scratch;
use crate::pack::{Direction, Element};
use crate::registry::ElementType;
use crate::tuning::Threshold;

/// More than any process holds.
const MOST_BYTES: usize =
    if usize::BITS < 64 { isize::MAX as usize } else { (1_u64 << 48) as usize };

/// Part of a chunk that lies in one array.
pub(super) struct Piece {
    pub(super) array: usize,
    /// In bytes, from the array to index 0 of the shape.
    pub(super) shift: isize,
    pub(super) shape: Shape,
}

/// Elements that are neighbours on the wire.
#[derive(Clone, Copy)]
pub(super) struct Chunk<'a> {
    pub(super) pieces: &'a [Piece],
    pub(super) len: usize,
    /// Where it starts in the whole message, in bytes.
    pub(super) offset: usize,
}

/// The same shapes of each array in turn. Both ends of a link cut them at the same places.
pub(super) struct Chunks {
    pieces: Vec<Piece>,
    chunks: Vec<(Range<usize>, usize)>,
    pub(super) len: usize,
    pub(super) bytes: usize,
    /// The size of every chunk but the last.
    pub(super) chunk_bytes: usize,
}

impl Chunks {
    pub(super) fn new(packer: &Packer, shapes: &[Shape], arrays: usize) -> Result<Self> {
        let bytes = packer.message_bytes(shapes, arrays)?;
        let len = bytes / packer.wire_size;
        let wanted = Threshold::ChunkBytes.get().clamp(1 << 10, 1 << 30);
        let chunk_len = (wanted / packer.wire_size).clamp(1, len);
        let (mut pieces, mut chunks) = (Vec::new(), Vec::<(Range<usize>, usize)>::new());
        for (array, shape) in (0..arrays).flat_map(|array| shapes.iter().map(move |s| (array, s))) {
            let (cutter, mut done) = (Cutter::new(shape), 0);
            while done < shape.len {
                if chunks.last().is_none_or(|&(_, filled)| filled == chunk_len) {
                    chunks.push((pieces.len()..pieces.len(), 0));
                }
                let (range, filled) = chunks.last_mut().expect("one has been added");
                let taken = (chunk_len - *filled).min(shape.len - done);
                cutter.cut(done..done + taken, &mut |shift, shape| {
                    let shift = shift * packer.element().size as isize;
                    pieces.push(Piece { array, shift, shape });
                });
                (range.end, *filled, done) = (pieces.len(), *filled + taken, done + taken);
            }
        }
        Ok(Self { pieces, chunks, len, bytes, chunk_bytes: chunk_len * packer.wire_size })
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.chunks.len()
    }

    #[inline]
    pub(super) fn get(&self, nth: usize) -> Chunk<'_> {
        let (pieces, len) = self.chunks[nth].clone();
        Chunk { pieces: &self.pieces[pieces], len, offset: nth * self.chunk_bytes }
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Chunk<'_>> {
        (0..self.count()).map(|nth| self.get(nth))
    }
}

/// What travels of each element, and the means to copy it.
#[derive(Clone)]
pub(super) struct Packer {
    pub(super) element_type: Arc<ElementType>,
    pub(super) wire_size: usize,
    /// A packed message is described to MPI as bytes, rather than by its fields.
    pub(super) goes_as_bytes: bool,
}

impl Packer {
    pub(super) fn new(permit: Permit, element_type: Arc<ElementType>) -> Result<Self> {
        let wire_size = match element_type.element.has_opaque {
            true => type_size(permit, element_type.in_memory().into())?,
            false => element_type.element.wire_size,
        };
        // Open MPI matches bytes with any datatype, and moves them faster than a struct without gaps.
        let Element { has_opaque, uniform, .. } = element_type.element;
        let goes_as_bytes = has_opaque || uniform.is_none() && !Library::current().is_mpich;
        Ok(Self { element_type, wire_size, goes_as_bytes })
    }

    #[inline]
    pub(super) fn element(&self) -> &Element {
        &self.element_type.element
    }

    /// The size of a message of `shapes` from each of `arrays`.
    pub(super) fn message_bytes(&self, shapes: &[Shape], arrays: usize) -> Result<usize> {
        let len = shapes.iter().fold(0, |len, shape| shape.len.saturating_add(len));
        let end = shapes.iter().map(|shape| shape.end).max().unwrap_or(0);
        let bytes = len.saturating_mul(arrays).saturating_mul(self.wire_size);
        if bytes.max(end.saturating_mul(self.element().size)) > MOST_BYTES {
            return Err(ArgumentKind::TooLarge.error(format!(
                "{len} elements of `{}`, from a slice of {end}, are past the limit of {MOST_BYTES} \
                 bytes; counts and indices are in elements",
                self.element().name()
            )));
        }
        Ok(bytes)
    }

    /// The chunk's address, if it lies in its array as it does on the wire.
    #[inline]
    pub(super) fn as_block(&self, chunk: Chunk<'_>, arrays: &[*mut u8]) -> Option<*mut u8> {
        let [Piece { array, shift, shape }] = chunk.pieces else { return None };
        let run = shape.as_run().filter(|_| self.element().dense)?;
        Some(arrays[*array].wrapping_offset(*shift).wrapping_add(run.start * self.wire_size))
    }

    /// # Safety
    /// The chunk lies within `arrays`, and `wire` has room for it, apart from them. The source is
    /// readable and the target writable. What is unpacked has passed [`check`](Self::check).
    #[inline(always)]
    pub(super) unsafe fn copy(
        &self,
        comm: Comm<'_>,
        direction: Direction,
        (chunk, arrays): (Chunk<'_>, &[*mut u8]),
        mut wire: *mut u8,
    ) -> Result<()> {
        for Piece { array, shift, shape } in chunk.pieces {
            let slice = arrays[*array].wrapping_offset(*shift);
            // SAFETY: the caller's promise.
            unsafe {
                match self.element().has_opaque {
                    false => self.element().copy(direction, shape, slice, wire),
                    true => self.copy_opaque(comm, direction, shape, slice, wire)?,
                }
            }
            wire = wire.wrapping_add(shape.len * self.wire_size);
        }
        Ok(())
    }

    /// # Safety
    /// As [`copy`](Self::copy).
    #[cold]
    unsafe fn copy_opaque(
        &self,
        comm: Comm<'_>,
        direction: Direction,
        shape: &Shape,
        slice: *mut u8,
        mut wire: *mut u8,
    ) -> Result<()> {
        let failure = shape.find_run(|run| {
            let (first, bytes) = (run.start * self.element().size, run.len * self.wire_size);
            let items = (slice.wrapping_add(first), run.len, self.element_type.in_memory());
            let at = wire;
            wire = wire.wrapping_add(bytes);
            // SAFETY: the caller's promise.
            unsafe { comm.copy_items(direction, items, (at, bytes)) }.err()
        });
        failure.map_or(Ok(()), Err)
    }

    /// Fails unless the `len` elements that `source` has sent are valid values.
    ///
    /// # Safety
    /// A neighbour has written them at `wire`.
    pub(super) unsafe fn check(
        &self,
        comm: Comm<'_>,
        source: mpi::Rank,
        (wire, len): (*mut u8, usize),
    ) -> Result<()> {
        let element = self.element();
        let blame = |fault: Fault| -> Error { fault.blame(element.description(), source, None) };
        if !element.has_opaque {
            // SAFETY: the caller's promise.
            return unsafe { element.validate(wire, len) }.map_err(blame);
        }
        // Only MPI can find the fields, so each element is unpacked beside its place first.
        let mut scratch = Scratch::try_new(element.size)?;
        let value = scratch.as_mut_ptr().cast::<u8>();
        (0..len).try_for_each(|nth| {
            let from = (wire.wrapping_add(nth * self.wire_size), self.wire_size);
            // SAFETY: the scratch space has the element's size, and MPI fills all its members.
            unsafe {
                comm.copy_items(
                    Direction::Unpack,
                    (value, 1, self.element_type.in_memory()),
                    from,
                )?;
                element.members.iter().try_for_each(|member| {
                    member.layout.validate(value.add(member.offset)).map_err(blame)
                })
            }
        })
    }
}
