//! Slices and vectors of a datatype as the bytes that they are in memory, padding included.

use std::slice;

use crate::datatype::MpiDatatype;
use crate::error::Fault;
use crate::memory::{Byte, Written, will_fill};

/// # Panics
/// If the type is opaque, and so might change behind a shared reference.
pub(crate) fn bytes_of<T: MpiDatatype>(values: &[T]) -> &[Byte] {
    assert!(!T::LAYOUT.has_opaque);
    // SAFETY: the values are borrowed and unchanging, and a `Byte` may be padding.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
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
    let room = &mut vector.spare_capacity_mut()[..len];
    // SAFETY: the room is borrowed exclusively, and may hold anything.
    unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), size_of_val(room)) }
}

/// Lengthens `vector` by the next `len` values that were written to its room, if they are valid.
pub(crate) fn accept<T: MpiDatatype>(
    vector: &mut Vec<T>,
    len: usize,
    _: Written,
) -> Result<(), Fault> {
    assert!(!T::LAYOUT.has_opaque);
    let room = &vector.spare_capacity_mut()[..len];
    // SAFETY: the room is written, and valid bytes of a datatype are values.
    unsafe {
        T::LAYOUT.validate_all(room.as_ptr().cast(), len)?;
        vector.set_len(vector.len() + len);
    }
    Ok(())
}
