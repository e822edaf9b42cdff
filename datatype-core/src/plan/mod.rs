//! Movements that are worked out once, and repeated at every step.

pub(crate) mod exchange;
mod lifetime;
pub(crate) mod particles;
pub(crate) mod pattern;
