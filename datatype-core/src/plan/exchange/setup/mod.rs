//! Building a plan: the ranks agree, and then each link meets its other end.

mod connect;
mod introduction;
mod proposal;
mod ring_sizing;

pub(super) use connect::Settings;
pub(super) use proposal::{Blueprint, Proposal};
