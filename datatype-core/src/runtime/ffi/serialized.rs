//! Under `Threading::Serialized`, one thread at a time is inside MPI on this crate's behalf.
//!
//! `call!` takes the [`MpiLock`] for each call. It is not kept while a thread waits for another
//! rank to get somewhere, since that rank may be waiting for another thread of this one: such calls
//! become their non-blocking forms, and poll.
//!
//! A reduction's closure runs inside an MPI call, and may wait for another thread too. Meanwhile
//! others may make datatypes, which runs no operation and moves no message, but not communicate.
//!
//! A thread that needs it together with another lock takes this one first.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Message, MPI_Request, MPI_Status};

static IS_SERIALIZED: AtomicBool = AtomicBool::new(false);

/// Held for the whole of each MPI call, except those that only make or examine a handle.
static COMMUNICATING: FairLock = FairLock::new();

/// Held while MPI's own code runs. It is taken second.
static INSIDE_MPI: FairLock = FairLock::new();

type Guard = MutexGuard<'static, ()>;

thread_local! {
    static IS_COMMUNICATING: Cell<bool> = const { Cell::new(false) };
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    /// Kept here for a callback to give up. Without a destructor, it serves a thread to its very end.
    static INSIDE_GUARD: Cell<Option<ManuallyDrop<Guard>>> = const { Cell::new(None) };
}

/// A mutex that a thread which polls cannot take again before a sleeping one has woken.
struct FairLock {
    lock: Mutex<()>,
    next_in_line: Mutex<()>,
    queued: AtomicUsize,
}

impl FairLock {
    const fn new() -> Self {
        Self { lock: Mutex::new(()), next_in_line: Mutex::new(()), queued: AtomicUsize::new(0) }
    }

    fn take(&'static self) -> Guard {
        if self.queued.load(Ordering::Relaxed) == 0
            && let Ok(guard) = self.lock.try_lock()
        {
            return guard;
        }
        self.queued.fetch_add(1, Ordering::Relaxed);
        let _next = self.next_in_line.lock().unwrap_or_else(PoisonError::into_inner);
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        self.queued.fetch_sub(1, Ordering::Relaxed);
        guard
    }
}

/// The right to call MPI. It holds nothing at the other threading levels, nor if this thread is
/// inside MPI already.
#[must_use]
pub(crate) struct MpiLock(Option<Entry>);

impl MpiLock {
    #[inline(always)]
    pub(crate) fn take() -> Self {
        Self(if is_serialized() { Entry::new(Purpose::Communication) } else { None })
    }

    /// For calls that only make or examine handles.
    #[inline(always)]
    pub(crate) fn for_handles() -> Self {
        Self(if is_serialized() { Entry::new(Purpose::Handles) } else { None })
    }

    /// Runs `calls`, which reach MPI by way of the `mpi` crate or of a user's code.
    #[inline(always)]
    pub(crate) fn around<R>(calls: impl FnOnce() -> R) -> R {
        let Self(_entry) = Self::take();
        calls()
    }
}

#[derive(PartialEq, Eq)]
enum Purpose {
    Communication,
    Handles,
}

/// A thread's stay inside MPI.
struct Entry {
    communicating: Option<Guard>,
}

impl Entry {
    #[cold]
    fn new(purpose: Purpose) -> Option<Self> {
        if IS_INSIDE.get() {
            return None;
        }
        let begins = purpose == Purpose::Communication && !IS_COMMUNICATING.replace(true);
        let communicating = begins.then(|| COMMUNICATING.take());
        enter();
        Some(Self { communicating })
    }
}

impl Drop for Entry {
    #[cold]
    fn drop(&mut self) {
        leave();
        if self.communicating.is_some() {
            IS_COMMUNICATING.set(false);
        }
    }
}

fn enter() {
    INSIDE_GUARD.set(Some(ManuallyDrop::new(INSIDE_MPI.take())));
    IS_INSIDE.set(true);
}

fn leave() {
    IS_INSIDE.set(false);
    drop(INSIDE_GUARD.take().map(ManuallyDrop::into_inner));
}

/// Runs a user's code for which MPI has called back, and which does not unwind.
#[inline]
pub(crate) fn in_callback(code: impl FnOnce()) {
    if !IS_INSIDE.get() {
        return code();
    }
    leave();
    code();
    enter();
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
pub(crate) unsafe fn wait(request: *mut MPI_Request, status: *mut MPI_Status) -> c_int {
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
pub(crate) unsafe fn matched_probe(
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
pub(crate) unsafe fn send(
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
