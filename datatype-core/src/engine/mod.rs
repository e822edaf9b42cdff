//! Moves memory between ranks. The calls and plans above say what moves and how it is checked.

pub(crate) mod collective;
pub(crate) mod ffi;
pub(crate) mod transfer;
