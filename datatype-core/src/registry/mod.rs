//! Builds datatypes, commits each type's once, and finds it again.

mod builder;
mod element_type;
mod lookup;
mod shaped;

pub(crate) use element_type::{ElementType, WORD, get_or_build};
pub use lookup::{RegisteredType, datatype_of, datatype_or_panic, registered_types};
pub(crate) use shaped::shaped_datatype;
