//! Runs the closure of `accumulate` over a chunk.

use std::slice;

use super::chunks::{Chunk, Piece};
use crate::datatype::MpiDatatype;
use crate::geometry::Run;
use crate::pack::{Direction, Element, Whole, copy_item};

/// Calls `combine` with each of the chunk's cells and the ghost that has come for it.
///
/// # Safety
/// The arrays are exclusively borrowed, and hold the chunk. `element` is of `T` and not opaque, and
/// `wire` holds the chunk's valid values, apart from its cells. `spare` has room for a `T`.
#[inline]
pub(super) unsafe fn combine_chunk<T: MpiDatatype>(
    element: &Element,
    (chunk, arrays): (Chunk<'_>, &[*mut u8]),
    (mut wire, spare): (*const u8, *mut T),
    combine: &mut impl FnMut(&mut T, &T),
) {
    let is_whole = element.is_whole();
    for Piece { array, shift, shape } in chunk.pieces {
        let (owners, mut next) = (arrays[*array].wrapping_offset(*shift).cast::<T>(), wire);
        wire = wire.wrapping_add(shape.len * element.wire_size);
        let combine = &mut *combine;
        // The closures own their cursors, which keeps those in registers.
        if const { T::LAYOUT.dense } && is_whole && next.cast::<T>().is_aligned() {
            shape.each_run(move |Run { start, len }| {
                // SAFETY: the caller's promise, and a dense value is the same on the wire.
                unsafe {
                    let owners = slice::from_raw_parts_mut(owners.wrapping_add(start), len);
                    combine_slices(owners, slice::from_raw_parts(next.cast(), len), combine);
                    next = next.add(len * size_of::<T>());
                }
            });
            continue;
        }
        shape.each_run(move |Run { start, len }| {
            for owner in (start..start + len).map(|index| owners.wrapping_add(index)) {
                // SAFETY: the caller's promise. A bitwise copy of a datatype is a value, whose
                // fields may be replaced, and which is never dropped.
                unsafe {
                    if is_whole {
                        copy_item::<Whole<T>, false>(
                            spare.cast(),
                            next.cast_mut(),
                            element.wire_size,
                        );
                    } else {
                        spare.copy_from_nonoverlapping(owner, 1);
                        element.copy_run(Direction::Unpack, 1, spare.cast(), next.cast_mut());
                    }
                    combine(&mut *owner, &*spare);
                    next = next.add(element.wire_size);
                }
            }
        });
    }
}

/// As arguments, the slices are known not to overlap, so the loop can use vector instructions.
#[inline]
fn combine_slices<T>(owners: &mut [T], ghosts: &[T], combine: &mut impl FnMut(&mut T, &T)) {
    owners.iter_mut().zip(ghosts).for_each(|(owner, ghost)| combine(owner, ghost));
}
