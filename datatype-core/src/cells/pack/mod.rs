//! Copies selected elements to and from the wire format: their fields in order, without gaps.
//! No MPI calls.
//!
//! A [`Mover`] lists the moves of one item, whose sizes are known at compile time, `kernel` makes
//! them in loops, and `walk` runs those loops over a shape. Exactly the selected bytes are read or
//! written, because their neighbours may be lent to another view or thread.

#[allow(unsafe_code)]
mod element;
#[allow(unsafe_code)]
mod images;
#[allow(unsafe_code)]
mod kernel;
#[allow(unsafe_code)]
mod mover;
#[allow(unsafe_code)]
mod walk;

pub(crate) use element::Element;
#[cfg(feature = "npy")]
pub(crate) use images::spare_bytes;
pub(crate) use images::{
    accept, aligned_copies, bytes_of, check_values, cleared_copy, move_into, room_for,
};
pub(crate) use kernel::{Direction, copy_item};
pub(crate) use mover::{FieldMover, Mover, Sizes, Whole};
