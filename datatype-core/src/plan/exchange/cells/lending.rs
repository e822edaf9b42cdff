//! Borrows the user's arrays for the length of a step, and finds a chunk's cells in them.
//!
//! When a plan is built, each side checks that its shapes lie within the length that it expects of
//! an array, and marks its chunks with a key. A step checks the arrays' lengths. After that, a chunk
//! with the side's key is known to be in bounds.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use mpi::Rank;

use super::arrays::{LocalArray, LocalArrayMut, kept_apart, miscount};
use super::chunks::{Chunk, Chunks, Loan, Packer, SideKey};
use super::cuts::ChunkPart;
use super::link_shapes::{LinkShapes, by_rank};
use crate::base::error::{ArgumentKind, Result};
use crate::calls::view::Selection;
use crate::cells::geometry::{Block, Shape, Shares};
use crate::cells::selection::CompiledSelection;
use crate::cells::selection::ElementType;
use crate::plan::exchange::direction::Sides;
use crate::plan::pattern::{Expected, Pattern};
use crate::runtime::ffi::Permit;
use crate::types::datatype::MpiDatatype;

/// Invariant, and `Send` for any `T`: a plan holds no values.
type Of<T> = PhantomData<fn(T) -> T>;

/// What travels of a `T`.
pub(crate) struct ElementOf<T> {
    element_type: Arc<ElementType>,
    of: Of<T>,
}

impl<T> ElementOf<T> {
    pub(crate) fn whole() -> Result<Self>
    where
        T: MpiDatatype,
    {
        let element_type = Arc::clone(CompiledSelection::of_slices::<T>()?.element_type());
        Ok(Self { element_type, of: PhantomData })
    }

    pub(crate) fn fields(fields: &Selection<T>) -> Result<Self> {
        if fields.compiled().shape().is_some() {
            return Err(ArgumentKind::Type.error(
                "a plan finds its own elements, so it takes a selection of fields without a shape; \
                 give shapes to `build`",
            ));
        }
        let element_type = fields.compiled().element_type();
        element_type.element().check_writable()?;
        Ok(Self { element_type: Arc::clone(element_type), of: PhantomData })
    }

    pub(crate) fn description(&self) -> String {
        self.element_type.element().description()
    }

    pub(crate) fn packer(&self, permit: Permit) -> Result<Packer> {
        Packer::new(permit, Arc::clone(&self.element_type))
    }
}

/// One side's cells, in arrays that are borrowed for `'a`, exclusively if they are `WRITABLE`.
pub(crate) struct Cells<'a, const WRITABLE: bool> {
    starts: &'a [AtomicPtr<u8>],
    key: SideKey,
    /// The other side is in the same arrays, and may have some of the same cells.
    may_meet: bool,
}

pub(crate) type SourceCells<'a> = Cells<'a, false>;
pub(crate) type TargetCells<'a> = Cells<'a, true>;

/// A target in arrays of `T`.
pub(crate) struct TypedCells<'a, T> {
    cells: TargetCells<'a>,
    of: Of<T>,
}

impl<'a, T> TypedCells<'a, T> {
    #[inline]
    pub(crate) fn cells(&self) -> &TargetCells<'a> {
        &self.cells
    }
}

impl<const WRITABLE: bool> Cells<'_, WRITABLE> {
    /// The chunk's shapes, each with the address of its index 0. They lie within the arrays, whose
    /// elements the chunk's packer is for, and are not on loan to MPI.
    #[inline(always)]
    pub(super) fn parts<'c>(&self, chunk: Chunk<'c>) -> impl Iterator<Item = (*mut u8, &'c Shape)> {
        chunk.parts(self.key).iter().map(move |part| (self.slice(chunk, part), &part.shape))
    }

    #[inline(always)]
    fn slice(&self, chunk: Chunk<'_>, part: &ChunkPart) -> *mut u8 {
        self.starts[part.array].load(Relaxed).wrapping_offset(chunk.shift + part.shift)
    }

    /// The chunk's address, if it lies in its array as on the wire, apart from the other side.
    #[inline]
    pub(crate) fn block(&self, chunk: Chunk<'_>) -> Option<*mut u8> {
        let [part] = chunk.parts(self.key) else { return None };
        let element = chunk.packer().element();
        let run = part.shape.as_run().filter(|_| element.dense() && !self.may_meet)?;
        Some(self.slice(chunk, part).wrapping_add(run.start * element.size()))
    }

    /// Lends the cells of `chunks` in the first array, if they are apart from the other side.
    #[inline]
    pub(crate) fn lend(&self, chunks: &Chunks) -> Option<Loan> {
        (!self.may_meet).then(|| chunks.lend(self.key, self.starts[0].load(Relaxed)))
    }
}

/// One side of a plan with elements of `T`.
pub(crate) struct PlanSide<T> {
    key: SideKey,
    /// Of an array for this side alone.
    expected: Expected,
    /// Of an array that holds both sides, if one may.
    expected_of_both: Option<Expected>,
    /// The addresses of a step's arrays, which are atomic only so that a plan is `Send` and `Sync`.
    starts: Box<[AtomicPtr<u8>]>,
    other_key: SideKey,
    may_meet: bool,
    element: Of<T>,
}

/// One side's cells while its plan is built.
pub(crate) struct SideShapes {
    pub(crate) links: BTreeMap<Rank, LinkShapes>,
    /// The size of all the arrays that they lie in.
    pub(crate) array_bytes: usize,
}

impl SideShapes {
    fn new<T>(side: &PlanSide<T>, packer: &Packer, shares: &Shares) -> Result<Self> {
        let arrays = side.starts.len();
        let mut links = BTreeMap::new();
        for (rank, shapes) in by_rank(shares).into_iter().filter(|_| packer.wire_size() > 0) {
            assert!(shapes.iter().all(|shape| shape.end() <= side.expected.len));
            links.insert(rank, LinkShapes::new(packer, shapes, arrays, side.key)?);
        }
        let array_bytes = side.expected.len.saturating_mul(arrays).saturating_mul(size_of::<T>());
        Ok(Self { links, array_bytes })
    }
}

impl<T> PlanSide<T> {
    /// Both sides of a plan, and the shapes of their links.
    pub(crate) fn pair(
        permit: Permit,
        element: &ElementOf<T>,
        arrays: usize,
        pattern: &Pattern,
    ) -> Result<(Sides<Self>, Sides<SideShapes>)> {
        let expected_of_both = pattern.both();
        let side = |key, other_key, expected| Self {
            key,
            expected,
            expected_of_both: expected_of_both.clone(),
            starts: (0..arrays).map(|_| AtomicPtr::default()).collect(),
            other_key,
            may_meet: true,
            element: PhantomData,
        };
        let keys = Sides { owned: SideKey::new(), ghosts: SideKey::new() };
        let mut owned = side(keys.owned, keys.ghosts, pattern.source().clone());
        let mut ghosts = side(keys.ghosts, keys.owned, pattern.target().clone());
        let packer = element.packer(permit)?;
        let shapes = Sides {
            owned: SideShapes::new(&owned, &packer, pattern.graph().sends())?,
            ghosts: SideShapes::new(&ghosts, &packer, pattern.graph().receives())?,
        };
        // This visits every run, so it comes after shapes that are too large have been refused.
        owned.may_meet = pattern.graph().may_meet()?;
        ghosts.may_meet = owned.may_meet;
        Ok((Sides { owned, ghosts }, shapes))
    }

    /// Whether a cell may be on both sides, in arrays that hold both.
    #[inline]
    pub(crate) fn may_meet(&self) -> bool {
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
        let expected = match holds_both {
            true => self.expected_of_both.as_ref().ok_or_else(kept_apart)?,
            false => &self.expected,
        };
        for (start, array) in self.starts.iter_mut().zip(arrays) {
            *start.get_mut() = expected.admit(slice(array, &expected.blocks)?)?;
        }
        Ok(Cells { starts: &self.starts, key: self.key, may_meet: holds_both && self.may_meet })
    }

    #[inline]
    pub(crate) fn source<'a, A: LocalArray<T> + ?Sized>(
        &'a mut self,
        arrays: &'a [&A],
    ) -> Result<SourceCells<'a>> {
        self.admit(false, arrays.iter(), |a, blocks| {
            Ok(ptr::from_ref(a.elements(blocks)?).cast_mut())
        })
    }

    #[inline]
    pub(crate) fn target<'a, A: LocalArrayMut<T> + ?Sized>(
        &'a mut self,
        arrays: &'a mut [&mut A],
    ) -> Result<TypedCells<'a, T>> {
        let cells =
            self.admit(false, arrays.iter_mut(), |a, blocks| Ok(a.elements_mut(blocks)?))?;
        Ok(TypedCells { cells, of: PhantomData })
    }

    /// This side as the target, and the other side of the same arrays as the source.
    #[inline]
    pub(crate) fn both<'a, A: LocalArrayMut<T> + ?Sized>(
        &'a mut self,
        arrays: &'a mut [&mut A],
    ) -> Result<(SourceCells<'a>, TypedCells<'a, T>)> {
        let key = self.other_key;
        let to = self.admit(true, arrays.iter_mut(), |a, blocks| Ok(a.elements_mut(blocks)?))?;
        let from = Cells { starts: to.starts, key, may_meet: to.may_meet };
        Ok((from, TypedCells { cells: to, of: PhantomData }))
    }
}
