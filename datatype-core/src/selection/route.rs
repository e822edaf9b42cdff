//! Whether MPI's datatype engine or our packer moves a view faster.

use super::part::Part;
use crate::geometry::{Leaf, Shape};
use crate::memory::KEPT_BYTES;
use crate::raw::{Library, all_share_memory};

/// How [`send_view`](crate::ViewDestination::send_view) and its relatives move a view.
///
/// The message is the same on either route, so each end chooses for itself. Set one with
/// [`View::with_route`](crate::View::with_route). The `mpi` crate's calls always use the datatype.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// The one that was measured to be faster for this kind of shape and this MPI library.
    #[default]
    Auto,
    /// MPI reads or writes the elements where they lie. Types that have invalid values are still
    /// received through a buffer, since they must be checked first.
    Datatype,
    /// Compiled loops copy the elements through a reused buffer.
    Packed,
}

/// Where one library's datatype engine starts to win, from the benchmark's `routes` and `patterns`.
///
/// The engine packs each fragment while the receiver unpacks the last, and needs no buffer of ours.
/// It pays for that with more work for each block.
struct Thresholds {
    /// Up to this many bytes, a message goes in one fragment, so nothing overlaps.
    eager: usize,
    /// The engine wins with blocks of this many bytes in a message of one fragment,
    eager_block: usize,
    /// with these in a longer one if they are evenly spaced,
    strided_block: usize,
    /// and with these if they are listed.
    listed_block: usize,
}

impl Thresholds {
    #[inline]
    fn of(library: Library) -> Self {
        let (eager, eager_block, strided_block, listed_block) = match library {
            Library::OpenMpi { major: ..5 } => (4000, 256, 64, 256),
            Library::OpenMpi { .. } => (4000, 256, 4, 256),
            Library::Mpich { major: ..5 } => (8200, usize::MAX, 256, 1024),
            Library::Mpich { .. } => (8200, usize::MAX, 8192, 8192),
        };
        Self { eager, eager_block, strided_block, listed_block }
    }
}

/// Whether packing `parts`, which make a message of `bytes`, beats their datatype.
#[inline]
pub(super) fn packing_pays(library: Library, parts: &[Part<'_>], bytes: usize) -> bool {
    // A buffer too large to keep has its pages faulted in on every call, which costs more than
    // Open MPI's engine does.
    if bytes >= KEPT_BYTES && !library.is_mpich() {
        return false;
    }
    let limits = Thresholds::of(library);
    let mut break_even = 0_usize;
    for part in parts.iter().filter(|part| part.wire_bytes() > 0) {
        let (element, shape) = (part.element(), part.shape());
        // The engine takes a struct with gaps field by field, and MPICH does so even without gaps.
        let by_field = !element.dense || (element.uniform.is_none() && library.is_mpich());
        if by_field || shape.is_some_and(|shape| element.transposes(shape)) {
            return true;
        }
        let block = match shape.map(|shape| &shape.leaf) {
            _ if bytes <= limits.eager => limits.eager_block,
            None | Some(Leaf::One(_)) => limits.strided_block,
            Some(_) => limits.listed_block,
        };
        break_even = break_even.saturating_add(shape.map_or(1, Shape::runs).saturating_mul(block));
    }
    bytes < break_even
}

/// Whether a blocking send of a buffer of `bytes` should be described as not contiguous.
///
/// Within a host, MPI has the kernel copy a long contiguous message, which pins its pages. Any
/// other goes in fragments through shared memory, which is faster while they stay in cache.
#[inline]
pub(super) fn fragments_pay(library: Library, bytes: usize) -> bool {
    const CACHED_BYTES: usize = 512 << 10;
    !matches!(library, Library::Mpich { major: 5.. })
        && (Thresholds::of(library).eager + 1..=CACHED_BYTES).contains(&bytes)
        && all_share_memory()
}
