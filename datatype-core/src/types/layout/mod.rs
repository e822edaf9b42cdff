//! The const description of a fixed-size type, and what can be read from it without MPI.

mod census;
#[allow(unsafe_code)]
mod default_value;
mod enums;
mod fingerprint;
mod matrix;
mod name;
#[allow(unsafe_code)]
mod padding;
mod reading;
#[allow(unsafe_code)]
mod rule;
mod scalar;
mod signature;
mod stretch;
mod table;
mod tree;
#[allow(unsafe_code)]
mod validity;

pub(crate) use census::Census;
pub use enums::{payload_start, place_fields};
pub(crate) use fingerprint::Fingerprint;
#[cfg(feature = "npy")]
pub(crate) use matrix::Matrix;
pub(crate) use name::{short_name, short_name_of};
pub(crate) use padding::clear_packed;
pub use reading::LayoutKind;
pub(crate) use rule::obeying;
pub use rule::verdict;
pub use scalar::Scalar;
pub(crate) use signature::{Segment, SegmentItem};
pub(crate) use stretch::Stretch;
pub use tree::{Field, Layout, Variant};
pub(crate) use tree::{FieldTotals, Kind};
pub(crate) use validity::check_packed;
