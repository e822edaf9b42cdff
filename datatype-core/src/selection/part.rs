//! A plan applied to one slice, with the element type erased.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use mpi::datatype::DatatypeRef;

use super::plan::{Plan, Shaped};
use crate::geometry::{Leaf, Shape};
use crate::pack::{Direction, Element};

/// Whoever makes one has checked that the plan lies within the slice, and holds the borrow.
#[derive(Clone)]
pub(super) struct Part<'a> {
    pub(super) plan: Cow<'a, Arc<Plan>>,
    /// The address of index 0.
    pub(super) slice: *mut u8,
    /// The number of elements selected.
    pub(super) len: usize,
}

impl Part<'_> {
    #[inline]
    pub(super) fn element(&self) -> &Element {
        &self.plan.unit.element
    }

    /// `None` for all of the slice.
    #[inline]
    pub(super) fn shape(&self) -> Option<&Shape> {
        self.plan.shaped.as_ref().map(|shaped| &shaped.shape)
    }

    #[inline]
    pub(super) fn wire_bytes(&self) -> usize {
        self.len * self.element().wire_size
    }

    /// Whether the selected memory is one block that is in wire format already.
    #[inline]
    pub(super) fn is_packed(&self) -> bool {
        let is_run = |shape: &Shape| shape.axes.is_empty() && matches!(shape.leaf, Leaf::One(_));
        self.element().dense && self.shape().is_none_or(is_run)
    }

    /// The address that [`datatype`](Self::datatype) counts from.
    #[inline]
    pub(super) fn pointer(&self) -> *mut u8 {
        self.slice.wrapping_add(self.shape().map_or(0, |shape| shape.low) * self.element().size)
    }

    /// The number of tiles, each of which is one [`datatype`](Self::datatype). Without a shape,
    /// every element is a tile.
    #[inline]
    pub(super) fn count(&self) -> usize {
        match &self.plan.shaped {
            // A rank with a count of 0 may skip a collective, so an empty view must have one too.
            _ if self.len == 0 => 0,
            None => self.len,
            Some(Shaped { tiling, .. }) => tiling.as_ref().map_or(1, |tiling| tiling.tiles),
        }
    }

    #[inline]
    pub(super) fn datatype(&self) -> DatatypeRef<'_> {
        self.plan.datatype()
    }

    /// As `[f64; 40]` or `[Body { pos, id }; 7]`.
    pub(super) fn name(&self) -> String {
        format!("[{}; {}]", self.element().description(), self.len)
    }

    /// # Safety
    /// `wire` is a buffer of ours with [`wire_bytes`](Self::wire_bytes) bytes, and no member is
    /// opaque. To unpack, the borrow is exclusive and the bytes are valid values.
    #[inline]
    pub(super) unsafe fn copy(&self, direction: Direction, wire: *mut u8) {
        // SAFETY: the caller's promise, and that of whoever made the part.
        unsafe {
            match self.shape() {
                Some(shape) => self.element().copy(direction, shape, self.slice, wire),
                None => self.element().copy_run(direction, self.len, self.slice, wire),
            }
        }
    }

    /// Copies some of the [`count`](Self::count) tiles; `wire` is the place of the first of them.
    ///
    /// # Safety
    /// As [`copy`](Self::copy), for those tiles.
    pub(super) unsafe fn copy_tiles(
        &self,
        direction: Direction,
        tiles: Range<usize>,
        wire: *mut u8,
    ) {
        let element = self.element();
        let moved = |stride: usize| self.slice.wrapping_add(tiles.start * stride * element.size);
        // SAFETY: the caller's promise; each arm visits only the tiles named.
        unsafe {
            match &self.plan.shaped {
                _ if tiles.is_empty() || self.len == 0 => {}
                None => element.copy_run(direction, tiles.len(), moved(1), wire),
                Some(Shaped { tiling: None, .. }) => self.copy(direction, wire),
                Some(Shaped { tiling: Some(tiling), .. }) => {
                    let some = tiling.tile.clone().repeated(tiles.len(), tiling.stride as i128);
                    let some = some.expect("all tiles fit, so fewer do");
                    element.copy(direction, &some, moved(tiling.stride), wire);
                }
            }
        }
    }
}
