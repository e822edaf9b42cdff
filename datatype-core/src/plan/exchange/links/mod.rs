//! The links of a plan in one direction, and what drives a step over them.

mod channel;
mod incoming;
mod neighbour;
mod one_way;
mod outgoing;
mod tags;

pub(super) use channel::Channel;
pub(super) use incoming::IncomingLink;
pub use neighbour::{Neighbour, Transport};
pub(super) use one_way::OneWay;
pub(super) use outgoing::OutgoingLink;
pub(super) use tags::Tags;
