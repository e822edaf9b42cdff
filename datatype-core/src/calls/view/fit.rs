//! Whether a selection can be a view of a slice, and the errors if not.

use mpi::Count;

use super::select::Selection;
use crate::base::error::{ArgumentKind, Error, Result};
use crate::cells::geometry::{Repeats, Shape};
use crate::cells::selection::CompiledSelection;
use crate::engine::transfer::RawView;
use crate::runtime::ffi::is_finalized;
use crate::types::layout::short_name_of;

impl<T> Selection<T> {
    /// Whether it lies within a slice of `len` elements.
    #[inline]
    pub(super) fn check_readable(&self, len: usize) -> Result<()> {
        let fits = match self.compiled().shaped() {
            Some(shaped) => shaped.shape().end() <= len,
            None => Count::try_from(len).is_ok(),
        };
        if fits && !is_finalized() { Ok(()) } else { Err(misfit::<T>(self.compiled(), len)) }
    }

    /// Whether it also selects no element twice, and bypasses no rule.
    #[inline]
    pub(super) fn check_writable(&self, len: usize) -> Result<()> {
        self.check_readable(len)?;
        self.compiled().element().check_writable()?;
        match self.compiled().shaped().map_or(Repeats::No, |shaped| shaped.repeats()) {
            Repeats::No => Ok(()),
            repeats => Err(repeated::<T>(repeats, len)),
        }
    }
}

/// The shape of a view that borrows whole elements.
pub(super) fn whole_elements(view: RawView<'_>) -> Result<&Shape> {
    view.shape().filter(|_| view.element().is_whole()).ok_or_else(|| {
        ArgumentKind::Type.error(format!(
            "a view of `{}` holds only some fields, so it cannot lend whole elements; index the \
             slice itself, with `Shape::indices`",
            view.name()
        ))
    })
}

#[cold]
fn misfit<T>(selection: &CompiledSelection, len: usize) -> Error {
    let type_name = short_name_of::<T>();
    match selection.shaped() {
        _ if is_finalized() => Error::Finalized { type_name },
        Some(shaped) => ArgumentKind::OutOfBounds.error(format!(
            "the selection reaches index {}, but the slice of `{type_name}` has length {len}; \
             pass a slice of at least {} elements",
            shaped.shape().end() - 1,
            shaped.shape().end()
        )),
        None => ArgumentKind::TooLarge.error(format!(
            "the slice of `{type_name}` has length {len}, more than MPI's largest count, {}; \
             give the selection a shape, as `with_shape(Shape::contiguous({len})?)`",
            Count::MAX
        )),
    }
}

#[cold]
fn repeated<T>(repeats: Repeats, len: usize) -> Error {
    let slice = format!("the slice of `{}` with length {len}", short_name_of::<T>());
    ArgumentKind::Overlap.error(match repeats {
        Repeats::At(index) => format!(
            "index {index} of {slice} is selected more than once, so the view cannot be written; \
             select each element once, or use a reading view"
        ),
        _ => format!(
            "the selection's axes interleave over too much of {slice} to rule out a repeated \
             element, so the view cannot be written; split it into smaller selections"
        ),
    })
}
