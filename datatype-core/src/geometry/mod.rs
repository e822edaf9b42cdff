//! Which elements of a slice are meant, and whether two such sets meet. No MPI calls.

mod block;
mod cut;
mod decomposition;
mod grid;
mod overlap;
mod pattern;
#[cfg(test)]
mod plan_tests;
mod shape;
#[cfg(test)]
pub(crate) mod tests;

pub use block::Block;
pub(crate) use cut::Cutter;
pub(crate) use decomposition::Decomposition;
pub use decomposition::Stencil;
pub(crate) use overlap::{Footprint, Repeats};
pub(crate) use pattern::{GhostList, Pattern, Shares};
pub(crate) use shape::{Axis, Leaf, Run};
pub use shape::{Order, Shape};
