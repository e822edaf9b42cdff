//! MPI's life from start to finalize, and the datatypes that live in it.

pub(crate) mod body;
#[allow(unsafe_code)]
pub(crate) mod buffer;
pub(crate) mod ffi;
pub(crate) mod registry;
