//! Which elements of a slice are meant, and whether two such sets meet. No MPI calls.

mod overlap;
mod shape;
#[cfg(test)]
pub(super) mod tests;

pub(super) use overlap::{Footprint, Repeats};
pub(super) use shape::{Axis, Leaf, Run};
pub use shape::{Order, Shape};
