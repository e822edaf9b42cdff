//! A view with its element type erased.

use std::ops::Range;
use std::ptr;

use crate::cells::geometry::{Leaf, Shape};
use crate::cells::pack::{Direction, Element};
use crate::cells::selection::{CompiledSelection, Shaped, Tiling};

/// A selection, and a slice in which its elements can be read.
#[derive(Clone, Copy)]
pub(crate) struct RawView<'a> {
    selection: &'a CompiledSelection,
    /// The address of index 0.
    slice: *mut u8,
    len: usize,
}

// SAFETY: this is only an address; the typed views decide who may use it on which thread.
unsafe impl Send for RawView<'_> {}
// SAFETY: as above.
unsafe impl Sync for RawView<'_> {}

impl<'a> RawView<'a> {
    #[inline(always)]
    pub(crate) fn selection(self) -> &'a CompiledSelection {
        self.selection
    }

    /// # Safety
    /// The selection is one for `T` and lies within `slice`, and what it selects is borrowed for `'a`.
    #[inline]
    pub(crate) unsafe fn new<T>(selection: &'a CompiledSelection, slice: *mut [T]) -> Self {
        let len = selection.shape().map_or(slice.len(), Shape::len);
        Self { selection, slice: slice.cast(), len }
    }

    /// # Panics
    /// Unless `selection` is the same strided elements, in the same order. It may be tiled.
    pub(crate) fn reselected(self, selection: &'a CompiledSelection) -> Self {
        let new = Self { selection, ..self };
        let first_run = |shape: &Shape| match *shape.leaf() {
            Leaf::One(run) => run,
            _ => panic!("it is strided"),
        };
        let (before, after) = self.shape().zip(new.shape()).expect("both have a shape");
        assert!(before.axes() == after.axes() && first_run(before) == first_run(after));
        assert!(ptr::eq(self.element(), new.element()));
        new
    }

    /// The address of index 0.
    #[inline]
    pub(crate) fn slice(self) -> *mut u8 {
        self.slice
    }

    /// The number of elements selected.
    #[inline]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn element(self) -> &'a Element {
        self.selection.element()
    }

    /// `None` for all of the slice.
    #[inline]
    pub(crate) fn shape(self) -> Option<&'a Shape> {
        self.selection.shape()
    }

    #[inline]
    fn tiling(self) -> Option<&'a Tiling> {
        self.selection.shaped().and_then(Shaped::tiling)
    }

    #[inline]
    pub(super) fn wire_bytes(self) -> usize {
        self.len * self.element().wire_size()
    }

    /// Whether the selected memory is one block that is in wire format already.
    #[inline]
    pub(super) fn is_block(self) -> bool {
        self.element().dense() && self.shape().is_none_or(|shape| shape.as_run().is_some())
    }

    /// Whether MPI is sure to see that the selected memory is not one block.
    pub(super) fn has_gap(self) -> bool {
        let element = self.element();
        self.wire_bytes() > 0
            && (self.shape().is_some_and(|shape| shape.runs() > 1)
                || (self.len > 1 && element.wire_size() < element.size()))
    }

    /// The address that the selection's datatype counts from.
    #[inline]
    pub(crate) fn pointer(self) -> *mut u8 {
        let low = match self.tiling() {
            Some(tiling) if self.len > 0 => tiling.tile().low(),
            _ => self.shape().map_or(0, Shape::low),
        };
        self.slice.wrapping_add(low * self.element().size())
    }

    /// The number of tiles, each of which is one of the selection's datatype. Without a shape,
    /// every element is a tile.
    #[inline]
    pub(crate) fn tiles(self) -> usize {
        match self.selection.shaped() {
            // A rank with a count of 0 may skip a collective, so an empty view must have one too.
            _ if self.len == 0 => 0,
            None => self.len,
            Some(shaped) => shaped.tiling().map_or(1, Tiling::tiles),
        }
    }

    /// As `[f64; 40]` or `[Body { pos, id }; 7]`.
    pub(crate) fn name(self) -> String {
        format!("[{}; {}]", self.element().description(), self.len)
    }

    pub(crate) fn name_all(views: &[Self]) -> String {
        match views {
            [view] => view.name(),
            _ => format!("({})", Vec::from_iter(views.iter().map(|view| view.name())).join(", ")),
        }
    }

    /// Copies some of the [`tiles`](Self::tiles); `wire` is the place of the first of them.
    ///
    /// # Safety
    /// `wire` has room for those tiles, apart from the view, and no member is opaque. To unpack,
    /// the borrow is exclusive and the bytes are valid values.
    #[inline]
    pub(super) unsafe fn copy(self, direction: Direction, tiles: Range<usize>, wire: *mut u8) {
        let element = self.element();
        let moved = |stride: isize| {
            self.slice.wrapping_offset((tiles.start * element.size()).cast_signed() * stride)
        };
        // SAFETY: the caller's promise; each arm visits only the tiles named.
        unsafe {
            match (self.shape(), self.tiling()) {
                _ if tiles.is_empty() => {}
                (None, _) => element.copy_run(direction, tiles.len(), moved(1), wire),
                (_, Some(tiling)) if tiles.len() < tiling.tiles() => {
                    let some = tiling.tile().clone().repeated(tiles.len(), tiling.stride() as i128);
                    let some = some.expect("all tiles fit, so fewer do");
                    element.copy(direction, &some, moved(tiling.stride()), wire);
                }
                (Some(shape), _) => element.copy(direction, shape, self.slice, wire),
            }
        }
    }
}
