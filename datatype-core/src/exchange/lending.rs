//! Borrows the user's arrays for the length of a step, and finds a chunk's cells in them.
//!
//! A plan has two sides: the cells that an update sends, and those that it receives. Each is checked
//! once to lie within the arrays that it admits, and gives its chunks a key. A step then only
//! compares keys.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use mpi::Rank;

use super::arrays::{Expected, LocalArray, LocalArrayMut, miscount};
use super::chunks::{Chunk, ChunkPart, Chunks, Loan, Packer, SideKey};
use super::direction::Sides;
use super::link_shapes::{LinkShapes, by_rank};
use crate::datatype::MpiDatatype;
use crate::error::{ArgumentKind, Result};
use crate::ffi::Permit;
use crate::geometry::{Block, Pattern, Shape, Shares};
use crate::registry::ElementType;
use crate::transfer::CompiledSelection;
use crate::view::Selection;

/// Invariant, and `Send` for any `T`: a plan holds no values.
type Of<T> = PhantomData<fn(T) -> T>;

/// What travels of a `T`.
pub(super) struct ElementOf<T>(Arc<ElementType>, Of<T>);

impl<T> ElementOf<T> {
    pub(super) fn whole() -> Result<Self>
    where
        T: MpiDatatype,
    {
        Ok(Self(Arc::clone(&CompiledSelection::of_slices::<T>()?.element_type), PhantomData))
    }

    pub(super) fn fields(fields: &Selection<T>) -> Result<Self> {
        let CompiledSelection { element_type, shaped: None, .. } = fields.compiled() else {
            return Err(ArgumentKind::Type.error(
                "a plan finds its own elements, so it takes a selection of fields without a shape; \
                 give shapes to `build`",
            ));
        };
        element_type.element.check_writable()?;
        Ok(Self(Arc::clone(element_type), PhantomData))
    }

    pub(super) fn description(&self) -> String {
        self.0.element.description()
    }

    pub(super) fn packer(&self, permit: Permit) -> Result<Packer> {
        Packer::new(permit, Arc::clone(&self.0))
    }
}

/// One side's cells, in arrays that are borrowed for `'a`, exclusively if they are `WRITABLE`.
pub(super) struct Cells<'a, const WRITABLE: bool> {
    starts: &'a [AtomicPtr<u8>],
    key: SideKey,
    /// The other side is in the same arrays, and may have some of the same cells.
    may_meet: bool,
}

pub(super) type SourceCells<'a> = Cells<'a, false>;
pub(super) type TargetCells<'a> = Cells<'a, true>;

/// A target in arrays of `T`.
pub(super) struct TypedCells<'a, T>(TargetCells<'a>, Of<T>);

impl<'a, T> TypedCells<'a, T> {
    #[inline]
    pub(super) fn cells(&self) -> &TargetCells<'a> {
        &self.0
    }
}

impl<const WRITABLE: bool> Cells<'_, WRITABLE> {
    /// The chunk's shapes, each with the address of its index 0. They lie within the arrays, whose
    /// elements the chunk's packer is for, and are not on loan to MPI.
    #[inline(always)]
    pub(super) fn parts<'c>(&self, chunk: Chunk<'c>) -> impl Iterator<Item = (*mut u8, &'c Shape)> {
        chunk.parts(self.key).iter().map(|part| (self.slice(part), &part.shape))
    }

    #[inline(always)]
    fn slice(&self, part: &ChunkPart) -> *mut u8 {
        self.starts[part.array].load(Relaxed).wrapping_offset(part.shift)
    }

    /// The chunk's address, if it lies in its array as on the wire, apart from the other side.
    #[inline]
    pub(super) fn block(&self, chunk: Chunk<'_>) -> Option<*mut u8> {
        let ([part], element) = (chunk.parts(self.key), chunk.packer().element()) else {
            return None;
        };
        let run = part.shape.as_run().filter(|_| element.dense && !self.may_meet)?;
        Some(self.slice(part).wrapping_add(run.start * element.size))
    }

    /// The address of the first array, if the cells of `chunks` are apart from the other side.
    #[inline]
    pub(super) fn lend(&self, chunks: &Chunks) -> Option<(*mut u8, Loan)> {
        (!self.may_meet).then(|| (self.starts[0].load(Relaxed), chunks.lend(self.key)))
    }
}

/// One side of a plan with elements of `T`.
pub(super) struct PlanSide<T> {
    key: SideKey,
    /// Of an array for this side alone.
    expected: Expected,
    /// Of an array that holds both sides.
    expected_of_both: Expected,
    /// The addresses of a step's arrays, which are atomic only so that a plan is `Send` and `Sync`.
    starts: Box<[AtomicPtr<u8>]>,
    other: SideKey,
    may_meet: bool,
    element: Of<T>,
}

/// One side's cells while its plan is built.
pub(super) struct SideShapes {
    pub(super) links: BTreeMap<Rank, LinkShapes>,
    /// The size of all the arrays that they lie in.
    pub(super) array_bytes: usize,
}

impl SideShapes {
    fn new<T>(side: &PlanSide<T>, packer: &Packer, shares: &Shares) -> Result<Self> {
        let arrays = side.starts.len();
        let mut links = BTreeMap::new();
        for (rank, shapes) in by_rank(shares).into_iter().filter(|_| packer.wire_size > 0) {
            assert!(shapes.iter().all(|shape| shape.end <= side.expected.len));
            links.insert(rank, LinkShapes::new(packer, shapes, arrays, side.key)?);
        }
        let array_bytes = side.expected.len.saturating_mul(arrays).saturating_mul(size_of::<T>());
        Ok(Self { links, array_bytes })
    }
}

impl<T> PlanSide<T> {
    /// Both sides of a plan, and the shapes of their links.
    pub(super) fn pair(
        permit: Permit,
        element: &ElementOf<T>,
        arrays: usize,
        pattern: &Pattern,
        expected: Sides<Expected>,
    ) -> Result<(Sides<Self>, Sides<SideShapes>)> {
        let expected_of_both = expected.owned.and(&expected.ghosts);
        let side = |key, other, expected| Self {
            key,
            expected,
            expected_of_both: expected_of_both.clone(),
            starts: (0..arrays).map(|_| AtomicPtr::default()).collect(),
            other,
            may_meet: true,
            element: PhantomData,
        };
        let keys = Sides { owned: SideKey::new(), ghosts: SideKey::new() };
        let mut owned = side(keys.owned, keys.ghosts, expected.owned);
        let mut ghosts = side(keys.ghosts, keys.owned, expected.ghosts);
        let packer = element.packer(permit)?;
        let shapes = Sides {
            owned: SideShapes::new(&owned, &packer, &pattern.sends)?,
            ghosts: SideShapes::new(&ghosts, &packer, &pattern.receives)?,
        };
        // Only now, since the shapes have been refused if they are too large to go through.
        owned.may_meet = pattern.may_meet()?;
        ghosts.may_meet = owned.may_meet;
        Ok((Sides { owned, ghosts }, shapes))
    }

    /// Whether a cell may be on both sides, in arrays that hold both.
    #[inline]
    pub(super) fn may_meet(&self) -> bool {
        self.may_meet
    }

    #[inline]
    fn admit<const WRITABLE: bool, A>(
        &mut self,
        holds_both: bool,
        arrays: impl ExactSizeIterator<Item = A>,
        slice: impl Fn(A, &[Block]) -> Result<*mut [T]>,
    ) -> Result<Cells<'_, WRITABLE>> {
        if arrays.len() != self.starts.len() {
            return Err(miscount(self.starts.len(), arrays.len()));
        }
        let expected = if holds_both { &self.expected_of_both } else { &self.expected };
        for (start, array) in self.starts.iter_mut().zip(arrays) {
            *start.get_mut() = expected.admit(slice(array, &expected.blocks)?)?;
        }
        Ok(Cells { starts: &self.starts, key: self.key, may_meet: holds_both && self.may_meet })
    }

    #[inline]
    pub(super) fn source<'a, A: LocalArray<T> + ?Sized>(
        &'a mut self,
        arrays: &'a [&A],
    ) -> Result<SourceCells<'a>> {
        self.admit(false, arrays.iter(), |a, blocks| {
            Ok(ptr::from_ref(a.elements(blocks)?).cast_mut())
        })
    }

    #[inline]
    pub(super) fn target<'a, A: LocalArrayMut<T> + ?Sized>(
        &'a mut self,
        arrays: &'a mut [&mut A],
    ) -> Result<TargetCells<'a>> {
        self.admit(false, arrays.iter_mut(), |a, blocks| Ok(a.elements_mut(blocks)?))
    }

    /// This side as the target, and the other side of the same arrays as the source.
    #[inline]
    pub(super) fn both<'a, A: LocalArrayMut<T> + ?Sized>(
        &'a mut self,
        arrays: &'a mut [&mut A],
    ) -> Result<(SourceCells<'a>, TypedCells<'a, T>)> {
        let key = self.other;
        let to = self.admit(true, arrays.iter_mut(), |a, blocks| Ok(a.elements_mut(blocks)?))?;
        Ok((Cells { starts: to.starts, key, may_meet: to.may_meet }, TypedCells(to, PhantomData)))
    }
}
