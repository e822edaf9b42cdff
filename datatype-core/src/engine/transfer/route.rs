//! Whether MPI's datatype engine or our packer moves a view.

use super::raw_view::RawView;
use crate::base::error::Result;
use crate::base::memory::Scratch;
use crate::base::tuning::Threshold;
use crate::cells::geometry::{Leaf, Shape};
use crate::cells::pack::Element;
use crate::cells::selection::WORD;
use crate::runtime::ffi::{Library, Quirk, all_share_memory};

/// How [`send_view`](crate::ViewDestination::send_view) and its relatives move a view.
///
/// The message is the same on either route, so each end chooses for itself. Set one with
/// [`View::with_route`](crate::View::with_route). The `mpi` crate's calls always use the datatype.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// The one that is usually faster for this kind of shape and this MPI library.
    #[default]
    Auto,
    /// MPI reads or writes the elements where they lie. A buffer is still used where values must
    /// be checked first or an enum's unused bytes zeroed, or where the library would go wrong without one.
    Datatype,
    /// Compiled loops copy the elements through a reused buffer.
    Packed,
}

/// The memory that MPI is given for a payload.
pub(crate) enum Handover {
    /// The payload where it lies, with its own datatype.
    InPlace,
    /// The payload where it lies, which is one block in wire format.
    Block,
    /// A copy in wire format, with [`SPARE_BYTES`] after it.
    Staged(Scratch),
}

/// Room for a gap and a fence.
pub(super) const SPARE_BYTES: usize = 2 * WORD;

impl Handover {
    #[inline]
    pub(super) fn staged(bytes: usize) -> Result<Self> {
        Scratch::try_new(bytes + SPARE_BYTES).map(Self::Staged)
    }

    /// For `views`, which make a message of `bytes`.
    #[inline]
    pub(super) fn choose(route: Route, views: &[RawView<'_>], bytes: usize) -> Result<Self> {
        match (route, views) {
            (Route::Datatype, _) => Ok(Self::InPlace),
            (_, [view]) if view.is_block() => {
                // Every MPI sees that a struct of whole words without gaps is contiguous.
                let element = view.element();
                let is_words = element.uniform().is_none() && element.size() % WORD == 0;
                Ok(if is_words { Self::InPlace } else { Self::Block })
            }
            (Route::Auto, _) if !packing_pays(parts_of(views), bytes) => Ok(Self::InPlace),
            _ => Self::staged(bytes),
        }
    }
}

/// From this size Open MPI's engine moves any view, since a buffer that is too large to keep has its
/// pages faulted in on every call.
const UNPACKED_BYTES: usize = 128 << 20;

/// From this stride in bytes, nearly every block lies on a page of its own.
const DISTANT_STRIDE: usize = 3 << 10;

/// About as many pages as a processor's TLB holds.
const MANY_BLOCKS: usize = 2048;

/// Up to this many bytes a message goes in one fragment, so MPI's datatype engine cannot pack while
/// the receiver unpacks.
#[inline]
pub(crate) fn eager_bytes() -> usize {
    if Library::current().is_mpich() { 8200 } else { 4000 }
}

/// The elements that a message takes from one slice. There is at least one.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(crate) element: &'a Element,
    /// `None` for all of the slice.
    pub(crate) shape: Option<&'a Shape>,
}

#[inline]
fn parts_of<'a>(views: &[RawView<'a>]) -> impl Iterator<Item = Part<'a>> {
    let filled = views.iter().filter(|view| view.wire_bytes() > 0);
    filled.map(|view| Part { element: view.element(), shape: view.shape() })
}

impl Part<'_> {
    /// Whether the engine would move it a field or a number at a time.
    #[inline]
    fn is_slow_in_engine(self) -> bool {
        let Self { element, shape } = self;
        // The engine takes a struct with gaps field by field, and MPICH does so even without gaps.
        let by_field =
            !element.dense() || (element.uniform().is_none() && Library::current().is_mpich());
        by_field || shape.is_some_and(|shape| element.transposes(shape))
    }

    /// Whether either route spends its time waiting for memory, as on the face of a large grid. The
    /// engine's work for each block then counts for little, and its two ends wait at the same time.
    #[inline]
    fn has_distant_blocks(self) -> bool {
        self.shape.is_some_and(|shape| {
            let stride = shape.axes().last().map_or(0, |fastest| fastest.stride.unsigned_abs());
            stride.saturating_mul(self.element.size()) >= DISTANT_STRIDE
                && shape.runs() >= MANY_BLOCKS
        })
    }

    /// The size of block from which the engine is faster, in a message of `bytes`.
    #[inline]
    fn threshold(self, bytes: usize) -> Threshold {
        match self.shape.map(Shape::leaf) {
            _ if bytes <= eager_bytes() => Threshold::EagerBlock,
            Some(Leaf::One(_)) if self.has_distant_blocks() => Threshold::DistantBlock,
            None | Some(Leaf::One(_)) => Threshold::StridedBlock,
            Some(_) => Threshold::ListedBlock,
        }
    }
}

/// Whether our packer beats MPI's datatype engine on a message of `bytes`.
///
/// The engine packs each fragment while the receiver unpacks the last, and needs no buffer of ours.
/// It pays for that with more work for each block.
#[inline]
pub(crate) fn packing_pays<'a>(parts: impl Iterator<Item = Part<'a>>, bytes: usize) -> bool {
    if Quirk::LeaksSentDatatypes.applies() {
        return true;
    }
    if bytes >= UNPACKED_BYTES && !Library::current().is_mpich() {
        return false;
    }
    // What the message would hold if each block had just the size at which the engine draws level.
    let mut break_even = 0_usize;
    for part in parts {
        if part.is_slow_in_engine() {
            return true;
        }
        let blocks = part.shape.map_or(1, Shape::runs);
        break_even = break_even.saturating_add(blocks.saturating_mul(part.threshold(bytes).get()));
    }
    bytes < break_even
}

/// Whether a packed message of `bytes` passes through shared memory faster in fragments than by the
/// kernel's copy.
#[inline]
pub(crate) fn fragments_pay(bytes: usize) -> bool {
    bytes > eager_bytes()
        && bytes <= Threshold::FragmentedBytes.get()
        && all_share_memory()
        && !Quirk::LeaksSentDatatypes.applies()
}
