//! Checked wrappers of the single MPI calls that need no other rank, and owned handles.

#[allow(unsafe_code)]
mod datatype;
#[allow(unsafe_code)]
mod environment;
#[allow(unsafe_code)]
mod handle;
mod large_counts;
mod library;
mod permit;
mod quirks;
#[cfg(feature = "comm")]
#[allow(unsafe_code)]
mod self_test;
#[allow(unsafe_code)]
mod serialized;
mod startup;

pub use datatype::SharedDatatype;
pub(crate) use datatype::{Committed, Datatype, TypeRef, packed_datatype, predefined};
pub(crate) use datatype::{int_count, true_bounds, type_size};
pub(crate) use environment::{abort, call, check, output};
pub(crate) use handle::{CommId, Handle, Owned, on_free};
pub(crate) use large_counts::Member;
#[cfg(feature = "testing")]
pub(crate) use library::{Family, address_in_library};
pub(crate) use library::{Library, all_share_memory};
pub(crate) use permit::{Permit, finalize_alone, is_finalized, threads_may_overlap};
pub(crate) use quirks::{BALLOT_WORDS, Quirk, buffer_address};
pub(crate) use serialized::{MpiLock, in_callback, is_serialized, matched_probe, send, wait};
pub(crate) use startup::Closing;
