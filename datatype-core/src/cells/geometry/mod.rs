//! Which elements of a slice are meant, and whether two such sets meet. No MPI calls.

mod block;
#[allow(unsafe_code)]
mod block_message;
mod boundary;
mod box_tree;
mod clash;
mod coverage;
mod cut;
mod decomposition;
mod graph;
mod grid;
mod indices;
mod lists;
mod overlap;
mod pair;
#[cfg(test)]
mod plan_tests;
mod runs;
mod shape;
#[cfg(test)]
pub(crate) mod tests;

pub use block::Block;
pub(crate) use boundary::Wanted;
pub use boundary::{Boundary, Stencil};
pub(crate) use box_tree::BoxTree;
pub(crate) use clash::{ShapeAccess, contested_index};
pub(crate) use cut::Cutter;
pub(crate) use decomposition::{Decomposition, total_len};
pub(crate) use graph::{Graph, Shares};
pub(crate) use lists::{ByRank, GhostList, owners_of_ranges};
pub(crate) use overlap::Repeats;
pub(crate) use runs::each_position;
pub(crate) use shape::{Axis, Leaf, Run};
pub use shape::{Order, Shape};
