//! Messages as plain bytes, without MPI.

use super::entry::{Codec, Fresh};
use super::format::encoder::Encoder;
use super::format::value::{MpiMessage, Sendable};
use crate::base::error::{Error, Result};
use crate::types::layout::short_name_of;

/// The bytes that `send_message` would send, with zeros for all padding. MPI need not be running.
///
/// # Errors
/// If the value cannot be encoded.
///
/// ```
/// use mpi_datatype::{MpiMessage, from_bytes, to_bytes};
///
/// #[derive(MpiMessage, Debug, PartialEq)]
/// struct Job { name: String, sizes: Vec<u32> }
///
/// let job = Job { name: "mesh".into(), sizes: vec![4, 8] };
/// let bytes = to_bytes(&job)?;
/// assert_eq!(from_bytes::<Job>(&bytes)?, job);
/// assert!(from_bytes::<Vec<u32>>(&bytes).is_err());
/// # Ok::<(), mpi_datatype::Error>(())
/// ```
pub fn to_bytes<M: Sendable + ?Sized>(value: &M) -> Result<Vec<u8>> {
    Encoder::new()
        .into_bytes(Codec::<M>::new()?.fingerprint(), |encoder| value.encode(encoder))
        .map_err(|fault| Codec::<M>::refusal(*fault))
}

/// The value in the bytes of one message, checked as a receive checks it. MPI need not be running.
///
/// # Errors
/// [`Error::Decode`] if the bytes are not a valid value of the type.
pub fn from_bytes<M: MpiMessage>(bytes: &[u8]) -> Result<M> {
    let codec = Codec::<M>::new()?;
    let refusal = |fault: Box<_>| Error::Decode { expected: short_name_of::<M>(), fault: *fault };
    Fresh::make(|fresh| codec.decode_stored(bytes, fresh).map_err(refusal)).map(|(value, ())| value)
}
