//! Copies selected elements to and from the wire format: their fields in order, without gaps.
//! No MPI calls.
//!
//! A [`Mover`] copies one item with moves whose sizes are known at compile time, `kernel` wraps it
//! in loops, and `walk` runs those loops over a shape. Exactly the selected bytes are read or
//! written, because their neighbours may be lent to another view or thread.

mod element;
mod kernel;
mod mover;
#[cfg(test)]
mod tests;
mod validity;
mod walk;

pub(super) use element::Element;
pub(super) use kernel::Direction;
pub(super) use mover::Sizes;
pub(crate) use mover::{Mover, Whole};
