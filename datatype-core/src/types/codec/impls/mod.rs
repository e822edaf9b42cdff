//! The messages among the types of `std` and of other crates, and the routes of derived fields.

pub(crate) mod borrowed;
#[cfg(feature = "serde")]
pub(crate) mod cbor;
pub(crate) mod collections;
pub(crate) mod composites;
pub(crate) mod conversion;
pub(crate) mod field_routes;
pub(crate) mod foreign;
pub(crate) mod shared;
pub(crate) mod std_types;
