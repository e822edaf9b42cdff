//! All links of a plan: what drives a step over them, and how they end.

mod both_ways;
mod channel;
mod incoming;
mod lifetime;
mod neighbour;
mod one_way;
mod outgoing;

pub(super) use both_ways::Links;
pub(super) use channel::Channel;
pub(super) use incoming::IncomingLink;
pub(super) use lifetime::{OpenLinks, Tags, release_closed};
pub use neighbour::{Neighbour, Transport};
pub(super) use one_way::OneWay;
pub(super) use outgoing::OutgoingLink;
