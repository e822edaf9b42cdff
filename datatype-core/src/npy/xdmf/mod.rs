//! An XDMF file, by which ParaView reads a checkpoint's members where they lie.

mod document;
mod scene;
mod table;

pub use scene::Xdmf;
