//! Checked wrappers of single MPI calls, and owned handles: the only user of `mpi::ffi`.

mod buffer;
mod communicator;
mod datatype;
#[cfg(feature = "npy")]
mod file;
mod handle;
mod large_counts;
mod library;
mod operation;
mod outcome;
mod packing;
mod permit;
mod point_to_point;
mod private_comm;
mod quirks;
mod region;
mod request;
mod state;
mod window;

pub(crate) use buffer::impl_buffer;
pub(crate) use communicator::{Comm, Flow};
pub use datatype::SharedDatatype;
pub(crate) use datatype::{Committed, Datatype, TypeRef, packed_datatype, predefined};
pub(crate) use datatype::{true_bounds, type_size};
#[cfg(feature = "npy")]
pub(crate) use file::{Access, File};
pub(crate) use large_counts::Member;
pub(crate) use library::{Library, all_share_memory};
pub(crate) use operation::{Operation, Reach};
pub(crate) use outcome::abort;
pub(crate) use permit::Permit;
pub(crate) use point_to_point::{
    CommId, Matched, Pattern, Peer, is_our_receive, nobody, tag_bound,
};
pub(crate) use private_comm::{BLOCK_TAG, COLLECTIVE_TAG, PrivateComm};
pub(crate) use quirks::{Quirk, buffer_address};
pub(crate) use region::{Items, Readable, Region, Writable};
pub(crate) use request::{Arrival, Request};
pub(crate) use state::{finalize_alone, is_finalized, threads_may_overlap};
pub(crate) use window::{SEGMENT_ALIGNMENT, Window, free_shared_bytes};
