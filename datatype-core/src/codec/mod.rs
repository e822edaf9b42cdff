//! Turns values into message bytes and back, without MPI. docs/formats.md gives the format.

#[allow(unsafe_code)]
mod allocation;
mod blocks;
mod borrowed;
mod bytes;
#[cfg(feature = "serde")]
mod cbor;
mod collections;
mod composites;
mod conversion;
mod copy;
mod decoder;
#[allow(unsafe_code)]
mod encoder;
mod entry;
mod envelope;
mod field_routes;
mod foreign;
#[allow(unsafe_code)]
mod image;
mod landing;
mod names;
mod nesting;
mod outline;
mod parcel;
mod shared;
mod std_types;
mod step;
mod summary;
mod survey;
#[allow(unsafe_code)]
mod value;

pub use borrowed::SendsAs;
pub use bytes::{from_bytes, to_bytes};
pub use conversion::With;
pub use decoder::Decoder;
pub(crate) use encoder::Encoded;
pub use encoder::Encoder;
pub(crate) use entry::{Codec, Fresh, Target, Targets};
pub use field_routes::{
    BorrowingField, MessageField, PodField, PointerField, SendableField, SerdeField, SkippedField,
    validated,
};
pub(crate) use foreign::for_each_series;
pub(crate) use landing::Landing;
pub(crate) use outline::Outlined;
pub(crate) use parcel::Parcel;
pub(crate) use step::part;
pub use step::{Step, failed_in, in_field};
pub use summary::{Schema, Summary};
pub use survey::Survey;
pub use value::{MpiMessage, NoImage, Sendable, replace};
pub(crate) use value::{impl_message, with_tuples};
