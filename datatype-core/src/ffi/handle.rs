//! MPI objects that are freed once: when dropped, or at finalize, whichever is first.

use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Op};

use super::outcome::output;
use super::state::{State, hold_off_finalize};
use crate::error::Result;

#[derive(Clone, Copy)]
pub(super) enum Handle {
    Datatype(MPI_Datatype),
    Operation(MPI_Op),
    Communicator(MPI_Comm),
}

// SAFETY: a handle is a name that is valid on every thread of the process.
unsafe impl Send for Handle {}

/// # Safety
/// This thread may call MPI now, and nothing will use the handles again.
unsafe fn free(handles: impl IntoIterator<Item = Handle>) {
    for handle in handles {
        // SAFETY: the caller's promise. MPI keeps what a pending call still needs.
        unsafe {
            match handle {
                Handle::Datatype(mut raw) => ffi::MPI_Type_free(&mut raw),
                Handle::Operation(mut raw) => ffi::MPI_Op_free(&mut raw),
                Handle::Communicator(mut raw) => ffi::MPI_Comm_free(&mut raw),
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

/// Never held during an MPI call, since freeing a communicator runs users' callbacks.
fn table() -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> =
        Mutex::new(Table { slots: Vec::new(), vacant: Vec::new(), deferred: Vec::new() });
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A handle, and the duty to free it.
pub(super) struct Owned<H> {
    pub(super) raw: H,
    /// `None` for one that lives as long as MPI.
    slot: Option<usize>,
}

// SAFETY: a handle is a name that is valid on every thread; using it takes a `Permit`.
unsafe impl<H> Send for Owned<H> {}
// SAFETY: as above.
unsafe impl<H> Sync for Owned<H> {}

impl<H: Copy> Owned<H> {
    /// Also frees what was deferred, which keeps that list short.
    ///
    /// # Safety
    /// This thread may call MPI. When `create` succeeds, it has written a new handle.
    pub(super) unsafe fn create(
        kind: fn(H) -> Handle,
        create: impl FnOnce(*mut H) -> Result<()>,
    ) -> Result<Self> {
        let _running = hold_off_finalize()?;
        let deferred = mem::take(&mut table().deferred);
        // SAFETY: the caller's promise; the owners of the deferred handles are gone.
        let raw = unsafe {
            free(deferred);
            output(create)?
        };
        let mut table = table();
        let slot = table.vacant.pop().unwrap_or(table.slots.len());
        if slot == table.slots.len() {
            table.slots.push(None);
        }
        table.slots[slot] = Some(kind(raw));
        Ok(Self { raw, slot: Some(slot) })
    }

    pub(super) fn permanent(raw: H) -> Self {
        Self { raw, slot: None }
    }
}

impl<H> Drop for Owned<H> {
    fn drop(&mut self) {
        let Some(slot) = self.slot else { return };
        // Nobody thinks of a drop as an MPI call, so under `Serialized` another thread may be
        // inside MPI right now.
        let state = State::current();
        let may_call = state != State::Serialized && state.admits_this_thread();
        let Ok(_running) = hold_off_finalize() else { return };
        let mut table = table();
        let handle = table.slots[slot].take();
        table.vacant.push(slot);
        if may_call {
            drop(table);
            // SAFETY: the thread is admitted, and the only owner is going.
            unsafe { free(handle) };
        } else {
            table.deferred.extend(handle);
        }
    }
}

/// Frees every handle and ends this crate's use of MPI.
///
/// # Safety
/// This is the start of `MPI_Finalize`.
pub(super) unsafe fn free_all() {
    State::finalize();
    let empty = Table { slots: Vec::new(), vacant: Vec::new(), deferred: Vec::new() };
    let Table { slots, deferred, .. } = mem::replace(&mut *table(), empty);
    // SAFETY: MPI still works here, and no handle can be used any more.
    unsafe { free(slots.into_iter().flatten().chain(deferred)) };
}
