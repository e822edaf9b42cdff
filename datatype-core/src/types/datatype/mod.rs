//! The trait of fixed-size types, and its impls for other crates' types.

#[allow(unsafe_code)]
mod contract;
mod fields;
#[allow(unsafe_code)]
mod foreign;
#[allow(unsafe_code)]
mod std_types;

pub use contract::{EquivalenceField, MpiDatatype, MpiEquivalence};
pub use fields::{HasRule, MessageKind, Pointer, Probe, Unrecognised};
