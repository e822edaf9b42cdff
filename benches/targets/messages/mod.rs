//! Variable-length values.

pub mod all_to_all;
mod boost;
mod echo;
pub mod memory;
mod postcard;
pub mod tile;
pub mod vectors;
