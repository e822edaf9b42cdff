//! Runs an element's kernels over a shape.

use super::element::Element;
use super::kernel::{Direction, Kernel, Kernels, Plane};
use super::mover::Sizes;
use crate::geometry::{Axis, Leaf, Run, Shape};

const CACHE_LINE: usize = 64;

/// A transposing copy works on patches of this many rows and columns. The columns are few enough
/// to stay in one set of the cache, where a stride that is a power of two puts them.
const PATCH_ROWS: usize = 64;
const PATCH_COLUMNS: usize = 8;

/// Stands in for an axis that a shape lacks.
const ONCE: Axis = Axis { count: 1, stride: 0 };

impl Element {
    /// Copies the elements that `shape` selects.
    ///
    /// # Safety
    /// `slice` is the address of index 0. The members of each selected element, and
    /// `shape.len * self.wire_size` bytes at `wire`, are disjoint; the source is readable and the
    /// target writable. The element has no opaque member.
    pub(crate) unsafe fn copy(
        &self,
        direction: Direction,
        shape: &Shape,
        slice: *mut u8,
        wire: *mut u8,
    ) {
        if shape.len == 0 || self.wire_size == 0 {
            return;
        }
        let mut cursor = Cursor { element: self, direction, wire };
        let axes = &shape.axes[..];
        // SAFETY: every arm visits each selected element once, in order or by its place in that
        // order, and with a kernel made for the item that it is given.
        unsafe {
            match shape.leaf {
                Leaf::One(Run { start, len }) => {
                    let first = slice.wrapping_add(start * self.size);
                    if len == 1 || self.dense {
                        let (axes, columns) = split_fastest(axes);
                        cursor.planes(axes, columns, first, len);
                    } else {
                        cursor.planes(axes, Axis { count: len, stride: 1 }, first, 1);
                    }
                }
                Leaf::Even { ref starts, len } if len == 1 || self.dense => {
                    let (kernel, sizes) = self.kernel(direction, len);
                    each_position(axes, self.size, slice, &mut |slice| {
                        (kernel.list)(slice, cursor.advance(starts.len() * len), sizes, starts);
                    });
                }
                _ => {
                    shape.find_run(|Run { start, len }| {
                        let first = slice.wrapping_add(start * self.size);
                        self.copy_run(direction, len, first, cursor.advance(len));
                        None::<()>
                    });
                }
            }
        }
    }

    /// Copies `len` consecutive elements.
    ///
    /// # Safety
    /// As [`copy`](Self::copy).
    #[inline]
    pub(crate) unsafe fn copy_run(
        &self,
        direction: Direction,
        len: usize,
        first: *mut u8,
        wire: *mut u8,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match direction {
                _ if self.wire_size == 0 => {}
                Direction::Pack if self.dense => {
                    first.copy_to_nonoverlapping(wire, len * self.size)
                }
                Direction::Unpack if self.dense => {
                    first.copy_from_nonoverlapping(wire, len * self.size);
                }
                _ => {
                    let (kernel, sizes) = self.kernel(direction, 1);
                    let row = self.plane(ONCE, Axis { count: len, stride: 1 }, sizes);
                    (kernel.plane)(first, wire, sizes, &row);
                }
            }
        }
    }

    /// Whether `shape` is copied in patches, which MPI's engines do not do.
    pub(crate) fn transposes(&self, shape: &Shape) -> bool {
        matches!(shape.axes[..], [.., rows, columns] if self.rows_share_lines(rows, columns))
    }

    fn rows_share_lines(&self, rows: Axis, columns: Axis) -> bool {
        let bytes = |axis: Axis| axis.stride.unsigned_abs() * self.size;
        rows.count > 1 && bytes(rows) < CACHE_LINE && bytes(columns) > CACHE_LINE
    }

    /// For items of `block` elements. Only dense elements come in blocks of more than one.
    fn kernel(&self, direction: Direction, block: usize) -> (Kernel, Sizes) {
        let sizes = Sizes { element: self.size, wire: block * self.wire_size };
        let kernels = if block == 1 { self.kernels } else { Kernels::for_block(sizes.wire) };
        (kernels.going(direction), sizes)
    }

    fn plane(&self, rows: Axis, columns: Axis, sizes: Sizes) -> Plane {
        Plane {
            rows: rows.count,
            row_stride: rows.stride * self.size as isize,
            wire_row_stride: columns.count * sizes.wire,
            columns: columns.count,
            column_stride: columns.stride * self.size as isize,
        }
    }
}

/// How far a copy has come on the wire.
struct Cursor<'a> {
    element: &'a Element,
    direction: Direction,
    wire: *mut u8,
}

impl Cursor<'_> {
    /// The place of the next `elements`.
    fn advance(&mut self, elements: usize) -> *mut u8 {
        let next = self.wire.wrapping_add(elements * self.element.wire_size);
        std::mem::replace(&mut self.wire, next)
    }

    /// Copies an item of `block` elements at each position of `axes` and, fastest, `columns`.
    ///
    /// # Safety
    /// As [`Element::copy`], for those items.
    unsafe fn planes(&mut self, axes: &[Axis], columns: Axis, first: *mut u8, block: usize) {
        let (outer, rows) = split_fastest(axes);
        let (kernel, sizes) = self.element.kernel(self.direction, block);
        let plane = self.element.plane(rows, columns, sizes);
        let transposes = self.element.rows_share_lines(rows, columns);
        each_position(outer, self.element.size, first, &mut |memory| {
            let wire = self.advance(rows.count * columns.count * block);
            // SAFETY: the caller's promise.
            unsafe {
                if transposes {
                    copy_in_patches(kernel, memory, wire, sizes, &plane);
                } else {
                    (kernel.plane)(memory, wire, sizes, &plane);
                }
            }
        });
    }
}

/// Copies a plane whose rows share cache lines, so that each line is fetched only once.
///
/// # Safety
/// As [`Kernel::plane`].
unsafe fn copy_in_patches(
    kernel: Kernel,
    memory: *mut u8,
    wire: *mut u8,
    sizes: Sizes,
    plane: &Plane,
) {
    for row in (0..plane.rows).step_by(PATCH_ROWS) {
        for column in (0..plane.columns).step_by(PATCH_COLUMNS) {
            let patch = Plane {
                rows: PATCH_ROWS.min(plane.rows - row),
                columns: PATCH_COLUMNS.min(plane.columns - column),
                ..*plane
            };
            let offset = row as isize * plane.row_stride + column as isize * plane.column_stride;
            let wire = wire.wrapping_add(row * plane.wire_row_stride + column * sizes.wire);
            // SAFETY: the patch is part of the caller's plane.
            unsafe { (kernel.plane)(memory.wrapping_offset(offset), wire, sizes, &patch) };
        }
    }
}

fn split_fastest(axes: &[Axis]) -> (&[Axis], Axis) {
    axes.split_last().map_or((axes, ONCE), |(&fastest, rest)| (rest, fastest))
}

fn each_position(axes: &[Axis], size: usize, at: *mut u8, visit: &mut impl FnMut(*mut u8)) {
    let [axis, inner @ ..] = axes else { return visit(at) };
    for step in 0..axis.count as isize {
        each_position(inner, size, at.wrapping_offset(step * axis.stride * size as isize), visit);
    }
}
