//! The traits of messages, and the encoder and decoder that their impls drive.

pub(crate) mod blocks;
pub(crate) mod copy;
#[allow(unsafe_code)]
pub(crate) mod decoder;
#[allow(unsafe_code)]
pub(crate) mod encoder;
pub(crate) mod envelope;
#[allow(unsafe_code)]
pub(crate) mod image;
pub(crate) mod nesting;
#[allow(unsafe_code)]
pub(crate) mod parcel;
pub(crate) mod sizes;
pub(crate) mod step;
pub(crate) mod summary;
pub(crate) mod survey;
#[allow(unsafe_code)]
pub(crate) mod value;
