//! Turns values into message bytes and back, without MPI. docs/formats.md gives the format.

mod allocation;
mod collections;
mod composites;
mod copy;
mod decoder;
mod encoder;
mod entry;
mod envelope;
mod field_routes;
mod landing;
mod nesting;
mod shape;
mod step;
mod value;

pub use allocation::Allocation;
pub use decoder::Decoder;
pub(crate) use encoder::Encoded;
pub use encoder::Encoder;
pub(crate) use entry::{Codec, Fresh, Slot, Target};
pub use field_routes::{PodField, SerdeField, SkippedField};
pub(crate) use landing::{LEADING_BYTES, Landing};
pub use shape::{Schema, Shape};
pub use step::{Step, in_field};
pub use value::MpiMessage;
