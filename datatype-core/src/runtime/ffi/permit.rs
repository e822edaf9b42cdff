//! Whether MPI is running, and which threads may call it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use mpi::Threading;
use mpi::environment::Universe;

use super::environment::mpi_calls_this_thread_main;
use super::serialized::{MpiLock, serialize};
use crate::base::error::{Error, Result};

/// Shows that MPI is running and that this thread may call it. It is good for one call of this
/// crate's API, and is not kept beyond it.
#[derive(Clone, Copy)]
pub(crate) struct Permit(pub(super) PhantomData<*const ()>);

impl Permit {
    /// For a drop. Nobody thinks of that as an MPI call, so under `Serialized` another thread may be
    /// inside MPI right now, by a call of the user's own that takes no lock of ours.
    pub(crate) fn for_drop() -> Option<Self> {
        Some(State::current()).filter(|&state| state != State::Serialized)?.permit()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// This crate has not been used since MPI was initialised, if it was.
    Unused,
    MainThreadOnly,
    Serialized,
    Multiple,
    Finalized,
}

static STATE: AtomicU8 = AtomicU8::new(State::Unused as u8);
static CALLS: RwLock<()> = RwLock::new(());

thread_local! {
    /// Whether this thread keeps all others out of [`CALLS`].
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
    static IS_MAIN: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Waits for other threads' calls on handles before `MPI_Finalize` starts. Its callback is too late
/// on MPICH 4, which by then has stopped releasing its own lock.
pub(crate) fn finalize_alone(universe: Universe) {
    let _lock = MpiLock::take();
    let _calls = CALLS.write().unwrap_or_else(PoisonError::into_inner);
    IS_ALONE.set(true);
    drop(universe);
}

/// While it lives, this thread may call MPI on handles.
pub(super) struct Running {
    _calls: Option<RwLockReadGuard<'static, ()>>,
    _lock: MpiLock,
}

/// Keeps finalize from overtaking a call on a handle. Such calls need no communicator, so nothing
/// else ties the threads that make them to MPI's life.
pub(super) fn hold_off_finalize() -> Result<Running> {
    let lock = MpiLock::for_handles();
    Ok(Running { _calls: hold_off_finalize_in_drop()?, _lock: lock })
}

/// As [`hold_off_finalize`], without waiting for another thread to leave MPI.
pub(super) fn hold_off_finalize_in_drop() -> Result<Option<RwLockReadGuard<'static, ()>>> {
    let running = (!IS_ALONE.get()).then(|| CALLS.read().unwrap_or_else(PoisonError::into_inner));
    if is_finalized() {
        Err(Error::Finalized { type_name: "Datatype".into() })
    } else {
        Ok(running)
    }
}

impl State {
    #[inline]
    pub(super) fn current() -> Self {
        match STATE.load(Ordering::Acquire) {
            0 => Self::Unused,
            1 => Self::MainThreadOnly,
            2 => Self::Serialized,
            3 => Self::Multiple,
            _ => Self::Finalized,
        }
    }

    pub(super) fn publish(self) {
        if self == Self::Serialized {
            serialize();
        }
        STATE.store(self as u8, Ordering::Release);
    }

    /// Waits for the calls that [`hold_off_finalize`], and refuses later ones.
    pub(super) fn finalize() {
        let _calls =
            (!IS_ALONE.get()).then(|| CALLS.write().unwrap_or_else(PoisonError::into_inner));
        Self::Finalized.publish();
    }

    /// The state for MPI's threading level. MPI must be running.
    pub(super) fn running() -> Self {
        match mpi::environment::threading_support() {
            Threading::Single | Threading::Funneled => Self::MainThreadOnly,
            Threading::Serialized => Self::Serialized,
            Threading::Multiple => Self::Multiple,
        }
    }

    /// For a call that the user asked for. Under `Serialized`, the [`MpiLock`] keeps it apart from
    /// our other calls, and the user from their own.
    #[inline(always)]
    pub(super) fn permit(self) -> Option<Permit> {
        let admits_this_thread = match self {
            Self::MainThreadOnly => is_main_thread(),
            Self::Serialized | Self::Multiple => true,
            Self::Unused | Self::Finalized => false,
        };
        admits_this_thread.then_some(Permit(PhantomData))
    }
}

/// Whether `MPI_Finalize` has begun since this crate first used MPI.
#[inline]
pub(crate) fn is_finalized() -> bool {
    State::current() == State::Finalized
}

/// Whether several threads may be inside MPI at once.
#[inline]
pub(crate) fn threads_may_overlap() -> bool {
    State::current() == State::Multiple
}

#[inline(always)]
fn is_main_thread() -> bool {
    IS_MAIN.get().unwrap_or_else(ask_if_main_thread)
}

#[cold]
fn ask_if_main_thread() -> bool {
    let Ok(_running) = hold_off_finalize() else { return false };
    let is_main = mpi_calls_this_thread_main();
    IS_MAIN.set(Some(is_main));
    is_main
}
