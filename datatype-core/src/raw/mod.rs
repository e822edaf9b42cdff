//! Owned handles and transfers: the only module that calls `mpi::ffi`.

mod datatype;
mod exchange;
mod group;
mod handle;
mod library;
mod operation;
mod outcome;
mod posted;
mod private_comm;
mod region;
mod request;
mod round;
mod scattered;
mod session;
mod shared;
mod state;
mod transfer;

pub(crate) use datatype::{
    Committed, Datatype, Member, TypeRef, predefined, true_bounds, type_size,
};
pub(crate) use exchange::{Parts, Pattern};
pub(crate) use group::{Ballot, Group, Terms};
pub(crate) use library::{Library, all_share_memory, packed_datatype};
pub(crate) use operation::{Operation, Reach};
pub(crate) use region::{Region, buffer_address};
pub(crate) use request::{Pending, Request};
pub(crate) use round::Round;
pub(crate) use session::Session;
pub use shared::SharedDatatype;
pub(crate) use state::is_finalized;
pub(crate) use transfer::{Arrival, Incoming, Peer};
