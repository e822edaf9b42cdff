//! Variable-length values over MPI.

mod collective;
mod receive;
mod send;

pub use collective::{MessageCommunicator, MessageRoot};
pub use receive::MessageSource;
pub use send::{MessageDestination, MessageRequest};
