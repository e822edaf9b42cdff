//! How an array that is not joined to anything shows itself to collectives.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use mpi::Count;

use crate::error::{ArgumentKind, Result};
use crate::ffi::{Committed, Permit, Quirk};
use crate::geometry::Shape;
use crate::pack::Direction;
use crate::transfer::{CompiledSelection, RawView, Route, Views};

#[cfg_attr(not(feature = "ndarray"), expect(dead_code))]
pub(super) enum ArrayBuffer {
    /// In standard layout, so it is a slice of this datatype.
    Slice(Arc<Committed>),
    Rows(Box<Rows>),
}

/// An array as the items along its first axis. Each method takes the view of all of that array.
pub(super) struct Rows {
    first: Shape,
    count: usize,
    stride: isize,
    is_written: bool,
    in_place: OnceLock<Arc<CompiledSelection>>,
    copy: OnceLock<Vec<MaybeUninit<u128>>>,
    row_of_copy: OnceLock<Arc<CompiledSelection>>,
    /// Whether the `mpi` crate has asked for the count and not yet for the datatype.
    is_counted: AtomicBool,
}

impl Rows {
    /// # Safety
    /// The view that is passed later is `count` rows like `first`, each `stride` after the last.
    #[cfg(feature = "ndarray")]
    pub(super) unsafe fn new(first: Shape, count: usize, stride: isize, is_written: bool) -> Self {
        let (in_place, copy, row_of_copy, is_counted) = Default::default();
        Self { first, count, stride, is_written, in_place, copy, row_of_copy, is_counted }
    }

    /// Libraries put several ranks' rows in one buffer of their own by the datatype's extent, which
    /// works only if each row ends before the next begins.
    fn follow_one_another(&self) -> bool {
        self.stride >= (self.first.end - self.first.low).cast_signed()
    }

    fn needs_copy(&self) -> bool {
        !self.is_written && !self.follow_one_another()
    }

    /// No datatype with a positive extent steps backwards, and a target cannot be a copy.
    fn is_one_item(&self) -> bool {
        self.is_written && self.stride < 0 && Quirk::MisjudgesNegativeExtents.applies()
    }

    fn in_place<'a>(&'a self, whole: RawView<'a>) -> Result<RawView<'a>> {
        let rows = get_or_make(&self.in_place, || {
            let (permit, first) = (Permit::new::<Self>()?, self.first.clone());
            whole.selection.of_tiles(permit, first, self.count, self.stride as i128)
        })?;
        // SAFETY: the rows are the same elements, in the same order.
        Ok(unsafe { whole.reselected(rows) })
    }

    /// For this crate's collectives.
    pub(super) fn lend<'a>(&'a self, whole: RawView<'a>, route: Route) -> Result<Views<'a>> {
        Views::one(self.in_place(whole)?, if self.stride > 0 { route } else { Route::Packed })
    }

    pub(super) fn count(&self) -> Count {
        self.is_counted.store(true, Ordering::Relaxed);
        if self.is_one_item() { 1 } else { self.count as Count }
    }

    pub(super) fn datatype(&self, permit: Permit, whole: RawView<'_>) -> Result<Arc<Committed>> {
        self.is_counted.store(false, Ordering::Relaxed);
        let selection = if self.needs_copy() {
            let row = || whole.selection.reshaped(permit, Shape::contiguous(self.first.len)?);
            get_or_make(&self.row_of_copy, row)?
        } else if self.is_one_item() {
            whole.selection
        } else {
            self.in_place(whole)?.selection
        };
        Ok(Arc::clone(&selection.shaped.as_ref().expect("a row has a shape").datatype))
    }

    pub(super) fn pointer(&self, whole: RawView<'_>) -> Result<*mut u8> {
        if self.is_one_item() {
            return Ok(whole.pointer());
        }
        if !self.needs_copy() {
            return Ok(self.in_place(whole)?.pointer());
        }
        Ok(get_or_make(&self.copy, || standard_copy(whole))?.as_ptr().cast_mut().cast())
    }

    /// Of the `mpi` crate's calls that write, the gathers are those that count their target first.
    pub(super) fn pointer_mut(&self, whole: RawView<'_>) -> Result<*mut u8> {
        let is_gather = self.is_counted.swap(false, Ordering::Relaxed);
        let is_misplaced = !self.follow_one_another() && Quirk::GatherMisplacesTiles.applies();
        if is_gather && (is_misplaced || self.is_one_item()) {
            return Err(ArgumentKind::Type.error(
                "this MPI library cannot gather into an array whose rows interleave or run \
                 backwards; gather into one in standard layout, and `assign` from that",
            ));
        }
        self.pointer(whole)
    }
}

fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// The elements in a row, each with its padding.
fn standard_copy(whole: RawView<'_>) -> Result<Vec<MaybeUninit<u128>>> {
    let (element, shape) = (whole.element(), whole.shape().expect("rows have a shape"));
    let words = (shape.len * element.size).div_ceil(size_of::<u128>());
    let mut copy = Vec::new();
    copy.try_reserve_exact(words).map_err(|_| {
        ArgumentKind::TooLarge.error(format!(
            "there is no memory for a copy of `{}` in standard layout; send it in parts",
            whole.name()
        ))
    })?;
    copy.resize(words, MaybeUninit::uninit());
    let (from, mut to) = (whole.slice(), copy.as_mut_ptr().cast::<u8>());
    // SAFETY: the view's elements are borrowed, and the copy has room for each. A dense element is
    // the same on the wire as in memory.
    unsafe {
        if element.dense && !element.has_opaque {
            element.copy(Direction::Pack, shape, from, to);
        } else {
            shape.find_run(|run| {
                to.copy_from_nonoverlapping(
                    from.add(run.start * element.size),
                    run.len * element.size,
                );
                to = to.add(run.len * element.size);
                None::<()>
            });
        }
    }
    Ok(copy)
}
