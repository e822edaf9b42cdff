//! What plain CBOR would lose of a value. docs/formats.md gives the format.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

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

/// The most `Some`s around a null that each type of visitor has been found to take.
///
/// A `deserialize_with` function may add a `Some` of its own around what it reads, which the
/// writer has noted like any other. Only a refusal shows that, and the value is then read again.
#[derive(Default)]
pub(super) struct SomeLimits {
    by_visitor: RefCell<BTreeMap<&'static str, u32>>,
    has_changed: Cell<bool>,
}

impl SomeLimits {
    pub(super) fn apply(&self, visitor: &'static str, somes: u32) -> u32 {
        self.by_visitor.borrow().get(visitor).map_or(somes, |&most| most.min(somes))
    }

    pub(super) fn note_refusal(&self, visitor: &'static str, somes: u32) {
        if let Some(fewer) = somes.checked_sub(1) {
            self.by_visitor.borrow_mut().insert(visitor, fewer);
            self.has_changed.set(true);
        }
    }

    /// Whether there has been a refusal since this was last asked.
    pub(super) fn have_tightened(&self) -> bool {
        self.has_changed.take()
    }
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
