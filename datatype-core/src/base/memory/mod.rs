//! Buffers that transfers read and fill. No MPI calls.

#[allow(unsafe_code)]
mod pages;
#[allow(unsafe_code)]
mod scratch;

pub(crate) use pages::will_fill;
pub(crate) use scratch::{Byte, Scratch, Written};
