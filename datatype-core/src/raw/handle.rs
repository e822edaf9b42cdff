//! MPI objects that are freed once: when dropped, or at finalize, whichever is first.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::ffi::{self, MPI_Datatype, MPI_Op};

use super::state::State;

#[derive(Clone, Copy)]
pub(super) enum Handle {
    Datatype(MPI_Datatype),
    Operation(MPI_Op),
}

// SAFETY: a handle is a name that is valid on every thread of the process.
unsafe impl Send for Handle {}

impl Handle {
    /// # Safety
    /// This thread may call MPI now, and nothing will use the handle again.
    unsafe fn free(self) {
        // SAFETY: the caller's promise. MPI keeps what a pending call still needs.
        unsafe {
            match self {
                Self::Datatype(mut handle) => ffi::MPI_Type_free(&mut handle),
                Self::Operation(mut handle) => ffi::MPI_Op_free(&mut handle),
            };
        }
    }
}

struct Table {
    slots: Vec<Option<Handle>>,
    vacant: Vec<usize>,
    /// Dropped where MPI could not be called.
    deferred: Vec<Handle>,
}

/// Held while a handle is freed, so that finalize cannot overtake a drop on another thread.
fn table() -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> =
        Mutex::new(Table { slots: Vec::new(), vacant: Vec::new(), deferred: Vec::new() });
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The duty to free one handle.
pub(super) struct Owner {
    slot: usize,
}

impl Owner {
    /// Also frees what was deferred, which keeps that list short.
    ///
    /// # Safety
    /// This thread may call MPI now, and has just created `handle`.
    pub(super) unsafe fn new(handle: Handle) -> Self {
        let mut table = table();
        // SAFETY: the caller's promise; the owners of these handles are gone.
        table.deferred.drain(..).for_each(|handle| unsafe { handle.free() });
        let slot = table.vacant.pop().unwrap_or(table.slots.len());
        if slot == table.slots.len() {
            table.slots.push(None);
        }
        table.slots[slot] = Some(handle);
        Self { slot }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut table = table();
        let Some(handle) = table.slots.get_mut(self.slot).and_then(Option::take) else { return };
        table.vacant.push(self.slot);
        // Nobody thinks of a drop as an MPI call, so under `Serialized` another thread may be
        // inside MPI right now.
        let state = State::current();
        if state != State::Serialized && state.admits_this_thread() {
            // SAFETY: the thread is admitted, and the only owner is going.
            unsafe { handle.free() };
        } else {
            table.deferred.push(handle);
        }
    }
}

/// Frees every handle and ends this crate's use of MPI.
///
/// # Safety
/// This is the start of `MPI_Finalize`.
pub(super) unsafe fn free_all() {
    let mut table = table();
    State::Finalized.publish();
    let Table { slots, deferred, .. } = &mut *table;
    for handle in std::mem::take(slots).into_iter().flatten().chain(std::mem::take(deferred)) {
        // SAFETY: MPI still works here, and no session can be entered any more.
        unsafe { handle.free() };
    }
}
