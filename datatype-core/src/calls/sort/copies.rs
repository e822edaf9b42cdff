//! Bitwise copies of items that still belong to somebody else.

use std::{mem, ptr};

use crate::types::datatype::MpiDatatype;

/// They are never dropped.
pub(super) struct Copies<T>(pub(super) Vec<T>);

impl<T: MpiDatatype> Copies<T> {
    /// # Panics
    /// If the type is opaque, and so might own something.
    pub(super) fn of<'a>(items: impl Iterator<Item = &'a T>) -> Self
    where
        T: 'a,
    {
        assert!(!T::LAYOUT.has_opaque());
        let mut copies = Self::default();
        // SAFETY: a bitwise copy of a datatype is a valid value.
        copies.0.extend(items.map(|item| unsafe { ptr::read(item) }));
        copies
    }
}

impl<T> Default for Copies<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Drop for Copies<T> {
    fn drop(&mut self) {
        self.0.drain(..).for_each(mem::forget);
    }
}
