//! C's flexible array member.

mod buffer;
mod receive;
mod storage;
mod value;

pub use value::Flexible;
