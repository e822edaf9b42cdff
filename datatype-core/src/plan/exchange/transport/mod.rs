//! The two ways in which one end of a link reaches the other: a ring in shared memory, and messages.

mod caching;
#[allow(unsafe_code)]
mod messages;
#[allow(unsafe_code)]
mod probed;
#[allow(unsafe_code)]
mod receipts;
#[allow(unsafe_code)]
mod ring;
mod sink;

pub(super) use messages::{LINK_TAGS, LinkTags, Messages};
pub(super) use probed::{Inbox, Outbox};
pub(super) use receipts::receipt_period;
pub(super) use ring::{Carrier, Contents, Ring};
