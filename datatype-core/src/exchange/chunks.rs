//! The cells at one end of a link, cut into chunks that stay in cache.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::buffer::Buffer;
use crate::error::{ArgumentKind, Result};
use crate::ffi::{Library, Permit, type_size};
use crate::geometry::{Cutter, Shape};
use crate::pack::Element;
use crate::registry::ElementType;
use crate::tuning::Threshold;

/// More than any process holds.
const MOST_BYTES: usize =
    if usize::BITS < 64 { isize::MAX as usize } else { (1_u64 << 48) as usize };

/// Tells one side of one plan from all others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SideKey(u64);

impl SideKey {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// Part of a chunk that lies in one array.
pub(super) struct ChunkPart {
    pub(super) array: usize,
    /// In bytes, from the array to index 0 of the shape.
    pub(super) shift: isize,
    pub(super) shape: Shape,
}

/// Elements that are neighbours on the wire.
#[derive(Clone, Copy)]
pub(super) struct Chunk<'a> {
    all: &'a Chunks,
    cut: &'a (Vec<ChunkPart>, usize),
}

impl<'a> Chunk<'a> {
    #[inline]
    pub(super) fn len(self) -> usize {
        self.cut.1
    }

    /// Its size on the wire.
    #[inline]
    pub(super) fn bytes(self) -> usize {
        self.len() * self.packer().wire_size
    }

    #[inline]
    pub(super) fn packer(self) -> &'a Packer {
        &self.all.packer
    }

    #[inline]
    pub(super) fn parts(self, side: SideKey) -> &'a [ChunkPart] {
        self.all.admit(side);
        &self.cut.0
    }
}

/// The same shapes of each array in turn. Both ends of a link cut them at the same places.
pub(super) struct Chunks {
    pub(super) packer: Packer,
    side: SideKey,
    is_lent: AtomicBool,
    /// Each chunk's parts, and how many elements they have.
    cuts: Vec<(Vec<ChunkPart>, usize)>,
    pub(super) len: usize,
    pub(super) bytes: usize,
    /// The size of every chunk but the last.
    pub(super) chunk_bytes: usize,
}

/// Until it is [taken back](Chunks::take_back), only its holder can reach the cells of these chunks.
pub(super) struct Loan(*const Chunks);

impl Chunks {
    pub(super) fn new(
        packer: &Packer,
        shapes: &[Shape],
        arrays: usize,
        side: SideKey,
    ) -> Result<Arc<Self>> {
        let bytes = packer.message_bytes(shapes, arrays)?;
        // What cannot be held is refused before it is cut up.
        Buffer::new(bytes)?;
        let len = bytes / packer.wire_size;
        let wanted = Threshold::ChunkBytes.get().clamp(1 << 10, 1 << 30);
        let chunk_len = (wanted / packer.wire_size).clamp(1, len);
        let mut cuts = Vec::<(Vec<ChunkPart>, usize)>::new();
        for (array, shape) in (0..arrays).flat_map(|array| shapes.iter().map(move |s| (array, s))) {
            let (cutter, mut done) = (Cutter::new(shape), 0);
            while done < shape.len {
                if cuts.last().is_none_or(|&(_, filled)| filled == chunk_len) {
                    cuts.push((Vec::with_capacity(1), 0));
                }
                let (parts, filled) = cuts.last_mut().expect("one has been added");
                let taken = (chunk_len - *filled).min(shape.len - done);
                cutter.cut(done..done + taken, &mut |shift, shape| {
                    let shift = shift * packer.element().size as isize;
                    parts.push(ChunkPart { array, shift, shape });
                });
                (*filled, done) = (*filled + taken, done + taken);
            }
        }
        let (chunk_bytes, is_lent) = (chunk_len * packer.wire_size, false.into());
        let packer = packer.clone();
        Ok(Arc::new(Self { packer, side, is_lent, cuts, len, bytes, chunk_bytes }))
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.cuts.len()
    }

    #[inline]
    pub(super) fn get(&self, nth: usize) -> Chunk<'_> {
        Chunk { all: self, cut: &self.cuts[nth] }
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Chunk<'_>> {
        self.cuts.iter().map(|cut| Chunk { all: self, cut })
    }

    #[inline]
    fn admit(&self, side: SideKey) {
        assert!(self.side == side && !self.is_lent.load(Relaxed));
    }

    #[inline]
    pub(super) fn lend(&self, side: SideKey) -> Loan {
        self.admit(side);
        self.is_lent.store(true, Relaxed);
        Loan(self)
    }

    #[inline]
    pub(super) fn take_back(&self, loan: Loan) {
        assert!(ptr::eq(self, loan.0));
        self.is_lent.store(false, Relaxed);
    }
}

/// What travels of each element.
#[derive(Clone)]
pub(super) struct Packer {
    pub(super) element_type: Arc<ElementType>,
    pub(super) wire_size: usize,
    /// A packed message is described to MPI as bytes, rather than by its fields.
    pub(super) goes_as_bytes: bool,
}

impl Packer {
    pub(super) fn new(permit: Permit, element_type: Arc<ElementType>) -> Result<Self> {
        element_type.element.check_clearable()?;
        let wire_size = match element_type.element.has_opaque {
            true => type_size(permit, element_type.in_memory().into())?,
            false => element_type.element.wire_size,
        };
        // Open MPI matches bytes with any datatype, and moves them faster than a struct without gaps.
        let Element { has_opaque, uniform, .. } = element_type.element;
        let goes_as_bytes = has_opaque || uniform.is_none() && !Library::current().is_mpich();
        Ok(Self { element_type, wire_size, goes_as_bytes })
    }

    #[inline]
    pub(super) fn element(&self) -> &Element {
        &self.element_type.element
    }

    /// The size of a message of `shapes` from each of `arrays`.
    fn message_bytes(&self, shapes: &[Shape], arrays: usize) -> Result<usize> {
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
}
