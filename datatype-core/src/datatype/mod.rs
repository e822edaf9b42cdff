//! The trait of fixed-size types, and its impls for other crates' types.

#[allow(unsafe_code)]
mod contract;
#[allow(unsafe_code)]
mod fields;
mod foreign;
#[allow(unsafe_code)]
mod std_types;

pub use contract::{MpiDatatype, MpiEquivalence};
pub use fields::{EquivalenceField, MessageKind, Pointer, Probe, Unrecognised};
