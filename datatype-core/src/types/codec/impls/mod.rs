//! The messages among the types of `std` and of other crates, and the routes of derived fields.

#[allow(unsafe_code)]
pub(crate) mod borrowed;
#[cfg(feature = "serde")]
pub(crate) mod cbor;
#[allow(unsafe_code)]
pub(crate) mod collections;
#[allow(unsafe_code)]
pub(crate) mod composites;
pub(crate) mod conversion;
#[allow(unsafe_code)]
pub(crate) mod field_routes;
#[allow(unsafe_code)]
pub(crate) mod foreign;
#[allow(unsafe_code)]
pub(crate) mod shared;
#[allow(unsafe_code)]
pub(crate) mod std_types;
