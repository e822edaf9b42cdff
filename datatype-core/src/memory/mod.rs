//! Buffers that transfers read and fill. No MPI calls.

mod pages;
mod scratch;

pub(crate) use pages::will_fill;
pub(crate) use scratch::{Byte, Scratch, Written};
