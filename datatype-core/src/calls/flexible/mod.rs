//! C's flexible array member.

mod receive;
#[allow(unsafe_code)]
mod value;

pub use value::Flexible;
