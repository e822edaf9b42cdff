//! Owned handles and transfers: the only module that calls `mpi::ffi`.

mod datatype;
mod exchange;
mod group;
mod handle;
mod operation;
mod outcome;
mod private_comm;
mod region;
mod request;
mod round;
mod session;
mod state;
mod transfer;

pub(crate) use datatype::{
    Committed, Datatype, Member, TypeRef, predefined, true_bounds, type_size,
};
pub(crate) use exchange::{Parts, Pattern};
pub(crate) use group::{Ballot, Group, Terms};
pub(crate) use operation::{Operation, Reach};
pub(crate) use region::Region;
pub(crate) use request::{Pending, Request};
pub(crate) use round::Round;
pub(crate) use session::Session;
pub(crate) use state::is_finalized;
pub(crate) use transfer::{Incoming, Peer};
