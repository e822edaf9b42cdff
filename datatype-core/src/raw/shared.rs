//! A counted datatype handle, for buffers that own their datatype.

use std::fmt;
use std::sync::Arc;

use mpi::datatype::{Datatype, UncommittedDatatype, UserDatatype};
use mpi::ffi::MPI_Datatype;
use mpi::raw::AsRaw;

use super::datatype::Committed;

/// The datatype of a buffer that owns one. It keeps the handle alive, even past the buffer.
#[derive(Clone)]
pub struct SharedDatatype(pub(crate) Arc<Committed>);

// SAFETY: the handle lives as long as `self`, or as MPI.
unsafe impl AsRaw for SharedDatatype {
    type Raw = MPI_Datatype;

    fn as_raw(&self) -> MPI_Datatype {
        Committed::as_ref(&self.0).as_raw()
    }
}

impl UncommittedDatatype for SharedDatatype {
    type DuplicatedDatatype = UserDatatype;
}

impl Datatype for SharedDatatype {}

impl fmt::Debug for SharedDatatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedDatatype").field(&self.as_raw()).finish()
    }
}
