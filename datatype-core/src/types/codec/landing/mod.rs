//! Finds memory for a message before it is received, so that its large blocks are not copied.

pub(super) mod outline;
pub(super) mod room;
