//! Commits each type's datatype once, and finds it again.

mod build;
mod lookup;

pub(crate) use build::build;
pub use lookup::{RegisteredType, datatype_of, datatype_or_panic, registered_types};
