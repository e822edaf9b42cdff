//! Buffers that transfers read and fill. No MPI calls.

mod scratch;

pub(crate) use scratch::{Byte, Scratch, Written};
