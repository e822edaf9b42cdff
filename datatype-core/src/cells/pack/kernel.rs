//! The loops, compiled once for each mover.

use super::mover::{Bytes, Ends, Mover, Sizes};
use crate::types::layout::Stretch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Pack,
    Unpack,
}

/// Items on a grid. Strides are in bytes, and the items of a row are neighbours on the wire.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plane {
    pub(super) rows: usize,
    pub(super) row_stride: isize,
    pub(super) wire_row_stride: usize,
    pub(super) columns: usize,
    pub(super) column_stride: isize,
}

/// The loops for one mover in one direction. Each takes the address in memory and that on the
/// wire, and needs every item that it visits to meet the terms of [`copy_item`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel {
    pub(super) plane: unsafe fn(*mut u8, *mut u8, Sizes, &Plane),
    pub(super) list: unsafe fn(*mut u8, *mut u8, Sizes, &[usize]),
}

/// A kernel for each [`Direction`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernels([Kernel; 2]);

impl Kernels {
    pub(super) const fn of<M: Mover>() -> Self {
        Self([
            Kernel { plane: plane::<M, true>, list: list::<M, true> },
            Kernel { plane: plane::<M, false>, list: list::<M, false> },
        ])
    }

    /// For items that are this many plain bytes.
    pub(super) fn for_block(bytes: usize) -> Self {
        match bytes {
            2..=3 => Self::of::<Ends<2, 1>>(),
            4 => Self::of::<Ends<4, 0>>(),
            5..=7 => Self::of::<Ends<4, 4>>(),
            8 => Self::of::<Ends<8, 0>>(),
            9..=12 => Self::of::<Ends<8, 4>>(),
            13..=15 => Self::of::<Ends<8, 8>>(),
            16 => Self::of::<Ends<16, 0>>(),
            17..=24 => Self::of::<Ends<16, 8>>(),
            25..=32 => Self::of::<Ends<16, 16>>(),
            33..=40 => Self::of::<Ends<32, 8>>(),
            41..=48 => Self::of::<Ends<32, 16>>(),
            49..=64 => Self::of::<Ends<32, 32>>(),
            65..=96 => Self::of::<Ends<64, 32>>(),
            97..=128 => Self::of::<Ends<64, 64>>(),
            _ => Self::of::<Bytes>(),
        }
    }

    pub(super) fn going(&self, direction: Direction) -> Kernel {
        self.0[direction as usize]
    }
}

/// Copies one item from `memory` to `wire` if `PACK`, and otherwise back.
///
/// # Safety
/// The item at `memory` and the `bytes` at `wire`, which is the item's size there, are disjoint.
/// The source is readable and the target writable. Neither need be aligned.
#[inline(always)]
pub(crate) unsafe fn copy_item<M: Mover, const PACK: bool>(
    memory: *mut u8,
    wire: *mut u8,
    bytes: usize,
) {
    M::each_move(
        Stretch::first(bytes),
        #[inline(always)]
        move |Stretch { offset, on_wire, len }| {
            // SAFETY: a move lies within its item. The copy is untyped, so it may include padding.
            unsafe {
                let (memory, wire) = (memory.add(offset), wire.add(on_wire));
                let (from, to) = if PACK { (memory, wire) } else { (wire, memory) };
                from.copy_to_nonoverlapping(to, len);
            }
        },
    );
}

unsafe fn plane<M: Mover, const PACK: bool>(
    memory: *mut u8,
    wire: *mut u8,
    sizes: Sizes,
    plane: &Plane,
) {
    let bytes = M::sizes(sizes).wire;
    let Plane { rows, row_stride, wire_row_stride, columns, column_stride } = *plane;
    for row in 0..rows {
        let memory = memory.wrapping_offset(row as isize * row_stride);
        let wire = wire.wrapping_add(row * wire_row_stride);
        for column in 0..columns {
            let item = memory.wrapping_offset(column as isize * column_stride);
            // SAFETY: the caller's promise.
            unsafe { copy_item::<M, PACK>(item, wire.add(column * bytes), bytes) };
        }
    }
}

unsafe fn list<M: Mover, const PACK: bool>(
    memory: *mut u8,
    wire: *mut u8,
    sizes: Sizes,
    starts: &[usize],
) {
    let Sizes { element, wire: bytes } = M::sizes(sizes);
    for (nth, &start) in starts.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe {
            copy_item::<M, PACK>(
                memory.wrapping_add(start * element),
                wire.add(nth * bytes),
                bytes,
            );
        }
    }
}
