//! C's flexible array member.

#[allow(unsafe_code)]
mod receive;
#[allow(unsafe_code)]
mod value;

pub use value::Flexible;
