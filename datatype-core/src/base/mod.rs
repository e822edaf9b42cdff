//! What every other layer stands on. It knows neither types nor MPI.

pub(crate) mod error;
pub(crate) mod memory;
pub(crate) mod tuning;
pub(crate) mod type_map;
#[cfg(feature = "comm")]
pub(crate) mod watch;
