//! Variable-length values.

pub mod all_to_all;
mod boost;
pub mod collectives;
mod columns;
mod echo;
pub mod growth;
pub mod memory;
pub mod peaks;
mod postcard;
pub mod tile;
pub mod vectors;
