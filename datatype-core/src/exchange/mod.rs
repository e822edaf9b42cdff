//! Exchange plans: built once by all ranks, and then run at every step between neighbours only.
//!
//! `builder` finds the pattern, and `connect` joins its two ends. A step is driven by `flow`, over
//! an `outgoing` and an `incoming` link for each neighbour. A link moves the `chunks` of its cells
//! through a `ring` in one of the `windows`, or as one message on a `line`.

mod arrays;
mod build;
mod builder;
#[allow(unsafe_code)]
mod caching;
#[allow(unsafe_code)]
mod chunks;
mod closing;
#[allow(unsafe_code)]
mod combine;
#[allow(unsafe_code)]
mod connect;
#[allow(unsafe_code)]
mod flow;
#[allow(unsafe_code)]
mod incoming;
#[allow(unsafe_code)]
mod line;
#[allow(unsafe_code)]
mod links;
#[allow(unsafe_code)]
mod outgoing;
mod plan;
#[allow(unsafe_code)]
mod ring;
mod step;
#[allow(unsafe_code)]
mod steps;
mod trial;
#[allow(unsafe_code)]
mod windows;

pub use arrays::{LocalArray, LocalArrayMut};
pub use builder::ExchangeBuilder;
pub use links::{Neighbour, Transport};
pub use plan::Exchange;
pub use steps::PendingExchange;
