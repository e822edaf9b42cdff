//! Turns values into message bytes and back, without MPI. docs/formats.md gives the format.

mod bytes;
#[allow(unsafe_code)]
mod entry;
mod format;
mod impls;
mod landing;
mod names;

pub use bytes::{from_bytes, to_bytes};
pub(crate) use entry::{Codec, Fresh, Target, Targets};
pub use format::decoder::Decoder;
pub(crate) use format::encoder::Encoded;
pub use format::encoder::Encoder;
pub(crate) use format::parcel::Parcel;
pub(crate) use format::step::part;
pub use format::step::{Step, failed_in, in_field};
pub use format::summary::{Schema, Summary};
pub use format::survey::Survey;
pub use format::value::{MpiMessage, NoImage, Sendable, replace};
pub(crate) use format::value::{impl_message, with_tuples};
pub use impls::borrowed::SendsAs;
pub use impls::conversion::With;
pub use impls::field_routes::{
    BorrowingField, MessageField, PodField, PointerField, SendableField, SerdeField, SkippedField,
    validated,
};
pub(crate) use impls::foreign::for_each_series;
pub(crate) use landing::outline::Outlined;
pub(crate) use landing::room::Received;
