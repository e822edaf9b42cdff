//! How an array that is not joined to anything shows itself to MPI calls.

use std::sync::{Arc, OnceLock};

use crate::base::error::{ArgumentKind, Result};
use crate::cells::geometry::Shape;
use crate::cells::selection::CompiledSelection;
use crate::cells::selection::get_or_build;
use crate::engine::transfer::{RawView, Route, Views};
use crate::runtime::ffi::{Committed, Permit};

#[cfg_attr(not(feature = "ndarray"), expect(dead_code))]
pub(super) enum ArrayBuffer {
    /// In standard layout, so it is a slice of this datatype.
    Slice(Arc<Committed>),
    /// Only this crate's calls take it. It has rows if a collective can divide it.
    Strided(Option<Rows>),
}

impl ArrayBuffer {
    /// The datatype that the `mpi` crate's calls count the elements of `whole` in.
    ///
    /// A buffer is not told which of those calls it is in, and no one count and datatype for other
    /// strides is right in all of them.
    pub(super) fn element(&self, whole: RawView<'_>) -> Result<&Arc<Committed>> {
        match self {
            Self::Slice(element) => Ok(element),
            Self::Strided(_) => Err(ArgumentKind::Type.error(format!(
                "the `mpi` crate's calls take an array only in standard layout and with fewer than \
                 2^31 elements, which this `{}` is not; call `send_view`, `receive_view` or \
                 `all_to_all_view`, or pass a copy from `as_standard_layout`",
                whole.name()
            ))),
        }
    }
}

/// An array as the items along its first axis.
pub(super) struct Rows {
    first: Shape,
    count: usize,
    stride: isize,
    /// Built when a collective first divides the array.
    tiled: OnceLock<Arc<CompiledSelection>>,
}

impl Rows {
    /// `count` rows like `first`, each `stride` after the last.
    #[cfg(feature = "ndarray")]
    pub(super) fn new(first: Shape, count: usize, stride: isize) -> Self {
        Self { first, count, stride, tiled: OnceLock::new() }
    }

    /// `whole`, which is the view of all of that array, with a tile for each row.
    pub(super) fn lend<'a>(&'a self, whole: RawView<'a>, route: Route) -> Result<Views<'a>> {
        let tiled = get_or_build(&self.tiled, || {
            let permit = Permit::new::<Self>()?;
            whole.selection().of_tiles(permit, self.first.clone(), self.count, self.stride as i128)
        })?;
        // Libraries size their own buffers by a tile's extent, which must be positive for that.
        let route = if self.stride > 0 { route } else { Route::Packed };
        Views::one(whole.reselected(tiled), route)
    }
}
