//! Builds datatypes, commits each type's once, and finds it again.

mod builder;
mod lookup;

pub(crate) use builder::{Builder, Placement};
pub use lookup::{RegisteredType, datatype_of, datatype_or_panic, registered_types};
