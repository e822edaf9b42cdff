//! Checks that all ranks have the same layout for a type.

mod collective;
mod difference;

pub use collective::VerifyCommunicator;
