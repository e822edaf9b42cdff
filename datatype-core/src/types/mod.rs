//! What the derives implement: the description of a type, and its encoding. No MPI calls.

pub(crate) mod codec;
pub(crate) mod datatype;
pub(crate) mod layout;
#[allow(unsafe_code)]
pub(crate) mod option;
