//! How an array that is not joined to anything shows itself to collectives.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use mpi::Count;

use crate::error::{ArgumentKind, Result};
use crate::ffi::{Committed, Permit, Quirk};
use crate::geometry::Shape;
use crate::registry::get_or_build;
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
    calls: Calls,
}

/// The `mpi` crate asks for a pointer and then a datatype, and so shows what a writing view is for.
#[derive(Default)]
struct Calls {
    /// It has asked for the count, and not yet for the datatype.
    is_counted: AtomicBool,
    /// It has asked for a pointer, and not yet for the datatype.
    has_pointer: AtomicBool,
    /// The last pointer was the copy's.
    is_copy: AtomicBool,
    /// Somebody has asked for the datatype first, so it must fit every later pointer.
    is_fixed: AtomicBool,
}

/// The pointers that this thread has asked for since its last datatype. Only a reduction takes its
/// target's before the datatype of what it sends, which it then uses for both.
#[derive(Clone, Copy, PartialEq)]
enum Pointers {
    Others,
    Copy,
    CopyThenTarget,
}

thread_local! {
    static POINTERS: Cell<Pointers> = const { Cell::new(Pointers::Others) };
}

impl Rows {
    /// `count` rows like `first`, each `stride` after the last.
    #[cfg(feature = "ndarray")]
    pub(super) fn new(first: Shape, count: usize, stride: isize, is_written: bool) -> Self {
        let (in_place, copy, row_of_copy, calls) = Default::default();
        Self { first, count, stride, is_written, in_place, copy, row_of_copy, calls }
    }

    /// Libraries put several ranks' rows in one buffer of their own by the datatype's extent, which
    /// works only if each row ends before the next begins.
    fn follow_one_another(&self) -> bool {
        self.stride >= (self.first.end - self.first.low).cast_signed()
    }

    fn is_sent_from_copy(&self) -> bool {
        let may_copy = || {
            Quirk::GatherScramblesTiles.applies()
                && !self.is_one_item()
                && !self.calls.is_fixed.load(Relaxed)
        };
        !self.follow_one_another() && (!self.is_written || may_copy())
    }

    /// No datatype with a positive extent steps backwards, and a target cannot be a copy.
    fn is_one_item(&self) -> bool {
        self.is_written && self.stride < 0 && Quirk::MisjudgesNegativeExtents.applies()
    }

    fn in_place<'a>(&'a self, whole: RawView<'a>) -> Result<RawView<'a>> {
        let rows = get_or_build(&self.in_place, || {
            let (permit, first) = (Permit::new::<Self>()?, self.first.clone());
            whole.selection.of_tiles(permit, first, self.count, self.stride as i128)
        })?;
        Ok(whole.reselected(rows))
    }

    /// For this crate's collectives.
    pub(super) fn lend<'a>(&'a self, whole: RawView<'a>, route: Route) -> Result<Views<'a>> {
        Views::one(self.in_place(whole)?, if self.stride > 0 { route } else { Route::Packed })
    }

    /// The array may be about to change.
    pub(super) fn without_copy(&mut self) -> &mut Self {
        self.copy.take();
        *self.calls.is_copy.get_mut() = false;
        self
    }

    pub(super) fn count(&self) -> Count {
        self.calls.is_counted.store(true, Relaxed);
        if self.is_one_item() { 1 } else { self.count as Count }
    }

    pub(super) fn datatype(&self, permit: Permit, whole: RawView<'_>) -> Result<Arc<Committed>> {
        let Calls { is_counted, has_pointer, is_copy, is_fixed } = &self.calls;
        is_counted.store(false, Relaxed);
        if !has_pointer.swap(false, Relaxed) {
            is_fixed.store(true, Relaxed);
        }
        let pointers = POINTERS.replace(Pointers::Others);
        let selection = if self.is_sent_from_copy() && (!self.is_written || is_copy.load(Relaxed)) {
            if pointers == Pointers::CopyThenTarget {
                return Err(ArgumentKind::Type.error(
                    "this array is sent from a copy in standard layout, which a reduction would \
                     take for its target's layout too; reduce into an array in standard layout",
                ));
            }
            let row = || whole.selection.reshaped(permit, Shape::contiguous(self.first.len)?);
            get_or_build(&self.row_of_copy, row)?
        } else if self.is_one_item() {
            whole.selection
        } else {
            self.in_place(whole)?.selection
        };
        Ok(Arc::clone(&selection.shaped.as_ref().expect("a row has a shape").datatype))
    }

    pub(super) fn pointer(&self, whole: RawView<'_>) -> Result<*mut u8> {
        // A reduction's target leaves `has_pointer` set, so `datatype` can miss that it came first.
        if is_datatype_held(&self.in_place) {
            self.calls.is_fixed.store(true, Relaxed);
        }
        if !self.is_sent_from_copy() {
            return self.pointer_in_place(whole);
        }
        self.calls.has_pointer.store(true, Relaxed);
        self.calls.is_copy.store(true, Relaxed);
        POINTERS.set(Pointers::Copy);
        Ok(get_or_build(&self.copy, || whole.standard_copy())?.as_ptr().cast_mut().cast())
    }

    /// Of the `mpi` crate's calls that write, the gathers are those that count their target first.
    pub(super) fn pointer_mut(&self, whole: RawView<'_>) -> Result<*mut u8> {
        if is_datatype_held(&self.row_of_copy) {
            return Err(ArgumentKind::Type.error(
                "the datatype that is still held describes the copy that this array was sent from; \
                 drop it, and ask for one after `pointer_mut`",
            ));
        }
        let is_gather = self.calls.is_counted.swap(false, Relaxed);
        let is_misplaced = !self.follow_one_another() && Quirk::GatherMisplacesTiles.applies();
        if is_gather && (is_misplaced || self.is_one_item()) {
            return Err(ArgumentKind::Type.error(
                "this MPI library cannot gather into an array whose rows interleave or run \
                 backwards; gather into one in standard layout, and `assign` from that",
            ));
        }
        let follows_copy = POINTERS.get() == Pointers::Copy;
        POINTERS.set(if follows_copy { Pointers::CopyThenTarget } else { Pointers::Others });
        self.pointer_in_place(whole)
    }

    fn pointer_in_place(&self, whole: RawView<'_>) -> Result<*mut u8> {
        self.calls.has_pointer.store(true, Relaxed);
        Ok(if self.is_one_item() { whole } else { self.in_place(whole)? }.pointer())
    }
}

/// Whether a caller still has the datatype of `rows`, and so may use it with the next pointer.
fn is_datatype_held(rows: &OnceLock<Arc<CompiledSelection>>) -> bool {
    let shaped = rows.get().and_then(|rows| rows.shaped.as_ref());
    shaped.is_some_and(|shaped| Arc::strong_count(&shaped.datatype) > 1)
}
