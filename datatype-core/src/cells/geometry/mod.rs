//! Which elements of a slice are meant, and whether two such sets meet. No MPI calls.

mod block;
mod clash;
mod coverage;
mod cut;
mod decomposition;
mod grid;
mod indices;
mod overlap;
mod pattern;
#[cfg(test)]
mod plan_tests;
mod runs;
mod shape;
#[cfg(test)]
pub(crate) mod tests;

pub use block::Block;
pub(crate) use clash::{ShapeAccess, contested_index};
pub(crate) use cut::Cutter;
pub use decomposition::Stencil;
pub(crate) use decomposition::{Decomposition, Wanted};
pub(crate) use overlap::Repeats;
pub(crate) use pattern::{GhostList, Pattern, Shares};
pub(crate) use runs::each_position;
pub(crate) use shape::{Axis, Leaf, Run};
pub use shape::{Order, Shape};
