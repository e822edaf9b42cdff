//! Notices that a drop has left unsent, since it could not call MPI.
//!
//! Another rank may be waiting for one, so every call that could wait for that rank sends them first.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::runtime::ffi::Permit;

static ARE_PENDING: AtomicBool = AtomicBool::new(false);
static SEND: OnceLock<fn(Permit)> = OnceLock::new();

/// Has this rank's next call that communicates run `send`, which is always the same function.
pub(crate) fn postpone_notices(send: fn(Permit)) {
    SEND.get_or_init(|| send);
    ARE_PENDING.store(true, Ordering::Release);
}

/// For the start of a call, before it takes any lock but the `MpiLock`.
#[inline(always)]
pub(crate) fn send_pending_notices(permit: Permit) {
    if ARE_PENDING.load(Ordering::Relaxed) {
        send_now(permit);
    }
}

#[cold]
fn send_now(permit: Permit) {
    if ARE_PENDING.swap(false, Ordering::Acquire)
        && let Some(send) = SEND.get()
    {
        send(permit);
    }
}
