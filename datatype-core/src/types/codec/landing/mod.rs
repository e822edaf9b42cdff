//! Finds memory for a message before it is received, so that its large blocks are not copied.

#[allow(unsafe_code)]
pub(super) mod outline;
#[allow(unsafe_code)]
pub(super) mod room;
