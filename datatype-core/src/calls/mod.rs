//! The public calls that move data once. Each is a thin front on the engine.

pub(crate) mod flexible;
pub(crate) mod message;
pub(crate) mod optional_process;
pub(crate) mod profile;
pub(crate) mod reduce;
pub(crate) mod request;
pub(crate) mod slices;
pub(crate) mod sort;
pub(crate) mod thread_communicator;
pub(crate) mod verify;
pub(crate) mod view;
