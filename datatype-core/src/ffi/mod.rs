//! Checked wrappers of single MPI calls, and owned handles: the only user of `mpi::ffi`.

#[allow(unsafe_code)]
mod communicator;
#[allow(unsafe_code)]
mod datatype;
#[allow(unsafe_code)]
mod environment;
#[allow(unsafe_code)]
mod handle;
mod large_counts;
mod library;
#[allow(unsafe_code)]
mod operation;
#[allow(unsafe_code)]
mod packing;
mod permit;
#[allow(unsafe_code)]
mod point_to_point;
#[allow(unsafe_code)]
mod probe;
mod quirks;
#[allow(unsafe_code)]
mod region;
#[allow(unsafe_code)]
mod request;
#[allow(unsafe_code)]
mod self_test;
#[allow(unsafe_code)]
mod serialized;
mod startup;
#[allow(unsafe_code)]
mod window;

pub(crate) use communicator::{Comm, Flow, PrivateComm};
pub use datatype::SharedDatatype;
pub(crate) use datatype::{Committed, Datatype, TypeRef, packed_datatype, predefined};
pub(crate) use datatype::{true_bounds, type_size};
pub(crate) use environment::abort;
pub(crate) use handle::CommId;
pub(crate) use large_counts::Member;
pub(crate) use library::{Library, all_share_memory};
pub(crate) use operation::{Combine, Operation, Reach, combine_or_abort};
pub(crate) use permit::{Permit, finalize_alone, is_finalized, threads_may_overlap};
pub(crate) use point_to_point::{Claim, Peer, is_our_receive, nobody, tag_bound};
pub(crate) use probe::Matched;
pub(crate) use quirks::{Quirk, buffer_address};
pub(crate) use region::{Items, Readable, Region, Writable};
pub(crate) use request::{Arrival, Request};
pub(crate) use serialized::{MpiLock, is_serialized};
pub(crate) use window::{SEGMENT_ALIGNMENT, Window};
