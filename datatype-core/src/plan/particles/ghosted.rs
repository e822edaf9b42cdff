//! The vectors of positions that have ghosts, whichever domain has added those.
//!
//! A domain that is given another's ghosts would take them for particles, and so double them. The other
//! domain may be gone by then, as after `domain = Domain::new(..)`, so this list is the process's.

use std::any::TypeId;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::space::{Coordinate, widened};
use crate::base::error::{ArgumentKind, Result};
use crate::types::layout::Fingerprint;

/// Those of dropped domains stay, so the oldest must give way.
const MOST_VECTORS: usize = 64;

/// A vector, for as long as nothing is added to it or taken from it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Identity {
    address: usize,
    len: usize,
    item: TypeId,
}

impl Identity {
    fn of<T>(items: &[T]) -> Self {
        Self { address: items.as_ptr().addr(), len: items.len(), item: typeid::of::<T>() }
    }
}

struct Entry {
    vector: Identity,
    /// The items before the ghosts.
    owned: usize,
    /// A digest of the last ghost's position. It tells the vector from a later one in its memory.
    last_ghost: Arc<AtomicU64>,
}

fn entries() -> MutexGuard<'static, VecDeque<Entry>> {
    static ENTRIES: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn digest<S: Coordinate, const D: usize>(position: &[S; D]) -> u64 {
    widened(position).iter().fold(Fingerprint::new(), |hash, x| hash.word(x.to_bits())).finish()
}

/// One domain's place in the list.
#[derive(Default)]
pub(super) struct Ghosted {
    /// `None` unless it is listed.
    vector: Option<Identity>,
    last_ghost: Arc<AtomicU64>,
}

impl Ghosted {
    /// Lists `items`, if they have ghosts after so many `owned`. [`note_last`](Self::note_last) follows.
    pub(super) fn remember<T>(&mut self, items: &[T], owned: usize) {
        self.forget();
        if items.len() > owned {
            let vector = *self.vector.insert(Identity::of(items));
            let mut entries = entries();
            if entries.len() == MOST_VECTORS {
                entries.pop_front();
            }
            entries.push_back(Entry { vector, owned, last_ghost: Arc::clone(&self.last_ghost) });
        }
    }

    /// For when the ghosts of `items` have new positions.
    #[inline]
    pub(super) fn note_last<T, S: Coordinate, const D: usize>(
        &self,
        items: &mut [T],
        position: impl FnOnce(&mut T) -> &mut [S; D],
    ) {
        if self.is(items)
            && let Some(last) = items.last_mut()
        {
            self.last_ghost.store(digest(position(last)), Relaxed);
        }
    }

    #[inline]
    pub(super) fn is<T>(&self, items: &[T]) -> bool {
        self.vector == Some(Identity::of(items))
    }

    pub(super) fn forget(&mut self) {
        if self.vector.take().is_some() {
            entries().retain(|entry| !Arc::ptr_eq(&entry.last_ghost, &self.last_ghost));
        }
    }

    /// Fails if `items` have the ghosts of another domain.
    pub(super) fn refuse_others<T, S: Coordinate, const D: usize>(
        &self,
        call: &str,
        items: &mut [T],
        position: impl FnOnce(&mut T) -> &mut [S; D],
    ) -> Result<()> {
        let vector = Identity::of(items);
        let read = |entry: &Entry| (entry.owned, entry.last_ghost.load(Relaxed));
        let found = entries().iter().rfind(|entry| entry.vector == vector).map(read);
        let Some((owned, last_ghost)) = found.filter(|_| !self.is(items)) else { return Ok(()) };
        match items.last_mut().map(position) {
            Some(last) if digest(last) == last_ghost => {
                Err(ArgumentKind::Length.error(format!(
                    "`{call}` got a vector whose items from {owned} on are ghosts, which would become \
                     particles; call `remove_ghosts` of the domain that added them on every column, \
                     or `truncate({owned})`"
                )))
            }
            _ => Ok(()),
        }
    }
}
