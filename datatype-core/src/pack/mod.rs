//! Copies selected elements to and from the wire format: their fields in order, without gaps.
//! No MPI calls.
//!
//! A [`Mover`] copies one item with moves whose sizes are known at compile time, `kernel` wraps it
//! in loops, and `walk` runs those loops over a shape. Exactly the selected bytes are read or
//! written, because their neighbours may be lent to another view or thread.

#[allow(unsafe_code)]
mod element;
#[allow(unsafe_code)]
mod images;
#[allow(unsafe_code)]
mod kernel;
#[allow(unsafe_code)]
mod mover;
#[cfg(test)]
#[allow(unsafe_code)]
mod tests;
#[allow(unsafe_code)]
mod validity;
#[allow(unsafe_code)]
mod walk;

pub(crate) use element::Element;
pub(crate) use images::{accept, bytes_of, room_for};
pub(crate) use kernel::Direction;
pub(crate) use mover::Sizes;
pub(crate) use mover::{Mover, Whole};
