//! The user's arrays: checking and borrowing them, and moving chunks in and out of them.

mod arrays;
mod chunks;
#[allow(unsafe_code)]
mod copying;
mod cuts;
mod lending;
mod link_shapes;

pub use arrays::{LocalArray, LocalArrayMut};
pub(super) use chunks::{Chunk, Chunks, Loan};
pub(super) use copying::{Arrived, OwnCells};
pub(super) use lending::{ElementOf, PlanSide, SideShapes, SourceCells, TargetCells, TypedCells};
pub(super) use link_shapes::{InPlace, LinkShapes};
