//! A hidden twin of a user's communicator, for traffic that no receive of the user's may match.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::ffi::{self, MPI_Comm};

use super::outcome::{call, output};
use crate::error::Result;

/// Kept as an attribute of the user's communicator, so that MPI frees the two together.
struct Twin {
    comm: MPI_Comm,
    rounds: u64,
}

struct Twins {
    key: Option<c_int>,
    /// The communicators that have a twin.
    parents: Vec<MPI_Comm>,
}

// SAFETY: a handle is a name that is valid on every thread of the process.
unsafe impl Send for Twins {}

fn twins() -> MutexGuard<'static, Twins> {
    static TWINS: Mutex<Twins> = Mutex::new(Twins { key: None, parents: Vec::new() });
    TWINS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A key for attributes that `MPI_Comm_dup` does not copy.
///
/// # Safety
/// This thread may call MPI.
pub(super) unsafe fn create_key(
    on_delete: unsafe extern "C" fn(MPI_Comm, c_int, *mut c_void, *mut c_void) -> c_int,
) -> Result<c_int> {
    // Open MPI does not accept a null pointer for this callback.
    unsafe extern "C" fn never_copy(
        _: MPI_Comm,
        _: c_int,
        _: *mut c_void,
        _: *mut c_void,
        _: *mut c_void,
        copied: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI passes a flag to set.
        unsafe { copied.write(0) };
        0
    }
    // SAFETY: the caller's promise; the call writes the key.
    unsafe {
        output(|key| {
            call!(MPI_Comm_create_keyval(Some(never_copy), Some(on_delete), key, ptr::null_mut()))
        })
    }
}

/// The twin of `parent`, and how many rounds it has seen before this one. Collective the first time.
///
/// # Safety
/// This thread may call MPI, `parent` is live, and no other collective runs on it.
pub(super) unsafe fn next_round(parent: MPI_Comm) -> Result<(MPI_Comm, u64)> {
    // SAFETY: the caller's promise. Under our key there is only ever a boxed `Twin`, which only
    // a collective on `parent` touches.
    unsafe {
        let known = twins().key;
        let key = known.expect("the key is created with the first session");
        let (mut twin, mut found) = (ptr::null_mut::<Twin>(), 0);
        call!(MPI_Comm_get_attr(parent, key, (&raw mut twin).cast(), &mut found))?;
        if found == 0 {
            let comm = output(|comm| call!(MPI_Comm_dup(parent, comm)))?;
            twin = Box::into_raw(Box::new(Twin { comm, rounds: 0 }));
            call!(MPI_Comm_set_attr(parent, key, twin.cast()))?;
            twins().parents.push(parent);
        }
        (*twin).rounds += 1;
        Ok(((*twin).comm, (*twin).rounds - 1))
    }
}

unsafe extern "C" fn free_twin(
    parent: MPI_Comm,
    _: c_int,
    twin: *mut c_void,
    _: *mut c_void,
) -> c_int {
    twins().parents.retain(|&other| other != parent);
    // SAFETY: MPI hands back the attribute that `next_round` boxed, once, on a thread inside MPI.
    unsafe { ffi::MPI_Comm_free(&mut Box::from_raw(twin.cast::<Twin>()).comm) }
}

/// # Safety
/// This thread may call MPI.
pub(super) unsafe fn start() -> Result<()> {
    // SAFETY: the caller's promise.
    twins().key = Some(unsafe { create_key(free_twin) }?);
    Ok(())
}

/// Frees the twins of the communicators that are still alive.
///
/// # Safety
/// This is the start of `MPI_Finalize`.
pub(super) unsafe fn free_all() {
    let Twins { key, parents } =
        std::mem::replace(&mut *twins(), Twins { key: None, parents: Vec::new() });
    let Some(mut key) = key else { return };
    // SAFETY: MPI still works here. A parent leaves the list when it is freed.
    unsafe {
        for parent in parents {
            ffi::MPI_Comm_delete_attr(parent, key);
        }
        ffi::MPI_Comm_free_keyval(&mut key);
    }
}
