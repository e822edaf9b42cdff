//! Checked wrappers of the single MPI calls that communicate.

#[allow(unsafe_code)]
mod communicator;
mod notices;
#[allow(unsafe_code)]
mod operation;
#[allow(unsafe_code)]
mod packing;
#[allow(unsafe_code)]
mod point_to_point;
#[allow(unsafe_code)]
mod probe;
#[allow(unsafe_code)]
mod region;
#[allow(unsafe_code)]
mod request;
#[allow(unsafe_code)]
mod window;
#[allow(unsafe_code)]
mod wrapped;

pub(crate) use communicator::{Comm, Flow, PrivateComm};
pub(crate) use notices::{postpone_notices, send_pending_notices};
pub(crate) use operation::{Combine, Operation, Operations, Reach, combine_or_abort};
pub(crate) use point_to_point::{Claim, Peer, awaited_message, is_our_receive, nobody, tag_bound};
pub(crate) use probe::Matched;
pub(crate) use region::{Items, Readable, Region, Writable};
pub(crate) use request::{Arrival, Request};
pub(crate) use window::{SEGMENT_ALIGNMENT, Window};
pub use wrapped::BorrowedCommunicator;
pub(crate) use wrapped::MovableComm;
