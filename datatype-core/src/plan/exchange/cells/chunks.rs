//! The cells at one end of a link, cut into chunks that stay in cache.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use mpi::datatype::DatatypeRef;

use super::cuts::{ChunkPart, Cut, Cuts};
use crate::base::error::{ArgumentKind, Result};
use crate::base::memory::Allocation;
use crate::cells::geometry::Shape;
use crate::cells::pack::Element;
use crate::cells::selection::ElementType;
use crate::runtime::ffi::{Library, Permit, predefined, type_size};
use crate::types::layout::Scalar;

/// A plan packs and unpacks this much at a time, which stays in the nearest cache.
const CHUNK_BYTES: usize = 16 << 10;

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

/// Elements that follow each other on the wire, and are packed or unpacked in one go.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    all: &'a Chunks,
    cut: &'a Cut,
    /// In bytes, to be added to the shift of each part.
    pub(super) shift: isize,
}

impl<'a> Chunk<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        self.cut.len
    }

    /// Its size on the wire.
    #[inline]
    pub(crate) fn bytes(self) -> usize {
        self.len() * self.packer().wire_size
    }

    #[inline]
    pub(crate) fn packer(self) -> &'a Packer {
        &self.all.packer
    }

    #[inline]
    pub(super) fn parts(self, side: SideKey) -> &'a [ChunkPart] {
        self.all.admit(side);
        &self.cut.parts
    }
}

/// One end's cells of a link: its shapes in the first array, then in the second, and so on. Both
/// ends cut them at the same places.
pub(crate) struct Chunks {
    packer: Packer,
    side: SideKey,
    is_lent: AtomicBool,
    cuts: Cuts,
    len: usize,
    bytes: usize,
    chunk_bytes: usize,
}

/// Cells that MPI may be using. Until the loan is [taken back](Chunks::take_back), nothing else can
/// reach them.
pub(crate) struct Loan {
    chunks: *const Chunks,
    /// The address of index 0 of their array.
    array: *mut u8,
}

impl Loan {
    #[inline]
    pub(crate) fn array(&self) -> *mut u8 {
        self.array
    }
}

impl Chunks {
    pub(super) fn new(
        packer: &Packer,
        shapes: &[Shape],
        arrays: usize,
        side: SideKey,
    ) -> Result<Arc<Self>> {
        let bytes = packer.message_bytes(shapes, arrays)?;
        // Cutting takes time and memory, so first refuse a message that could never be allocated.
        Allocation::probe(bytes)?;
        let len = bytes / packer.wire_size;
        let chunk_len = (CHUNK_BYTES / packer.wire_size).clamp(1, len);
        Ok(Arc::new(Self {
            packer: packer.clone(),
            side,
            is_lent: AtomicBool::new(false),
            cuts: Cuts::new(shapes, arrays, packer.element().size(), chunk_len),
            len,
            bytes,
            chunk_bytes: chunk_len * packer.wire_size,
        }))
    }

    #[inline]
    pub(crate) fn packer(&self) -> &Packer {
        &self.packer
    }

    /// How many elements all chunks hold together.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The size of all chunks on the wire.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The size of every chunk but the last.
    #[inline]
    pub(crate) fn chunk_bytes(&self) -> usize {
        self.chunk_bytes
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.cuts.count()
    }

    #[inline]
    pub(crate) fn get(&self, nth: usize) -> Chunk<'_> {
        let (cut, shift) = self.cuts.get(nth);
        Chunk { all: self, cut, shift }
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Chunk<'_>> {
        (0..self.count()).map(|nth| self.get(nth))
    }

    /// # Panics
    /// Unless these are cells of that side, and are not on loan.
    #[inline]
    fn admit(&self, side: SideKey) {
        assert!(self.side == side && !self.is_lent.load(Relaxed));
    }

    #[inline]
    pub(super) fn lend(&self, side: SideKey, array: *mut u8) -> Loan {
        self.admit(side);
        self.is_lent.store(true, Relaxed);
        Loan { chunks: self, array }
    }

    #[inline]
    pub(crate) fn take_back(&self, loan: Loan) {
        assert!(ptr::eq(self, loan.chunks));
        self.is_lent.store(false, Relaxed);
    }
}

/// What travels of each element.
#[derive(Clone)]
pub(crate) struct Packer {
    element_type: Arc<ElementType>,
    wire_size: usize,
    /// A packed message is described to MPI as bytes, rather than by its fields.
    goes_as_bytes: bool,
}

impl Packer {
    pub(crate) fn new(permit: Permit, element_type: Arc<ElementType>) -> Result<Self> {
        element_type.element().check_clearable()?;
        let wire_size = match element_type.element().has_opaque() {
            true => type_size(permit, element_type.in_memory().into())?,
            false => element_type.element().wire_size(),
        };
        // Open MPI matches bytes with any datatype, and moves them faster than a struct without gaps.
        let element = element_type.element();
        let goes_as_bytes =
            element.has_opaque() || element.uniform().is_none() && !Library::current().is_mpich();
        Ok(Self { element_type, wire_size, goes_as_bytes })
    }

    #[inline]
    pub(crate) fn element_type(&self) -> &Arc<ElementType> {
        &self.element_type
    }

    /// The size of one packed element.
    #[inline]
    pub(crate) fn wire_size(&self) -> usize {
        self.wire_size
    }

    #[inline]
    pub(crate) fn element(&self) -> &Element {
        self.element_type.element()
    }

    /// The count and datatype of `len` packed elements.
    #[inline(always)]
    pub(crate) fn on_wire(&self, permit: Permit, len: usize) -> Result<(usize, DatatypeRef<'_>)> {
        match self.goes_as_bytes {
            true => Ok((len * self.wire_size, predefined(Scalar::U8))),
            false => self.element_type.on_wire(permit, len),
        }
    }

    /// The size of a message of `shapes` from each of `arrays`.
    fn message_bytes(&self, shapes: &[Shape], arrays: usize) -> Result<usize> {
        let len = shapes.iter().fold(0, |len, shape| shape.len().saturating_add(len));
        let end = shapes.iter().map(|shape| shape.end()).max().unwrap_or(0);
        let bytes = len.saturating_mul(arrays).saturating_mul(self.wire_size);
        if bytes.max(end.saturating_mul(self.element().size())) > MOST_BYTES {
            return Err(ArgumentKind::TooLarge.error(format!(
                "{len} elements of `{}`, from a slice of {end}, are past the limit of {MOST_BYTES} \
                 bytes; counts and indices are in elements",
                self.element().name()
            )));
        }
        Ok(bytes)
    }
}
