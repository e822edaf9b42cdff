//! What all collectives share: a turn on the communicator, the agreement to go ahead, and the
//! rounds that move the data. A front begins a [`Collective`] and calls one of those rounds.

#[allow(unsafe_code)]
mod agreement;
mod ballot;
#[allow(unsafe_code)]
mod broadcast;
mod context;
#[allow(unsafe_code)]
mod counted;
#[allow(unsafe_code)]
mod dense;
mod encode;
mod hold;
#[allow(unsafe_code)]
mod mailbox;
mod merge;
#[allow(unsafe_code)]
mod operand;
mod panics;
mod parting;
#[allow(unsafe_code)]
mod reduction;
mod shared;
#[allow(unsafe_code)]
mod shares;
#[allow(unsafe_code)]
mod slices;
#[allow(unsafe_code)]
mod slots;
mod sparse;
#[allow(unsafe_code)]
mod tally;
mod totals;
#[allow(unsafe_code)]
mod turn;

pub(crate) use agreement::{Extremes, Terms};
pub(crate) use context::free_shared_memory;
pub(crate) use mailbox::Mailbox;
pub(crate) use operand::SMALL_OPERAND_BYTES;
pub(crate) use panics::HeldPanic;
pub(crate) use reduction::Reducer;
pub(crate) use shared::{Host, Lease, Place};
pub(crate) use turn::{Collective, Venue};
