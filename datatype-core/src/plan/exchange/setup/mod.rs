//! How the links of a new plan meet their other ends, without a collective.

mod connect;
mod greeting;
mod handshake;
mod introduction;
mod ring_sizing;

pub(super) use connect::{Settings, Unconnected};
pub(super) use greeting::{Signature, Trouble};
pub(super) use handshake::{Handshake, Intent};
