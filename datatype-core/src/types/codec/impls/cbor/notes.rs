//! What plain CBOR would lose of a value. docs/formats.md gives the format.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

/// A number for some of a value's nulls and NaNs: how many `Some`s the null stands in, or the bits
/// of the signalling `f32` that the NaN was.
///
/// Writer and reader pass every null and NaN in the same order, and so agree on their places.
#[derive(Default)]
pub(super) struct Notes {
    /// Each with its place.
    list: RefCell<VecDeque<(u64, u32)>>,
    next_place: Cell<u64>,
}

impl Notes {
    pub(super) fn from_list(list: Vec<(u64, u32)>) -> Self {
        Self { list: RefCell::new(list.into()), next_place: Cell::new(0) }
    }

    /// Those that were put, or that were not taken.
    pub(super) fn into_list(self) -> Vec<(u64, u32)> {
        self.list.into_inner().into()
    }

    /// Passes a null or NaN that is being written.
    pub(super) fn put(&self, note: Option<u32>) {
        let place = self.pass();
        self.list.borrow_mut().extend(note.map(|note| (place, note)));
    }

    /// Passes a null or NaN that is being read.
    pub(super) fn take(&self) -> Option<u32> {
        let place = self.pass();
        let mut list = self.list.borrow_mut();
        let &(_, note) = list.front().filter(|(noted, _)| *noted == place)?;
        list.pop_front();
        Some(note)
    }

    fn pass(&self) -> u64 {
        self.next_place.replace(self.next_place.get() + 1)
    }
}
