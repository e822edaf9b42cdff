//! What the first call of this crate sets up, and what is done at finalize.

use std::any::type_name;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::environment::{mpi_has_ended, mpi_has_started};
use super::handle::free_all_at_finalize;
use super::library::Library;
use super::permit::{Permit, State};
use crate::base::error::{Error, Result};
use crate::base::tuning;
use crate::types::layout::short_name;

/// What the layers above may have to end before finalize frees anything, in this order.
#[derive(Clone, Copy)]
pub(crate) enum Closing {
    Reductions,
    Collectives,
    Plans,
    World,
}

static CLOSERS: [OnceLock<fn(Permit)>; 4] = [const { OnceLock::new() }; 4];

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
            #[cfg(feature = "comm")]
            prepare_to_communicate(permit, library)?;
            free_all_at_finalize(permit, before_finalize)?;
            state.publish();
        }
        Ok(permit)
    }

    /// Has finalize call `close`, which is always the same for one `part`.
    #[inline]
    pub(crate) fn close_at_finalize(self, part: Closing, close: fn(Permit)) {
        CLOSERS[part as usize].get_or_init(|| close);
    }
}

#[cfg(feature = "comm")]
fn prepare_to_communicate(permit: Permit, library: Library) -> Result<()> {
    use mpi::topology::{Communicator, SimpleCommunicator};

    use crate::base::watch;

    watch::Settings::current()?;
    watch::note_rank(SimpleCommunicator::world().rank());
    if !library.is_mpich() && !super::self_test::matched_receives_work(permit)? {
        super::quirks::note_libfabric();
    }
    Ok(())
}

fn before_finalize(permit: Permit) {
    CLOSERS.iter().filter_map(OnceLock::get).for_each(|close| close(permit));
}
