//! Typed data over MPI.

mod error;
mod layout;

pub use error::{Error, Fault, Result};
pub use layout::{Field, Layout};
pub use mpi;
