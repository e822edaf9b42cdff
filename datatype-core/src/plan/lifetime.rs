//! The end of a plan's or a pattern's life. A drop only tells the neighbours. What MPI still has of it
//! is released by a later build, or at finalize, once they have dropped theirs too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::{mem, thread};

use crate::engine::collective::free_shared_memory;
use crate::engine::ffi::postpone_notices;
use crate::runtime::ffi::{Closing, MpiLock, Permit, abort};

/// What has messages under way with other ranks.
pub(crate) trait Close: Send + 'static {
    /// The part of [`close`](Self::close) that takes no MPI call.
    fn close_without_mpi(&mut self);

    /// Gives it up, and tells whether MPI and the neighbours have done with it. It never waits.
    fn close(&mut self, permit: Permit) -> bool;

    /// Lets go of the communicator, once it has closed.
    fn release(&mut self);
}

type Shared = Arc<Mutex<dyn Close>>;

struct Table {
    live: BTreeMap<u64, Shared>,
    /// Dropped, but MPI or a neighbour has not yet done with them.
    closing: Vec<Shared>,
    next_key: u64,
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> =
        Mutex::new(Table { live: BTreeMap::new(), closing: Vec::new(), next_key: 0 });
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
fn lock<T: ?Sized>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A `T` that closes when this is dropped, and that finalize can reach even if this is forgotten.
pub(crate) struct Open<T: Close> {
    key: u64,
    shared: Arc<Mutex<T>>,
}

impl<T: Close> Open<T> {
    pub(crate) fn new(permit: Permit, value: T) -> Self {
        permit.close_at_finalize(Closing::Plans, at_finalize);
        let shared = Arc::new(Mutex::new(value));
        let mut table = table();
        let key = table.next_key;
        table.next_key += 1;
        table.live.insert(key, Arc::<Mutex<T>>::clone(&shared));
        Self { key, shared }
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.shared)
    }
}

impl<T: Close> Drop for Open<T> {
    fn drop(&mut self) {
        // Held throughout, so that finalize cannot overtake a drop on another thread.
        let mut table = table();
        let Some(shared) = table.live.remove(&self.key) else { return };
        if let Some(permit) = Permit::for_drop() {
            lock(&shared).close(permit);
        } else {
            lock(&shared).close_without_mpi();
            postpone_notices(|permit| _ = release_closed(permit));
        }
        table.closing.push(shared);
    }
}

/// Releases what has been dropped and MPI has done with, and tells whether that was all of it.
pub(crate) fn release_closed(permit: Permit) -> bool {
    let _lock = MpiLock::take();
    let mut table = table();
    let closed = Vec::from_iter(table.closing.extract_if(.., |shared| lock(shared).close(permit)));
    let is_all = table.closing.is_empty();
    // Freeing a communicator runs users' callbacks, which may drop plans.
    drop(table);
    closed.iter().for_each(|shared| lock(shared).release());
    is_all
}

/// Every rank comes here, and closes all that it has before it waits, so the wait ends.
fn at_finalize(permit: Permit) {
    {
        let Table { live, closing, .. } = &mut *table();
        if live.values().any(|shared| matches!(shared.try_lock(), Err(TryLockError::WouldBlock))) {
            abort("MPI was finalized during a step of a plan; drop the `Universe` after the step");
        }
        closing.extend(mem::take(live).into_values());
    }
    while !release_closed(permit) {
        thread::yield_now();
    }
    free_shared_memory(permit);
}
