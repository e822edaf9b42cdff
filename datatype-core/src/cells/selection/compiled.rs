//! Everything that a selection works out once, so that its views cost nothing.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mpi::Count;
use mpi::datatype::DatatypeRef;

use super::element_type::ElementType;
use super::shaped::shaped_datatype;
use crate::base::error::{ArgumentKind, Result};
use crate::base::type_map::TypeMap;
use crate::cells::geometry::{Axis, Repeats, Shape};
use crate::cells::pack::Element;
use crate::runtime::ffi::{Committed, Permit, Quirk};
use crate::types::datatype::MpiDatatype;

/// More than any process holds. Describing a run takes an entry for each GiB of it.
const MOST_BYTES: u64 = 1 << 48;

pub(crate) struct CompiledSelection {
    id: u64,
    element_type: Arc<ElementType>,
    shaped: Option<Shaped>,
    cache: Mutex<Cache>,
}

pub(crate) struct Shaped {
    shape: Shape,
    tiling: Option<Tiling>,
    repeats: Repeats,
    datatype: Arc<Committed>,
}

impl Shaped {
    /// All tiles together.
    #[inline(always)]
    pub(crate) fn shape(&self) -> &Shape {
        &self.shape
    }

    #[inline(always)]
    pub(crate) fn tiling(&self) -> Option<&Tiling> {
        self.tiling.as_ref()
    }

    #[inline(always)]
    pub(crate) fn repeats(&self) -> Repeats {
        self.repeats
    }

    /// One tile, or else the whole shape, counted from its lowest index.
    #[inline(always)]
    pub(crate) fn datatype(&self) -> &Arc<Committed> {
        &self.datatype
    }
}

pub(crate) struct Tiling {
    tile: Shape,
    tiles: usize,
    stride: isize,
}

impl Tiling {
    #[inline(always)]
    pub(crate) fn tile(&self) -> &Shape {
        &self.tile
    }

    #[inline(always)]
    pub(crate) fn tiles(&self) -> usize {
        self.tiles
    }

    #[inline(always)]
    pub(crate) fn stride(&self) -> isize {
        self.stride
    }
}

/// Bounded records of work that a time loop would otherwise repeat.
///
/// Unsafe code believes them. So each is found by its type, which its own module keeps private.
#[derive(Default)]
pub(crate) struct Cache(Vec<Box<dyn Any + Send>>);

impl Cache {
    #[inline]
    pub(crate) fn record<R: Any + Default + Send>(&mut self) -> &mut R {
        let index = self.0.iter().position(|record| record.is::<R>()).unwrap_or_else(|| {
            self.0.push(Box::new(R::default()));
            self.0.len() - 1
        });
        self.0[index].downcast_mut().expect("it has that type")
    }
}

impl CompiledSelection {
    /// Never reused, so that what is remembered about a selection cannot outlive its truth.
    #[inline(always)]
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    #[inline(always)]
    pub(crate) fn element_type(&self) -> &Arc<ElementType> {
        &self.element_type
    }

    /// `None` selects every element of the slice.
    #[inline(always)]
    pub(crate) fn shaped(&self) -> Option<&Shaped> {
        self.shaped.as_ref()
    }

    #[inline(always)]
    pub(crate) fn element(&self) -> &Element {
        self.element_type.element()
    }

    /// `None` selects every element of the slice.
    #[inline(always)]
    pub(crate) fn shape(&self) -> Option<&Shape> {
        self.shaped().map(Shaped::shape)
    }

    fn new(element_type: Arc<ElementType>, shaped: Option<Shaped>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, element_type, shaped, cache: Mutex::default() })
    }

    pub(crate) fn every(element_type: ElementType) -> Arc<Self> {
        Self::new(Arc::new(element_type), None)
    }

    /// The selection for whole slices of `T`, which all selections of `T` build on.
    #[inline]
    pub(crate) fn of_slices<T: MpiDatatype>() -> Result<&'static Arc<Self>> {
        static SELECTIONS: TypeMap<Arc<CompiledSelection>> = TypeMap::new();
        match SELECTIONS.get::<T>() {
            Some(selection) => Ok(selection),
            None => Ok(SELECTIONS.insert::<T>(Self::every(ElementType::whole::<T>()?))),
        }
    }

    /// This selection's fields, of the elements of `shape`.
    pub(crate) fn reshaped(&self, permit: Permit, shape: Shape) -> Result<Arc<Self>> {
        self.commit(permit, shape, None)
    }

    pub(crate) fn tiled(&self, permit: Permit, tiles: usize, stride: usize) -> Result<Arc<Self>> {
        let Some(Shaped { shape: tile, .. }) = &self.shaped else {
            return Err(ArgumentKind::Indivisible.error(format!(
                "a selection of fields of every `{}` cannot be tiled, and need not be: collectives \
                 divide it by element; for other tiles, give it a shape with `with_shape` first",
                self.element().name()
            )));
        };
        if Count::try_from(tiles).is_err() {
            return Err(ArgumentKind::TooLarge.error(format!(
                "{tiles} tiles are more than MPI's largest count, {}; use larger tiles",
                Count::MAX
            )));
        }
        self.of_tiles(permit, tile.clone(), tiles, stride as i128)
    }

    /// This selection's fields, of `tile` repeated. `tiles` is a count of MPI's.
    pub(crate) fn of_tiles(
        &self,
        permit: Permit,
        tile: Shape,
        tiles: usize,
        stride: i128,
    ) -> Result<Arc<Self>> {
        let shape = tile.clone().repeated(tiles, stride)?;
        // A stride that does not fit was never taken.
        let stride = isize::try_from(stride).unwrap_or(0);
        self.commit(permit, shape, Some(Tiling { tile, tiles, stride }))
    }

    fn commit(&self, permit: Permit, shape: Shape, tiling: Option<Tiling>) -> Result<Arc<Self>> {
        let size = self.element().size();
        if shape
            .end()
            .max(shape.len())
            .checked_mul(size)
            .is_none_or(|bytes| bytes as u64 > MOST_BYTES.min(isize::MAX as u64))
        {
            return Err(ArgumentKind::TooLarge.error(format!(
                "a selection of length {} that reaches index {} overflows the limit of 256 TiB, as \
                 each `{}` has {size} bytes; counts, offsets and strides are in elements",
                shape.len(),
                shape.end() - 1,
                self.element().name()
            )));
        }
        let is_long = |axis: &&Axis| Count::try_from(axis.count).is_err();
        if let Some(axis) = shape.axes().iter().find(is_long)
            && Quirk::ListsEveryBlock.applies()
        {
            return Err(ArgumentKind::TooLarge.error(format!(
                "an axis of {} blocks is more than this MPI library can describe; select fewer \
                 than 2^31 at a time",
                axis.count
            )));
        }
        // Some collectives lay several ranks' buffers out by their extent, so only tiles that
        // really follow one another may have a shorter one than their reach.
        let (described, extent) = match &tiling {
            Some(Tiling { tile, tiles: 2.., stride }) if !shape.is_empty() => (tile, *stride),
            _ => (&shape, (shape.end() - shape.low()).cast_signed()),
        };
        let datatype =
            shaped_datatype(permit, described, size, self.element_type.in_memory().into())?;
        let datatype = datatype.resized(permit, extent * size.cast_signed())?;
        let datatype = Arc::new(datatype.commit(permit)?);
        let shaped = Shaped { repeats: shape.repeats(), shape, tiling, datatype };
        Ok(Self::new(Arc::clone(&self.element_type), Some(shaped)))
    }

    /// One tile, or one element if there is no shape.
    #[inline]
    pub(crate) fn datatype(&self) -> DatatypeRef<'_> {
        self.shaped
            .as_ref()
            .map_or_else(|| self.element_type.in_memory(), |shaped| shaped.datatype.get())
    }

    pub(crate) fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
