//! Requests that hold their value, and sets of requests: what a task farm needs.

mod calls;
mod entry;
mod owning;
mod set;

pub use calls::{RequestDestination, RequestSource, SendOptions};
pub use entry::AnyRequest;
pub use owning::OwningRequest;
pub use set::RequestSet;
