//! Whether MPI's datatype engine or our packer moves a view faster.

use super::geometry::Shape;
use super::part::Part;
use crate::raw::Library;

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

/// Whether packing `parts`, which make a message of `bytes`, beats their datatype.
#[inline]
pub(super) fn packing_pays(library: Library, parts: &[Part<'_>], bytes: usize) -> bool {
    let _ = library;
    if !parts.iter().all(|part| part.element().dense) {
        return true;
    }
    let runs: usize = parts.iter().map(|part| part.shape().map_or(1, Shape::runs)).sum();
    bytes / runs.max(1) < 1024
}
