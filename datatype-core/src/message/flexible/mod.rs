//! C's flexible array member.

mod buffer;
mod storage;
mod value;

pub use buffer::FlexibleDatatype;
pub use value::Flexible;
