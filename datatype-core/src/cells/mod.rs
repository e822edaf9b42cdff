//! Which elements of an array are meant, and how to copy just those. Nothing is sent here.

pub(crate) mod geometry;
pub(crate) mod pack;
pub(crate) mod selection;
