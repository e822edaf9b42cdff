//! The user's arrays: checking and borrowing them, and moving chunks in and out of them.

mod arrays;
mod chunks;
#[allow(unsafe_code)]
mod copying;
mod lending;
mod link_shapes;

pub(super) use arrays::Expected;
pub use arrays::{LocalArray, LocalArrayMut};
pub(super) use chunks::{Chunk, Chunks, Loan, Packer};
pub(super) use copying::{Arrived, OwnCells};
pub(super) use lending::{ElementOf, PlanSide, SideShapes, SourceCells, TargetCells, TypedCells};
pub(super) use link_shapes::{InPlace, LinkShapes, by_rank};
