//! Slices and vectors of a datatype as the bytes that they are in memory, padding included.

use std::slice;

use crate::base::error::Fault;
use crate::base::memory::{Byte, Scratch, will_fill};
use crate::types::datatype::MpiDatatype;

/// # Panics
/// If the type is opaque, and so might change behind a shared reference.
pub(crate) fn bytes_of<T: MpiDatatype>(values: &[T]) -> &[Byte] {
    assert!(!T::LAYOUT.has_opaque());
    // SAFETY: the values are borrowed and unchanging, and a `Byte` may be padding.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// Checks values that plain receives or `unsafe` code may have made. The fault's path starts with
/// the index.
///
/// # Panics
/// It may, as [`bytes_of`] does.
#[inline]
pub(crate) fn check_values<T: MpiDatatype>(values: &[T]) -> Result<(), Fault> {
    if !T::LAYOUT.has_invalid_values() {
        return Ok(());
    }
    // SAFETY: only the padding of a value is uninitialised.
    unsafe { T::LAYOUT.check_all(bytes_of(values), values.len()) }
}

/// A copy of `parts` side by side, with zeros for padding.
///
/// # Panics
/// As [`bytes_of`].
pub(crate) fn cleared_copy<'a, T: MpiDatatype + 'a>(
    parts: impl Iterator<Item = &'a [T]> + Clone,
) -> Scratch {
    let mut copy = Scratch::new(parts.clone().map(size_of_val).sum());
    copy.clear();
    for values in parts {
        // SAFETY: they are whole values of the type.
        unsafe { T::LAYOUT.append_zero_padded(bytes_of(values), &mut copy) };
    }
    copy
}

/// Leaves `value` in `place`, which has its size, without dropping it.
#[inline(always)]
pub(crate) fn move_into<T>(place: &mut [Byte], value: T) {
    assert!(place.len() == size_of::<T>());
    // SAFETY: there is room, and a `Byte` may hold anything.
    unsafe { place.as_mut_ptr().cast::<T>().write_unaligned(value) }
}

/// Empties `vector`, and lends the room for `len` values.
pub(crate) fn room_for<T>(vector: &mut Vec<T>, len: usize) -> &mut [Byte] {
    vector.clear();
    if vector.capacity() < len {
        // Growing in place would copy the old values for nothing.
        *vector = Vec::new();
        vector.reserve_exact(len);
        will_fill(vector.spare_capacity_mut());
    }
    spare_bytes(vector, len)
}

/// Lengthens `vector` by the next `len` values in its room, if they are valid.
///
/// # Safety
/// They have been written, but for their padding.
#[inline]
pub(crate) unsafe fn accept<T: MpiDatatype>(vector: &mut Vec<T>, len: usize) -> Result<(), Fault> {
    assert!(!T::LAYOUT.has_opaque());
    // SAFETY: the caller's promise, and valid bytes of a datatype are values.
    unsafe {
        let values = spare_bytes(vector, len);
        if T::LAYOUT.has_invalid_values() {
            T::LAYOUT.check_all(values, len)?;
        }
        vector.set_len(vector.len() + len);
    }
    Ok(())
}

/// The values in `pieces` as one slice, if they are valid. They are bitwise copies in the capacity
/// of `room`, and are never dropped. The fault's path has no index.
///
/// # Safety
/// Each piece is whole values, initialised but for their padding.
#[inline]
pub(crate) unsafe fn aligned_copies<'r, T: MpiDatatype>(
    pieces: [&[Byte]; 2],
    room: &'r mut Vec<T>,
) -> Result<&'r [T], Fault> {
    assert!(!T::LAYOUT.has_opaque());
    let len = (pieces[0].len() + pieces[1].len()) / size_of::<T>();
    room.reserve_exact(len);
    let copies = spare_bytes(room, len);
    let (first, second) = copies.split_at_mut(pieces[0].len());
    first.copy_from_slice(pieces[0]);
    second.copy_from_slice(pieces[1]);
    // SAFETY: the caller's promise.
    match unsafe { T::LAYOUT.find_invalid(copies, len) } {
        Some((_, fault)) => Err(fault),
        // SAFETY: the room is aligned and written, and valid bytes of a datatype are values.
        None => Ok(unsafe { slice::from_raw_parts(copies.as_ptr().cast(), len) }),
    }
}

/// The room for the next `len` values.
#[inline]
pub(crate) fn spare_bytes<T>(vector: &mut Vec<T>, len: usize) -> &mut [Byte] {
    let room = &mut vector.spare_capacity_mut()[..len];
    // SAFETY: the room is borrowed exclusively, and may hold anything.
    unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), size_of_val(room)) }
}
