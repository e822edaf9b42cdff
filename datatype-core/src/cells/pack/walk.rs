//! Runs an element's kernels over a shape.

use std::{ptr, slice};

use super::element::Element;
use super::kernel::{Direction, Kernel, Kernels, Plane};
use super::mover::Sizes;
use crate::base::memory::{Byte, CACHE_LINE};
use crate::cells::geometry::{Axis, Leaf, Run, Shape, each_position};
use crate::types::layout::clear_packed;

/// A transposing copy works on patches of this many rows and columns. The columns are few enough
/// to stay in one set of the cache, where a stride that is a power of two puts them.
const PATCH_ROWS: usize = 64;
const PATCH_COLUMNS: usize = 8;

/// Stands in for an axis that a shape lacks.
const ONCE: Axis = Axis { count: 1, stride: 0 };

impl Element {
    /// Copies the elements that `shape` selects. Packing zeroes what their enums leave unused.
    ///
    /// # Safety
    /// `slice` is the address of index 0. The members of each selected element, and
    /// `shape.len * self.wire_size` bytes at `wire`, are disjoint; the source is readable and the
    /// target writable. The element has no opaque member.
    #[inline]
    pub(crate) unsafe fn copy(
        &self,
        direction: Direction,
        shape: &Shape,
        slice: *mut u8,
        wire: *mut u8,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.copy_members(direction, shape, slice, wire);
            self.clear_if_packed(direction, shape.len(), wire);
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
            self.copy_members_of_run(direction, len, first, wire);
            self.clear_if_packed(direction, len, wire);
        }
    }

    /// # Safety
    /// `len` elements have just been copied in `direction`, with `wire` as one side.
    #[inline(always)]
    unsafe fn clear_if_packed(&self, direction: Direction, len: usize, wire: *mut u8) {
        if self.needs_clearing() && direction == Direction::Pack && len > 0 {
            // SAFETY: the bytes are the copy's target, in which only padding is uninitialised.
            unsafe {
                let wire = slice::from_raw_parts_mut(wire.cast(), len * self.wire_size());
                clear_packed(self.members(), wire);
            }
        }
    }

    /// # Safety
    /// As [`copy`](Self::copy).
    unsafe fn copy_members(
        &self,
        direction: Direction,
        shape: &Shape,
        slice: *mut u8,
        mut wire: *mut u8,
    ) {
        if shape.is_empty() || self.wire_size() == 0 {
            return;
        }
        let mut advance = |elements: usize| {
            let next = wire.wrapping_add(elements * self.wire_size());
            std::mem::replace(&mut wire, next)
        };
        match *shape.leaf() {
            Leaf::One(Run { start, len }) => {
                let ((axes, columns), block) = match len == 1 || self.dense() {
                    true => (split_fastest(shape.axes()), len),
                    false => ((shape.axes(), Axis { count: len, stride: 1 }), 1),
                };
                let (outer, rows) = split_fastest(axes);
                let (kernel, sizes) = self.kernel(direction, block);
                let plane = self.plane(rows, columns, sizes);
                let transposes = self.rows_share_lines(rows, columns);
                // SAFETY: the planes, or their patches, hold each selected element once, at its
                // place on the wire. The kernel is made for their items.
                let copy = |memory, wire, plane: &Plane| unsafe {
                    (kernel.plane)(memory, wire, sizes, plane);
                };
                let first = slice.wrapping_add(start * self.size());
                each_position(outer, |shift| {
                    let memory = first.wrapping_offset(shift * self.size() as isize);
                    let wire = advance(rows.count * columns.count * block);
                    if transposes {
                        each_patch(memory, wire, &plane, sizes.wire, copy);
                    } else {
                        copy(memory, wire, &plane);
                    }
                });
            }
            Leaf::Even { ref starts, len } if len == 1 || self.dense() => {
                let (kernel, sizes) = self.kernel(direction, len);
                // SAFETY: these are the next selected elements, in items that suit the kernel.
                each_position(shape.axes(), |shift| unsafe {
                    let slice = slice.wrapping_offset(shift * self.size() as isize);
                    (kernel.list)(slice, advance(starts.len() * len), sizes, starts);
                });
            }
            _ => {
                shape.each_run(|Run { start, len }| {
                    let first = slice.wrapping_add(start * self.size());
                    // SAFETY: these are the next selected elements.
                    unsafe { self.copy_members_of_run(direction, len, first, advance(len)) };
                });
            }
        }
    }

    /// # Safety
    /// As [`copy`](Self::copy).
    #[inline]
    unsafe fn copy_members_of_run(
        &self,
        direction: Direction,
        len: usize,
        first: *mut u8,
        wire: *mut u8,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match direction {
                _ if self.wire_size() == 0 => {}
                Direction::Pack if self.dense() => {
                    first.copy_to_nonoverlapping(wire, len * self.size())
                }
                Direction::Unpack if self.dense() => {
                    first.copy_from_nonoverlapping(wire, len * self.size());
                }
                _ => {
                    let (kernel, sizes) = self.kernel(direction, 1);
                    let row = self.plane(ONCE, Axis { count: len, stride: 1 }, sizes);
                    (kernel.plane)(first, wire, sizes, &row);
                }
            }
        }
    }

    /// Copies the first `len` elements of `from` to the start of `to`.
    ///
    /// # Panics
    /// If a member is opaque, or either side is too short.
    #[inline]
    pub(crate) fn copy_slice(
        &self,
        direction: Direction,
        len: usize,
        from: &[Byte],
        to: &mut [Byte],
    ) {
        let (from, to) = (ptr::from_ref(from).cast_mut(), ptr::from_mut(to));
        let (memory, wire) = if direction == Direction::Pack { (from, to) } else { (to, from) };
        let holds =
            |bytes: usize, size: usize| len.checked_mul(size).is_some_and(|all| all <= bytes);
        assert!(!self.has_opaque());
        assert!(holds(memory.len(), self.size()) && holds(wire.len(), self.wire_size()));
        // SAFETY: both sides are borrowed and long enough, and only `to` is written.
        unsafe { self.copy_run(direction, len, memory.cast(), wire.cast()) }
    }

    /// Whether `shape` is copied in patches, which MPI's engines do not do.
    pub(crate) fn transposes(&self, shape: &Shape) -> bool {
        matches!(*shape.axes(), [.., rows, columns] if self.rows_share_lines(rows, columns))
    }

    fn rows_share_lines(&self, rows: Axis, columns: Axis) -> bool {
        let bytes = |axis: Axis| axis.stride.unsigned_abs() * self.size();
        rows.count > 1 && bytes(rows) < CACHE_LINE && bytes(columns) > CACHE_LINE
    }

    /// For items of `block` elements. Only dense elements come in blocks of more than one.
    fn kernel(&self, direction: Direction, block: usize) -> (Kernel, Sizes) {
        let sizes = Sizes { element: self.size(), wire: block * self.wire_size() };
        let kernels = if block == 1 { self.kernels() } else { Kernels::for_block(sizes.wire) };
        (kernels.going(direction), sizes)
    }

    fn plane(&self, rows: Axis, columns: Axis, sizes: Sizes) -> Plane {
        Plane {
            rows: rows.count,
            row_stride: rows.stride * self.size() as isize,
            wire_row_stride: columns.count * sizes.wire,
            columns: columns.count,
            column_stride: columns.stride * self.size() as isize,
        }
    }
}

/// Divides a plane whose rows share cache lines, so that each line is fetched only once.
fn each_patch(
    memory: *mut u8,
    wire: *mut u8,
    plane: &Plane,
    item_bytes: usize,
    visit: impl Fn(*mut u8, *mut u8, &Plane),
) {
    for row in (0..plane.rows).step_by(PATCH_ROWS) {
        for column in (0..plane.columns).step_by(PATCH_COLUMNS) {
            let patch = Plane {
                rows: PATCH_ROWS.min(plane.rows - row),
                columns: PATCH_COLUMNS.min(plane.columns - column),
                ..*plane
            };
            let offset = row as isize * plane.row_stride + column as isize * plane.column_stride;
            let wire = wire.wrapping_add(row * plane.wire_row_stride + column * item_bytes);
            visit(memory.wrapping_offset(offset), wire, &patch);
        }
    }
}

fn split_fastest(axes: &[Axis]) -> (&[Axis], Axis) {
    axes.split_last().map_or((axes, ONCE), |(&fastest, rest)| (rest, fastest))
}

/// The compiled loops against a byte-by-byte model.
#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::{Direction, Element};
    use crate::cells::geometry::tests::random_shape;
    use crate::types::datatype::MpiDatatype;

    /// `data` lists the offsets of the bytes of a `T` that travel, in order.
    fn agrees_with_the_model<T: MpiDatatype>(data: &[usize]) {
        let (element, size) = (Element::whole::<T>(), size_of::<T>());
        for seed in crate::cells::geometry::tests::seeds(400) {
            let rng = &mut Rng::with_seed(seed);
            let (shape, indices) = random_shape(rng, 1);
            let places: Vec<usize> = indices
                .iter()
                .flat_map(|index| data.iter().map(move |byte| index * size + byte))
                .collect();
            let mut random = |len| {
                let mut bytes = vec![0; len];
                rng.fill(&mut bytes);
                bytes
            };
            let (mut memory, mut wire) =
                (random(shape.end() * size + 64), random(places.len() + 64));

            let mut expected = wire.clone();
            places.iter().enumerate().for_each(|(nth, &place)| expected[nth] = memory[place]);
            // SAFETY: both buffers are long enough.
            unsafe {
                element.copy(Direction::Pack, &shape, memory.as_mut_ptr(), wire.as_mut_ptr())
            };
            assert!(wire == expected, "packing `{}`, seed {seed}", element.name());

            let mut target = random(memory.len());
            let mut expected = target.clone();
            places.iter().for_each(|&place| expected[place] = memory[place]);
            // SAFETY: as above.
            unsafe {
                element.copy(Direction::Unpack, &shape, target.as_mut_ptr(), wire.as_mut_ptr())
            };
            assert!(target == expected, "unpacking `{}`, seed {seed}", element.name());
        }
    }

    #[test]
    fn blocks_of_every_size_are_copied_exactly() {
        agrees_with_the_model::<u8>(&[0]);
        agrees_with_the_model::<[u8; 3]>(&[0, 1, 2]);
        agrees_with_the_model::<f32>(&[0, 1, 2, 3]);
        agrees_with_the_model::<[f64; 2]>(&Vec::from_iter(0..16));
        agrees_with_the_model::<()>(&[]);
    }

    #[test]
    fn padding_is_left_out_and_left_alone() {
        type Pair = (u8, u16);
        let (byte, word) = (std::mem::offset_of!(Pair, 0), std::mem::offset_of!(Pair, 1));
        let pairs = |count| {
            Vec::from_iter((0..count).flat_map(|nth| [byte, word, word + 1].map(|at| 4 * nth + at)))
        };
        agrees_with_the_model::<Pair>(&pairs(1));
        agrees_with_the_model::<[Pair; 5]>(&pairs(5));
        // Too many stretches to unroll.
        agrees_with_the_model::<[Pair; 35]>(&pairs(35));
        agrees_with_the_model::<[[Pair; 7]; 5]>(&pairs(35));
    }
}
