//! One collective at a time on each communicator, so that the steps of two never pair up.

use std::ops::Deref;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use mpi::Rank;
use mpi::topology::Communicator;

use crate::error::{ArgumentKind, Result};
use crate::ffi::{Comm, CommId};

struct Turns {
    taken: Vec<(CommId, ThreadId)>,
    waiting: usize,
}

static TURNS: Mutex<Turns> = Mutex::new(Turns { taken: Vec::new(), waiting: 0 });
static TURN_ENDED: Condvar = Condvar::new();

thread_local!(static THIS_THREAD: ThreadId = thread::current().id());

fn turns() -> MutexGuard<'static, Turns> {
    TURNS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A communicator on which it is this thread's turn.
pub(crate) struct Collective<'c> {
    comm: Comm<'c>,
    /// It was begun by a reduction's closure, which other ranks may never run.
    pub(super) is_nested: bool,
}

impl<'c> Collective<'c> {
    /// Waits for other threads' collectives on `comm`. `T` is the type to name if MPI cannot be used.
    pub(crate) fn begin<T: ?Sized>(comm: &'c (impl Communicator + ?Sized)) -> Result<Self> {
        let comm = Comm::of::<T>(comm)?;
        let (turn, overlaps) = ((comm.id(), THIS_THREAD.with(|id| *id)), comm.overlaps_reduction());
        let mut turns = turns();
        if overlaps == Some(true) || turns.taken.contains(&turn) {
            return Err(ArgumentKind::NestedCollective.error(
                "a collective was started inside another, as by a reduction's closure, on the same \
                 communicator or the same ranks, which cannot join it; move it out",
            ));
        }
        while turns.taken.iter().any(|(taken, _)| *taken == comm.id()) {
            turns.waiting += 1;
            turns = TURN_ENDED.wait(turns).unwrap_or_else(PoisonError::into_inner);
            turns.waiting -= 1;
        }
        turns.taken.push(turn);
        Ok(Self { comm, is_nested: overlaps.is_some() })
    }

    pub(crate) fn check_rank(&self, role: &str, rank: Rank) -> Result<()> {
        if usize::try_from(rank).is_ok_and(|rank| rank < self.size) {
            return Ok(());
        }
        let last = self.size - 1;
        Err(ArgumentKind::Rank.error(format!(
            "the {role} is rank {rank}, but the communicator has only ranks 0 to {last}"
        )))
    }
}

impl<'c> Deref for Collective<'c> {
    type Target = Comm<'c>;

    fn deref(&self) -> &Comm<'c> {
        &self.comm
    }
}

impl Drop for Collective<'_> {
    fn drop(&mut self) {
        let mut turns = turns();
        turns.taken.retain(|(taken, _)| *taken != self.comm.id());
        if turns.waiting > 0 {
            TURN_ENDED.notify_all();
        }
    }
}
