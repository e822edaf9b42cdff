//! Buffers that transfers read and fill. No MPI calls.

#[allow(unsafe_code)]
mod allocation;
#[allow(unsafe_code)]
mod pages;
#[allow(unsafe_code)]
mod scratch;

pub(crate) use allocation::{Allocation, CACHE_LINE};
pub(crate) use pages::will_fill;
pub(crate) use scratch::{Byte, Scratch, Written, assume_initialised};
