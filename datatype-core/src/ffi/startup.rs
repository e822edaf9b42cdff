//! What the first call of this crate sets up, and what is done at finalize.

use std::any::type_name;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::environment::{abort, mpi_has_ended, mpi_has_started};
use super::handle::free_all_at_finalize;
use super::library::Library;
use super::operation::is_reducing;
use super::permit::{Permit, State};
use super::quirks::note_libfabric;
use super::self_test::matched_receives_work;
use crate::error::{Error, Result};
use crate::layout::short_name;
use crate::tuning;

static CLOSE_PLANS: OnceLock<fn(Permit)> = OnceLock::new();

impl Permit {
    /// `T` is the type to name in the error.
    #[inline]
    pub(crate) fn new<T: ?Sized>() -> Result<Self> {
        State::current().permit().map_or_else(|| Self::first(type_name::<T>()), Ok)
    }

    #[cold]
    fn first(subject: &str) -> Result<Self> {
        static STARTING: Mutex<()> = Mutex::new(());
        let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        let type_name = short_name(subject);
        if !mpi_has_started() {
            return Err(Error::NotInitialized { type_name });
        }
        let is_first = State::current() == State::Unused && !mpi_has_ended();
        let state = if is_first { State::running() } else { State::current() };
        let Some(permit) = state.permit() else {
            return Err(if State::current() == State::Finalized || mpi_has_ended() {
                Error::Finalized { type_name }
            } else {
                Error::WrongThread { type_name }
            });
        };
        if is_first {
            let library = Library::current();
            tuning::load(library.is_mpich(), library.release)?;
            if !library.is_mpich() && !matched_receives_work(permit)? {
                note_libfabric();
            }
            free_all_at_finalize(permit, before_finalize)?;
            state.publish();
        }
        Ok(permit)
    }

    /// Has finalize call `close` before it frees anything.
    pub(crate) fn close_plans_with(self, close: fn(Permit)) {
        CLOSE_PLANS.get_or_init(|| close);
    }
}

fn before_finalize(permit: Permit) {
    if is_reducing() {
        abort("a reduction's closure finalized MPI; drop the `Universe` after the reduction");
    }
    CLOSE_PLANS.get().inspect(|close| close(permit));
}
