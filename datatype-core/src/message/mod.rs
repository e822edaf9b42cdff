//! Variable-length values over MPI.

mod agreement;
mod broadcast;
mod collective;
mod dense;
mod flexible;
mod receive;
mod send;
mod sparse;
mod transport;

pub use collective::{MessageCommunicator, MessageRoot};
pub use flexible::Flexible;
pub use receive::MessageSource;
pub use send::{MessageDestination, MessageRequest};
