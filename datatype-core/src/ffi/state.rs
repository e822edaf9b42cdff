//! Whether MPI is running, and which threads may call it.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use mpi::environment::Universe;
use mpi::{Threading, ffi};

use crate::error::{Error, Result};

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
}

/// Waits for other threads' calls on handles before `MPI_Finalize` starts. Its callback is too late
/// on MPICH 4, which by then has stopped releasing its own lock.
pub(crate) fn finalize_alone(universe: Universe) {
    let _calls = CALLS.write().unwrap_or_else(PoisonError::into_inner);
    IS_ALONE.set(true);
    drop(universe);
}

/// Keeps finalize from overtaking a call on a handle. Such calls need no communicator, so nothing
/// else ties the threads that make them to MPI's life.
pub(super) fn hold_off_finalize() -> Result<Option<RwLockReadGuard<'static, ()>>> {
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

    /// Whether this thread may make a call that the user asked for. Under `Serialized` it is the
    /// user who keeps such calls apart.
    #[inline]
    pub(super) fn admits_this_thread(self) -> bool {
        match self {
            Self::MainThreadOnly => is_main_thread(),
            Self::Serialized | Self::Multiple => true,
            Self::Unused | Self::Finalized => false,
        }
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

#[inline]
fn is_main_thread() -> bool {
    thread_local! {
        static IS_MAIN: Cell<Option<bool>> = const { Cell::new(None) };
    }
    IS_MAIN.get().unwrap_or_else(|| {
        let Ok(_running) = hold_off_finalize() else { return false };
        let mut flag = 0;
        // SAFETY: MPI is running, and any thread may ask this at any threading level.
        unsafe { ffi::MPI_Is_thread_main(&mut flag) };
        IS_MAIN.set(Some(flag != 0));
        flag != 0
    })
}
