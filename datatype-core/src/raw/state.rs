//! Whether MPI is running, and which threads may call it.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering};

use mpi::{Threading, ffi};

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

#[inline]
fn is_main_thread() -> bool {
    thread_local! {
        static IS_MAIN: Cell<Option<bool>> = const { Cell::new(None) };
    }
    IS_MAIN.get().unwrap_or_else(|| {
        let mut flag = 0;
        // SAFETY: MPI is running, and any thread may ask this at any threading level.
        unsafe { ffi::MPI_Is_thread_main(&mut flag) };
        IS_MAIN.set(Some(flag != 0));
        flag != 0
    })
}

thread_local! {
    /// Whether this thread is inside a reduction, from where MPI calls users' closures.
    pub(super) static IS_REDUCING: Cell<bool> = const { Cell::new(false) };
}
