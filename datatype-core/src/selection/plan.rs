//! Everything that a selection works out once, so that its views cost nothing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mpi::Count;
use mpi::datatype::DatatypeRef;

use super::unit::Unit;
use crate::datatype::MpiDatatype;
use crate::error::{ArgumentKind, Result};
use crate::geometry::{Leaf, Repeats, Run, Shape};
use crate::raw::{Committed, Datatype, Member, Session, TypeRef};
use crate::type_map::TypeMap;

/// More than any process holds. Describing a run takes an entry for each GiB of it.
const MOST_BYTES: u64 = 1 << 48;

pub(super) struct Plan {
    /// Never reused, so that what is remembered about a plan cannot outlive its truth.
    pub(super) id: u64,
    pub(super) unit: Arc<Unit>,
    /// `None` selects every element of the slice.
    pub(super) shaped: Option<Shaped>,
    memory: Mutex<Memory>,
}

pub(super) struct Shaped {
    /// All tiles together.
    pub(super) shape: Shape,
    pub(super) tiling: Option<Tiling>,
    pub(super) repeats: Repeats,
    /// One tile, or else the whole shape, counted from index `shape.low`.
    pub(super) datatype: Arc<Committed>,
}

pub(super) struct Tiling {
    pub(super) tile: Shape,
    pub(super) tiles: usize,
    pub(super) stride: usize,
}

/// Bounded records of work that a time loop would otherwise repeat.
#[derive(Default)]
pub(super) struct Memory {
    /// The ids of plans known to share nothing with this one, in order.
    pub(super) disjoint: Vec<u64>,
    /// Datatypes of whole messages that start with this plan, the most recently used last.
    pub(super) joins: Vec<Join>,
}

/// What a datatype of several parts describes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    InPlace,
    Packed,
    /// Packed, with a gap after it, so that MPICH sends it in fragments that end between numbers.
    Fragmented,
    /// Packed, with a gap before the last element, so that Open MPI sends it in fragments.
    Split,
}

pub(super) struct Join {
    pub(super) form: Form,
    /// The plan's id, the byte offset and the number of elements of each part.
    pub(super) parts: Vec<(u64, usize, usize)>,
    pub(super) datatype: Arc<Committed>,
}

impl Plan {
    fn new(unit: Arc<Unit>, shaped: Option<Shaped>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, unit, shaped, memory: Mutex::default() })
    }

    pub(super) fn every(unit: Unit) -> Arc<Self> {
        Self::new(Arc::new(unit), None)
    }

    /// The plan for whole slices of `T`, which all selections of `T` build on.
    #[inline]
    pub(super) fn of_slices<T: MpiDatatype>() -> Result<&'static Arc<Self>> {
        static PLANS: TypeMap<Arc<Plan>> = TypeMap::new();
        match PLANS.get::<T>() {
            Some(plan) => Ok(plan),
            None => Ok(PLANS.insert::<T>(Self::every(Unit::whole::<T>()?))),
        }
    }

    /// This plan's fields, of the elements of `shape`.
    pub(super) fn reshaped(&self, session: Session, shape: Shape) -> Result<Arc<Self>> {
        self.commit(session, shape, None)
    }

    pub(super) fn tiled(&self, session: Session, tiles: usize, stride: usize) -> Result<Arc<Self>> {
        let Some(Shaped { shape: tile, .. }) = &self.shaped else {
            return Err(ArgumentKind::Indivisible.error(format!(
                "a selection of fields of every `{}` cannot be tiled, and need not be: collectives \
                 divide it by element; for other tiles, give it a shape with `with_shape` first",
                self.unit.element.name()
            )));
        };
        if Count::try_from(tiles).is_err() {
            return Err(ArgumentKind::TooLarge.error(format!(
                "{tiles} tiles are more than MPI's largest count, {}; use larger tiles",
                Count::MAX
            )));
        }
        let shape = tile.clone().repeated(tiles, stride as i128)?;
        self.commit(session, shape, Some(Tiling { tile: tile.clone(), tiles, stride }))
    }

    fn commit(&self, session: Session, shape: Shape, tiling: Option<Tiling>) -> Result<Arc<Self>> {
        let size = self.unit.element.size;
        if shape
            .end
            .max(shape.len)
            .checked_mul(size)
            .is_none_or(|bytes| bytes as u64 > MOST_BYTES.min(isize::MAX as u64))
        {
            return Err(ArgumentKind::TooLarge.error(format!(
                "a selection of length {} that reaches index {} overflows the limit of 256 TiB, as \
                 each `{}` has {size} bytes; counts, offsets and strides are in elements",
                shape.len,
                shape.end - 1,
                self.unit.element.name()
            )));
        }
        // Some collectives lay several ranks' buffers out by their extent, so only tiles that
        // really follow one another may have a shorter one than their reach.
        let (described, extent) = match &tiling {
            Some(Tiling { tile, tiles: 2.., stride }) if shape.len > 0 => (tile, *stride),
            _ => (&shape, shape.end - shape.low),
        };
        let datatype = describe(session, described, size, self.unit.datatype().into())?;
        let datatype = Datatype::resized(session, datatype.as_ref(), (extent * size) as isize)?;
        let datatype = Arc::new(datatype.commit(session)?);
        let shaped = Shaped { repeats: shape.repeats(), shape, tiling, datatype };
        Ok(Self::new(Arc::clone(&self.unit), Some(shaped)))
    }

    /// One tile, or one element if there is no shape.
    #[inline]
    pub(super) fn datatype(&self) -> DatatypeRef<'_> {
        self.shaped
            .as_ref()
            .map_or_else(|| self.unit.datatype(), |shaped| Committed::as_ref(&shaped.datatype))
    }

    pub(super) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The datatype of `shape`, counted from index `shape.low`, over items of `size` bytes.
fn describe(session: Session, shape: &Shape, size: usize, item: TypeRef<'_>) -> Result<Datatype> {
    if shape.len == 0 || size == 0 {
        return Datatype::structure(session, &[]);
    }
    let bytes = |elements: isize| elements * size as isize;
    // `origin` is the index that the type being built counts from.
    let (mut datatype, origin, outer) = match (&shape.leaf, shape.axes.split_last()) {
        (Leaf::One(run), Some((axis, outer))) => {
            let blocks = Datatype::strided(session, axis.count, run.len, bytes(axis.stride), item)?;
            (blocks, run.start, outer)
        }
        (leaf, _) => {
            let mut runs: Vec<Run> = Vec::new();
            leaf.find_run(&[], 0, &mut |run| {
                run.append_to(&mut runs);
                None::<()>
            });
            let blocks = runs.iter().map(|run| (run.start - shape.low, run.len));
            (Datatype::listed(session, blocks, size, item)?, shape.low, &shape.axes[..])
        }
    };
    for axis in outer.iter().rev() {
        datatype =
            Datatype::strided(session, axis.count, 1, bytes(axis.stride), datatype.as_ref())?;
    }
    if origin == shape.low {
        return Ok(datatype);
    }
    let offset = bytes((origin - shape.low) as isize);
    Datatype::structure(session, &[Member { offset, count: 1, item: datatype.as_ref() }])
}
