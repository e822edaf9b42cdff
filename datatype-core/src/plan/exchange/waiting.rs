//! How a step waits for a neighbour, and counts that time. A short wait never reads the clock, which would
//! take a tenth of the shortest steps.

use std::time::Instant;
use std::{hint, thread};

use mpi::{Rank, Tag};

use crate::base::error::Result;
use crate::base::watch::{Awaited, awaiting, count_wait, timed};
use crate::engine::ffi::{Comm, Matched, Peer, Request};
use crate::runtime::ffi::Permit;

/// How often a step looks in vain before its wait is counted.
const UNTIMED_LOOKS: usize = 16;

/// How often a plan looks at shared memory in vain before it yields its core.
const SPINS: usize = 100;

/// No message has this tag, so a probe for it only lets MPI make progress.
pub(super) const UNUSED_TAG: Tag = 63;

pub(super) fn let_mpi_progress(comm: Comm<'_>) -> Result<()> {
    comm.peer(None, UNUSED_TAG).probe::<false, _>(|_| Ok(())).map(drop)
}

/// Has `look` ask MPI for something that the neighbour of this `rank` must do. It passes `block` on only
/// once the wait is worth timing.
#[inline(always)]
pub(super) fn look_or_wait<V>(
    rank: Rank,
    block: bool,
    mut look: impl FnMut(bool) -> Result<Option<V>>,
) -> Result<Option<V>> {
    for _ in 0..UNTIMED_LOOKS {
        let found = look(false)?;
        if found.is_some() || !block {
            return Ok(found);
        }
    }
    awaiting(|| Awaited::Neighbour(rank));
    timed(|| look(true))
}

/// As [`look_or_wait`], for the next message of `peer`, which is given to `take`.
#[inline(always)]
pub(super) fn probe_or_wait<V>(
    peer: Peer<'_>,
    block: bool,
    mut take: impl FnMut(Matched<'_>) -> Result<V>,
) -> Result<Option<V>> {
    let taken = look_or_wait(peer.rank(), block, |block| match block {
        true => peer.probe::<true, _>(&mut take),
        false => peer.probe::<false, _>(&mut take),
    })?;
    Ok(taken.map(|(value, _)| value))
}

/// As [`look_or_wait`], for a send.
#[inline(always)]
pub(super) fn is_sent(
    request: &mut Request,
    permit: Permit,
    to: Rank,
    block: bool,
) -> Result<bool> {
    let look = |block| Ok(request.is_complete(permit, block)?.then_some(()));
    Ok(look_or_wait(to, block, look)?.is_some())
}

/// Pauses a loop that polls shared memory.
#[derive(Default)]
pub(super) struct Backoff {
    idle_rounds: usize,
    /// Up to when the present wait has been counted.
    counted_until: Option<Instant>,
}

impl Backoff {
    /// For the end of a pass, which `has_moved` something or not. `laggard` gives a neighbour that the
    /// loop is not done with.
    #[inline]
    pub(super) fn pause(
        &mut self,
        has_moved: bool,
        comm: Comm<'_>,
        laggard: impl FnOnce() -> Option<Rank>,
    ) -> Result<()> {
        if has_moved {
            *self = Self::default();
            return Ok(());
        }
        self.idle_rounds = self.idle_rounds.saturating_add(1);
        if self.idle_rounds <= UNTIMED_LOOKS {
            hint::spin_loop();
            return Ok(());
        }
        let start = self.counted_until.unwrap_or_else(Instant::now);
        if self.idle_rounds > SPINS {
            if let Some(rank) = laggard() {
                awaiting(|| Awaited::Neighbour(rank));
            }
            // The neighbour may be waiting for one of this rank's messages, or for its core.
            let_mpi_progress(comm)?;
            thread::yield_now();
        }
        count_wait(*self.counted_until.insert(Instant::now()) - start);
        Ok(())
    }
}
