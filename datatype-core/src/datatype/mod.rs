//! The trait of fixed-size types, and its impls for other crates' types.

mod contract;
mod fields;
mod foreign;
mod std_types;

pub use contract::{MpiDatatype, MpiEquivalence};
pub use fields::{EquivalenceField, MessageKind, Pointer, Probe, Unrecognised};
