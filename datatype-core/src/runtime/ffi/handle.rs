//! MPI objects that are freed once: when dropped, or at finalize, whichever is first.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{mem, ptr};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Op};

use super::environment::{call, output};
use super::permit::{Permit, State, hold_off_finalize, hold_off_finalize_in_drop};
use super::serialized::MpiLock;
use crate::base::error::Result;

/// Tells live communicators apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CommId(usize);

impl CommId {
    pub(crate) fn of(comm: MPI_Comm) -> Self {
        const { assert!(size_of::<MPI_Comm>() <= size_of::<usize>()) };
        let mut bits = 0usize;
        // SAFETY: it fits, and has no padding: it is an integer or a pointer, which only some
        // releases of `mpi-sys` wrap in a struct.
        unsafe { (&raw mut bits).cast::<MPI_Comm>().write_unaligned(comm) };
        Self(bits)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Handle {
    Datatype(MPI_Datatype),
    Operation(MPI_Op),
    Communicator(MPI_Comm),
}

// SAFETY: a handle is a name that is valid on every thread of the process.
unsafe impl Send for Handle {}

/// # Safety
/// Nothing will use the handles again.
unsafe fn free(_: Permit, handles: impl IntoIterator<Item = Handle>) {
    let _lock = MpiLock::take();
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

#[derive(Default)]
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
pub(crate) struct Owned<H> {
    raw: H,
    /// `None` for one that lives as long as MPI.
    slot: Option<usize>,
}

// SAFETY: a handle is a name that is valid on every thread; using it takes a `Permit`.
unsafe impl<H> Send for Owned<H> {}
// SAFETY: as above.
unsafe impl<H> Sync for Owned<H> {}

impl<H: Copy> Owned<H> {
    #[inline(always)]
    pub(crate) fn raw(&self) -> H {
        self.raw
    }

    /// Also frees what was deferred, which keeps that list short.
    ///
    /// # Safety
    /// When `create` succeeds, it has written a new handle.
    pub(crate) unsafe fn create(
        permit: Permit,
        kind: fn(H) -> Handle,
        create: impl FnOnce(*mut H) -> Result<()>,
    ) -> Result<Self> {
        let _running = hold_off_finalize()?;
        let deferred = mem::take(&mut table().deferred);
        // SAFETY: the caller's promise; the owners of the deferred handles are gone.
        let raw = unsafe {
            free(permit, deferred);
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
        let permit = Permit::for_drop();
        let Ok(_running) = hold_off_finalize_in_drop() else { return };
        let mut table = table();
        let handle = table.slots[slot].take();
        table.vacant.push(slot);
        if let Some(permit) = permit {
            drop(table);
            // SAFETY: the only owner is going.
            unsafe { free(permit, handle) };
        } else {
            table.deferred.extend(handle);
        }
    }
}

/// Has `MPI_Finalize` call `before`, free every handle and end this crate's use of MPI.
pub(super) fn free_all_at_finalize(permit: Permit, before: fn(Permit)) -> Result<()> {
    static BEFORE: OnceLock<fn(Permit)> = OnceLock::new();
    BEFORE.get_or_init(|| before);
    let at_finalize = |_| {
        let _lock = MpiLock::take();
        let permit = Permit(PhantomData);
        BEFORE.get().inspect(|before| before(permit));
        State::finalize();
        let Table { slots, deferred, .. } = mem::take(&mut *table());
        // SAFETY: MPI still works here, and no handle can be used any more.
        unsafe { free(permit, slots.into_iter().flatten().chain(deferred)) };
    };
    // SAFETY: the communicator is predefined. The standard frees it first thing in `MPI_Finalize`.
    unsafe { on_free(permit, ffi::RSMPI_COMM_SELF, at_finalize) }
}

/// Has MPI call `then` when `comm` is freed, but not when a duplicate of it is.
///
/// # Safety
/// `comm` is live.
pub(crate) unsafe fn on_free(_: Permit, comm: MPI_Comm, then: fn(CommId)) -> Result<()> {
    type Value = *mut c_void;
    // Open MPI does not accept a null pointer for this callback.
    extern "C" fn copy(
        _: MPI_Comm,
        _: c_int,
        _: Value,
        _: Value,
        _: Value,
        to: *mut c_int,
    ) -> c_int {
        // SAFETY: only MPI calls this, with a flag that says whether to copy.
        unsafe { to.write(0) };
        0
    }
    extern "C" fn delete(comm: MPI_Comm, _: c_int, then: Value, _: Value) -> c_int {
        // SAFETY: only MPI calls this, with the value that is set below.
        unsafe { mem::transmute::<Value, fn(CommId)>(then)(CommId::of(comm)) };
        0
    }
    // SAFETY: the first call writes the key. MPI keeps a freed one for as long as an attribute has
    // it, and nobody else can delete that attribute.
    unsafe {
        let mut key = output(|new| {
            call!(MPI_Comm_create_keyval(Some(copy), Some(delete), new, ptr::null_mut()))
        })?;
        call!(MPI_Comm_set_attr(comm, key, then as Value))
            .and(call!(MPI_Comm_free_keyval(&mut key)))
    }
}
