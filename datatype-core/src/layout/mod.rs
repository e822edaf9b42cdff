//! The const description of a fixed-size type, and what can be read from it without MPI.

#[allow(unsafe_code)]
mod enums;
mod fingerprint;
mod name;
#[allow(unsafe_code)]
mod padding;
mod reading;
#[allow(unsafe_code)]
mod rule;
mod scalar;
mod signature;
mod table;
mod tree;
#[allow(unsafe_code)]
mod validity;

pub use enums::{payload_start, place_fields, tag_of};
pub(crate) use fingerprint::Fingerprint;
pub(crate) use name::{short_name, short_name_of};
pub use reading::LayoutKind;
pub use rule::verdict;
pub(crate) use rule::{fickle_rule, obeying};
pub use scalar::Scalar;
pub(crate) use signature::{Block, Item};
pub(crate) use tree::Kind;
pub use tree::{Field, Layout, Variant};
pub(crate) use validity::{Column, find_variant, first_refused, read_bits};
