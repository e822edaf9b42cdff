//! Buffers that transfers read and fill. No MPI calls.

#[allow(unsafe_code)]
mod allocation;
#[allow(unsafe_code)]
mod initialised;
#[allow(unsafe_code)]
mod pages;
#[allow(unsafe_code)]
mod scratch;

pub(crate) use allocation::{Allocation, CACHE_LINE};
pub(crate) use initialised::{Byte, Filled, as_bytes, assume_initialised};
pub(crate) use pages::will_fill;
pub(crate) use scratch::Scratch;
