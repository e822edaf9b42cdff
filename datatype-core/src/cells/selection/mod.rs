//! An element and a shape, compiled once into datatypes and copying loops.

mod compiled;
mod element_type;
mod joins;
mod shaped;

pub(crate) use compiled::{CompiledSelection, Shaped, Tiling};
pub(crate) use element_type::{ElementType, WORD, get_or_build};
pub(crate) use joins::{Arrangement, JoinedView, Joins, WireType};
pub(crate) use shaped::shaped_datatype;
