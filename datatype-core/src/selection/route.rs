//! Whether MPI's datatype engine or our packer moves a view faster.

use super::geometry::Leaf;
use super::part::Part;
use crate::raw::{Library, is_single_host};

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
    /// The engine wins with blocks of this many bytes, in a message of one fragment...
    eager_block: usize,
    /// ...and in a longer one.
    block: usize,
    /// It also wins whatever the block if this many blocks each miss the cache.
    misses: usize,
}

/// A block of a list costs the engine about this many blocks of a vector.
const LIST_COST: usize = 4;
/// From this many bytes, a buffer does not stay in cache, and blocks may be this much shorter.
const UNCACHED: (usize, usize) = (4 << 20, 4);
/// Blocks this many bytes apart defeat the prefetcher.
const FAR: usize = 512;

impl Thresholds {
    #[inline]
    fn of(library: Library) -> Self {
        match library {
            Library::OpenMpi { major: ..5 } => {
                Self { eager: 4000, eager_block: 256, block: 24, misses: 8192 }
            }
            Library::OpenMpi { .. } => {
                Self { eager: 4000, eager_block: 256, block: 24, misses: 8192 }
            }
            Library::Mpich { major: ..5 } => {
                Self { eager: 8200, eager_block: usize::MAX, block: 256, misses: 8192 }
            }
            Library::Mpich { .. } => {
                Self { eager: 8200, eager_block: usize::MAX, block: 256, misses: 8192 }
            }
        }
    }
}

/// Whether packing `parts`, which make a message of `bytes`, beats their datatype.
#[inline]
pub(super) fn packing_pays(library: Library, parts: &[Part<'_>], bytes: usize) -> bool {
    let limits = Thresholds::of(library);
    let (mut blocks, mut misses) = (0_usize, 0);
    for part in parts.iter().filter(|part| part.wire_bytes() > 0) {
        let element = part.element();
        let own = match part.shape() {
            // The engine takes such an element field by field, and MPICH does so even without gaps.
            _ if !element.dense || (element.uniform.is_none() && library.is_mpich()) => {
                return true;
            }
            None => 1,
            Some(shape) => match (&shape.leaf, &shape.axes[..]) {
                (Leaf::One(_), axes)
                    if axes.iter().all(|axis| axis.stride.unsigned_abs() * element.size >= FAR) =>
                {
                    misses += shape.runs();
                    shape.runs()
                }
                (Leaf::One(_), _) => shape.runs(),
                _ => shape.runs().saturating_mul(LIST_COST),
            },
        };
        blocks = blocks.saturating_add(own);
    }
    let least_block = match bytes {
        _ if bytes <= limits.eager => limits.eager_block,
        _ if bytes >= UNCACHED.0 => limits.block.div_ceil(UNCACHED.1).max(16),
        _ => limits.block,
    };
    misses < limits.misses && bytes < blocks.saturating_mul(least_block)
}

/// Whether a blocking send of a buffer of `bytes` should be described as not contiguous.
///
/// Within a host, MPI has the kernel copy a long contiguous message, which pins its pages. Any
/// other goes in fragments through shared memory, which was measured to be faster.
#[inline]
pub(super) fn fragments_pay(library: Library, bytes: usize) -> bool {
    bytes > Thresholds::of(library).eager && is_single_host()
}
