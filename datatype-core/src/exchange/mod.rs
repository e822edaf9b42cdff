//! Exchange plans: built once by all ranks, and then run at every step between neighbours only.
//!
//! `builder` finds the pattern, and `connect` joins its two ends. A step borrows the arrays by
//! `lending`, and is driven by `one_way`, over an `outgoing` and an `incoming` link for each
//! neighbour. A link moves the `chunks` of its cells through a `ring` in shared memory, or as
//! one message on a `line`. Only `copying` and MPI touch the cells.

mod arrays;
mod buffer;
mod build;
mod builder;
mod caching;
mod channel;
mod chunks;
mod closing;
mod connect;
#[allow(unsafe_code)]
mod copying;
mod direction;
mod incoming;
mod introduction;
mod lending;
#[allow(unsafe_code)]
mod line;
mod link_shapes;
mod links;
mod one_way;
mod outgoing;
mod plan;
#[allow(unsafe_code)]
mod receipts;
#[allow(unsafe_code)]
mod ring;
mod ring_size;
mod step;
mod steps;

pub use arrays::{LocalArray, LocalArrayMut};
pub use builder::ExchangeBuilder;
pub use links::{Neighbour, Transport};
pub use plan::Exchange;
pub use steps::PendingExchange;
