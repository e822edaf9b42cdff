//! The vectors of positions that have ghosts, whichever domain has added those.
//!
//! A domain that is given another's ghosts would take them for particles, and so double them. The other
//! domain may be gone by then, as after `domain = Domain::new(..)`, so this list is the process's.

use std::any::TypeId;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Those of dropped domains stay, so the oldest must give way.
const MOST_VECTORS: usize = 64;

/// A vector, for as long as nothing is added to it or taken from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Ghosted {
    address: usize,
    len: usize,
    item: TypeId,
}

struct Entry {
    vector: Ghosted,
    /// The items before the ghosts.
    owned: usize,
}

fn entries() -> MutexGuard<'static, VecDeque<Entry>> {
    static ENTRIES: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Ghosted {
    pub(super) fn of<T>(items: &[T]) -> Self {
        Self { address: items.as_ptr().addr(), len: items.len(), item: typeid::of::<T>() }
    }

    pub(super) fn remember(self, owned: usize) {
        let mut entries = entries();
        if entries.len() == MOST_VECTORS {
            entries.pop_front();
        }
        entries.push_back(Entry { vector: self, owned });
    }

    pub(super) fn forget(self) {
        entries().retain(|entry| entry.vector != self);
    }

    /// How many items come before its ghosts, if it has any.
    pub(super) fn owned(self) -> Option<usize> {
        entries().iter().rfind(|entry| entry.vector == self).map(|entry| entry.owned)
    }
}
