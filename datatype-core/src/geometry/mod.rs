//! Which elements of a slice are meant, and whether two such sets meet. No MPI calls.

mod block;
mod grid;
mod overlap;
mod shape;
#[cfg(test)]
pub(crate) mod tests;

pub use block::Block;
pub(crate) use overlap::{Footprint, Repeats};
pub(crate) use shape::{Axis, Leaf, Run};
pub use shape::{Order, Shape};
