//! Under `Threading::Serialized`, one thread at a time is inside MPI on this crate's behalf.
//!
//! `call!` takes the [`MpiLock`] for each call. It is not kept while a thread waits for another
//! rank to get somewhere, since that rank may be waiting for another thread of this one: such calls
//! become their non-blocking forms, and poll.
//!
//! A thread that needs it together with another lock takes this one first.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Message, MPI_Request, MPI_Status};

static IS_SERIALIZED: AtomicBool = AtomicBool::new(false);

static INSIDE_MPI: Mutex<()> = Mutex::new(());

/// Held by the thread that is next. A mutex is not fair, so a thread that polls would otherwise
/// take [`INSIDE_MPI`] again before a sleeping one has woken.
static NEXT_IN_LINE: Mutex<()> = Mutex::new(());

thread_local!(static HAS_LOCK: Cell<bool> = const { Cell::new(false) });

/// The right to call MPI. It holds nothing at the other threading levels, nor if this thread has
/// the lock already, as it does in a callback.
#[must_use]
pub(crate) struct MpiLock(Option<Held>);

struct Held {
    _guard: MutexGuard<'static, ()>,
}

impl MpiLock {
    #[inline(always)]
    pub(crate) fn take() -> Self {
        Self(if is_serialized() { Held::take() } else { None })
    }

    /// Runs `calls`, which reach MPI by way of the `mpi` crate or of a user's code.
    #[inline(always)]
    pub(crate) fn around<R>(calls: impl FnOnce() -> R) -> R {
        let Self(_held) = Self::take();
        calls()
    }
}

impl Held {
    #[cold]
    fn take() -> Option<Self> {
        if HAS_LOCK.replace(true) {
            return None;
        }
        let _next = NEXT_IN_LINE.lock().unwrap_or_else(PoisonError::into_inner);
        Some(Self { _guard: INSIDE_MPI.lock().unwrap_or_else(PoisonError::into_inner) })
    }
}

impl Drop for Held {
    #[cold]
    fn drop(&mut self) {
        HAS_LOCK.set(false);
    }
}

#[inline(always)]
pub(crate) fn is_serialized() -> bool {
    // A thread that calls MPI has a permit, which orders this after the store.
    IS_SERIALIZED.load(Ordering::Relaxed)
}

/// From now on, calls take turns.
pub(super) fn serialize() {
    IS_SERIALIZED.store(true, Ordering::Relaxed);
}

/// Repeats `test` until it fails or sets its flag, and gives its last return code.
#[cold]
fn poll(mut test: impl FnMut(&mut c_int) -> c_int) -> c_int {
    loop {
        let mut is_done = 0;
        let code = MpiLock::around(|| test(&mut is_done));
        if code != 0 || is_done != 0 {
            return code;
        }
    }
}

/// # Safety
/// As `MPI_Wait`.
#[inline(always)]
pub(super) unsafe fn wait(request: *mut MPI_Request, status: *mut MPI_Status) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        match is_serialized() {
            true => poll(|is_done| ffi::MPI_Test(request, is_done, status)),
            false => ffi::MPI_Wait(request, status),
        }
    }
}

/// # Safety
/// As `MPI_Mprobe`.
#[inline(always)]
pub(super) unsafe fn matched_probe(
    rank: c_int,
    tag: c_int,
    comm: MPI_Comm,
    message: *mut MPI_Message,
    status: *mut MPI_Status,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        match is_serialized() {
            true => poll(|found| ffi::MPI_Improbe(rank, tag, comm, found, message, status)),
            false => ffi::MPI_Mprobe(rank, tag, comm, message, status),
        }
    }
}

/// # Safety
/// As `MPI_Send`.
#[inline(always)]
pub(super) unsafe fn send(
    start: *const c_void,
    count: c_int,
    datatype: MPI_Datatype,
    rank: c_int,
    tag: c_int,
    comm: MPI_Comm,
) -> c_int {
    // SAFETY: the caller's promise, and the request ends before this returns.
    unsafe {
        if !is_serialized() {
            return ffi::MPI_Send(start, count, datatype, rank, tag, comm);
        }
        let mut request = ffi::RSMPI_REQUEST_NULL;
        let begin = || ffi::MPI_Isend(start, count, datatype, rank, tag, comm, &mut request);
        match MpiLock::around(begin) {
            0 => wait(&mut request, ffi::RSMPI_STATUS_IGNORE),
            failure => failure,
        }
    }
}
