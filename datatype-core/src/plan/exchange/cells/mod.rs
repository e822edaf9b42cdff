//! The user's arrays: checking and borrowing them, and moving chunks in and out of them.

mod arrays;
mod buffer;
mod chunks;
#[allow(unsafe_code)]
mod copying;
mod lending;
mod link_shapes;

pub(super) use arrays::Expected;
pub use arrays::{LocalArray, LocalArrayMut};
pub(super) use buffer::{Buffer, CACHE_LINE};
pub(super) use chunks::{Chunk, Chunks, Loan, Packer};
pub(super) use copying::Arrived;
pub(super) use lending::{ElementOf, PlanSide, SideShapes, SourceCells, TargetCells, TypedCells};
pub(super) use link_shapes::{InPlace, LinkShapes, by_rank};
