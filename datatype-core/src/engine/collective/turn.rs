//! One collective at a time on each communicator, so that the steps of two never pair up.
//!
//! That does not make two threads' collectives right, since another rank may give them their turns
//! in the opposite order. So a turn also notes any [`Overlap`], for the agreement to report.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use mpi::Rank;
use mpi::topology::Communicator;

use super::ballot::{self, Levels, Overlap};
use super::hold::Forecast;
use super::mailbox::Mailbox;
use super::parting::note_meeting;
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::watch::{Awaited, awaiting};
use crate::engine::ffi::{Comm, Operations, PrivateComm, send_pending_notices};
use crate::runtime::ffi::{Closing, CommId, Permit, abort, is_serialized};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Turn {
    comm: CommId,
    thread: ThreadId,
}

impl Turn {
    fn of_this_thread(comm: CommId) -> Self {
        Self { comm, thread: THIS_THREAD.with(|id| *id) }
    }
}

/// A user's communicator whose ranks have met in a collective.
struct Known {
    private: Arc<PrivateComm>,
    levels: Levels,
    kept: Arc<Kept>,
    /// The thread that has made every collective on it so far, if there is just one.
    only_thread: Option<ThreadId>,
}

impl Known {
    /// Whether more than one thread has made collectives on it, this `turn` included.
    fn is_shared_after(&mut self, turn: Turn) -> bool {
        self.only_thread.take_if(|thread| *thread != turn.thread);
        self.only_thread.is_none()
    }
}

/// The part of a communicator's context that every agreement uses, and so comes with the turn.
#[derive(Default)]
pub(super) struct Kept {
    pub(super) operations: Operations,
    pub(super) forecast: Forecast,
}

struct Turns {
    taken: Vec<Turn>,
    awaited: Vec<Turn>,
    known: BTreeMap<CommId, Known>,
}

static TURN_ENDED: Condvar = Condvar::new();

thread_local!(static THIS_THREAD: ThreadId = thread::current().id());

fn turns() -> MutexGuard<'static, Turns> {
    static TURNS: Mutex<Turns> =
        Mutex::new(Turns { taken: Vec::new(), awaited: Vec::new(), known: BTreeMap::new() });
    TURNS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Turns {
    /// What a collective that begins now would overlap with.
    fn overlap(&self, turn: Turn) -> Option<Overlap> {
        if self.is_taken(turn.comm) {
            return Some(Overlap::OnOneCommunicator);
        }
        // A collective inside another of this thread's goes on, as the outer one has.
        let is_second = is_serialized()
            && !self.taken.is_empty()
            && self.taken.iter().all(|taken| taken.thread != turn.thread);
        is_second.then_some(Overlap::UnderSerialized)
    }

    fn is_taken(&self, comm: CommId) -> bool {
        self.taken.iter().any(|taken| taken.comm == comm)
    }
}

/// What it takes to begin collectives on a user's communicator without borrowing that. They take turns
/// with its other collectives, and still work once it has been freed.
pub(crate) struct Venue {
    original: CommId,
    /// It has the private duplicate.
    mailbox: Arc<Mailbox>,
    levels: Levels,
    kept: Option<Arc<Kept>>,
}

/// A communicator on which it is this thread's turn. It dereferences to the private duplicate, so
/// no step of a collective can meet a call of the user's.
pub(crate) struct Collective<'c> {
    /// At a [`Venue`], the private duplicate stands in for it.
    original: Comm<'c>,
    id: CommId,
    /// The original until the ranks have met.
    comm: Comm<'c>,
    pub(super) levels: Levels,
    /// None until the ranks have met.
    kept: Option<Arc<Kept>>,
    /// The original may be freed at any time, and its context with it.
    pub(super) mailbox_of_venue: Option<&'c Arc<Mailbox>>,
    /// It was begun by a reduction's closure, which other ranks may never run.
    pub(super) is_nested: bool,
    overlap_at_start: Option<Overlap>,
    /// Nothing shows that this thread has the communicator to itself.
    pub(super) may_be_shared: bool,
    /// The ranks have agreed to agree once more, at the end.
    pub(super) needs_closing: Cell<bool>,
}

impl<'c> Collective<'c> {
    /// Waits for other threads' collectives on `comm`, and the first time, for the other ranks.
    /// `T` is the type to name if MPI cannot be used.
    #[inline(always)]
    pub(crate) fn begin<T: ?Sized>(comm: &'c (impl Communicator + ?Sized)) -> Result<Self> {
        Self::take_turn(Comm::of::<T>(comm)?)
    }

    /// Begins a collective, has `rounds` carry it out, and closes it.
    #[inline]
    pub(crate) fn run<T: ?Sized, V>(
        comm: &'c (impl Communicator + ?Sized),
        rounds: impl FnOnce(&Self) -> Result<V>,
    ) -> Result<V> {
        let collective = Self::begin::<T>(comm)?;
        let outcome = rounds(&collective);
        collective.close()?;
        outcome
    }

    /// As [`run`](Self::run), on the communicator that gave the `venue`.
    #[inline]
    pub(crate) fn run_at<T: ?Sized, V>(
        venue: &'c Venue,
        rounds: impl FnOnce(&Self) -> Result<V>,
    ) -> Result<V> {
        let collective = Self::take_turn_at(Permit::new::<T>()?, venue)?;
        let outcome = rounds(&collective);
        collective.close()?;
        outcome
    }

    pub(crate) fn venue(&self) -> Result<Venue> {
        let mailbox = self.mailbox()?;
        Ok(Venue { original: self.id(), mailbox, levels: self.levels, kept: self.kept.clone() })
    }

    fn take_turn_at(permit: Permit, venue: &'c Venue) -> Result<Self> {
        send_pending_notices(permit);
        let private = venue.mailbox.comm().comm(permit);
        // A freed communicator's id may have gone to another.
        let is_original = |known: &Known| Arc::ptr_eq(&known.private, venue.mailbox.comm());
        let is_live = turns().known.get(&venue.original).is_some_and(is_original);
        let turn = Turn::of_this_thread(if is_live { venue.original } else { private.id() });
        let (mut collective, mut turns) = Self::wait_for_turn(private, turn)?;
        collective.levels = venue.levels;
        collective.mailbox_of_venue = Some(&venue.mailbox);
        collective.kept.clone_from(&venue.kept);
        if let Some(known) = turns.known.get_mut(&turn.comm) {
            collective.may_be_shared = known.is_shared_after(turn);
        }
        drop(turns);
        Ok(collective)
    }

    #[inline(always)]
    fn take_turn(original: Comm<'c>) -> Result<Self> {
        let turn = Turn::of_this_thread(original.id());
        let (mut collective, mut turns) = Self::wait_for_turn(original, turn)?;
        if let Some(known) = turns.known.get_mut(&turn.comm) {
            collective.may_be_shared = known.is_shared_after(turn);
            collective.move_to(known);
        } else {
            drop(turns);
            collective.meet(turn)?;
        }
        Ok(collective)
    }

    /// The collective is still on `original`. The lock must go before it does.
    #[inline(always)]
    fn wait_for_turn(original: Comm<'c>, turn: Turn) -> Result<(Self, MutexGuard<'static, Turns>)> {
        awaiting(|| Awaited::AllRanks(original.size()));
        let overlaps_reduction = original.overlaps_reduction();
        let mut turns = turns();
        if overlaps_reduction == Some(true) || turns.taken.contains(&turn) {
            return Err(ArgumentKind::NestedCollective.error(
                "a collective was started inside another, as by a reduction's closure, on the same \
                 communicator or the same ranks, which cannot join it; move it out",
            ));
        }
        let overlap_at_start = turns.overlap(turn);
        if overlap_at_start == Some(Overlap::OnOneCommunicator) {
            turns.awaited.push(turn);
            turns = TURN_ENDED
                .wait_while(turns, |turns| turns.is_taken(turn.comm))
                .unwrap_or_else(PoisonError::into_inner);
            turns.awaited.retain(|awaited| *awaited != turn);
        }
        turns.taken.push(turn);
        let collective = Self {
            original,
            id: turn.comm,
            comm: original,
            levels: Levels::of_this_rank(),
            kept: None,
            mailbox_of_venue: None,
            is_nested: overlaps_reduction.is_some(),
            overlap_at_start,
            may_be_shared: Levels::of_this_rank().allow_threads(),
            needs_closing: Cell::new(false),
        };
        Ok((collective, turns))
    }

    /// The start of the first collective on a communicator, and all that is ever done on it.
    #[cold]
    fn meet(&mut self, turn: Turn) -> Result<()> {
        self.permit().close_at_finalize(Closing::Collectives, refuse_to_finalize);
        let levels = ballot::meet(self.original, self.overlap(), self.is_nested)?;
        note_meeting(self.original);
        let known = Known {
            private: self.private()?,
            levels,
            kept: Arc::default(),
            only_thread: Some(turn.thread),
        };
        self.original.when_freed(forget)?;
        self.move_to(turns().known.entry(turn.comm).or_insert(known));
        Ok(())
    }

    /// `known` is the original's entry in the table.
    fn move_to(&mut self, known: &Known) {
        // SAFETY: only `forget` takes the duplicate out of the table, when the original is freed.
        self.comm = unsafe { self.original.by_way_of(&known.private) };
        self.levels = known.levels;
        self.kept = Some(Arc::clone(&known.kept));
    }

    #[inline]
    pub(super) fn kept(&self) -> &Kept {
        self.kept.as_ref().expect("the ranks have met")
    }

    /// Whether another thread of this rank has been in a collective at the same time, so far.
    #[inline]
    pub(super) fn overlap(&self) -> Option<Overlap> {
        let is_awaited = || turns().awaited.iter().any(|awaited| awaited.comm == self.id());
        if self.levels.allow_threads() && is_awaited() {
            return Some(Overlap::OnOneCommunicator);
        }
        self.overlap_at_start
    }

    /// That of the user's communicator.
    pub(crate) fn id(&self) -> CommId {
        self.id
    }

    /// As [`Comm::duplicate`], of the user's communicator. `when_freed` hears when that is freed.
    pub(super) fn duplicate(&self, when_freed: fn(CommId)) -> Result<PrivateComm> {
        let private = self.original.duplicate()?;
        self.original.when_freed(when_freed).map(|()| private)
    }

    #[inline(always)]
    pub(crate) fn check_rank(&self, role: &str, rank: Rank) -> Result<()> {
        match usize::try_from(rank).is_ok_and(|rank| rank < self.size()) {
            true => Ok(()),
            false => Err(no_such_rank(role, rank, self.size())),
        }
    }
}

#[cold]
fn no_such_rank(role: &str, rank: Rank, ranks: usize) -> Error {
    let last = ranks - 1;
    ArgumentKind::Rank.error(format!(
        "the {role} is rank {rank}, but the communicator has only ranks 0 to {last}"
    ))
}

/// A collective that is under way would go on with handles that have been freed.
fn refuse_to_finalize(_: Permit) {
    if !turns().taken.is_empty() {
        abort("MPI was finalized during a collective, by its closure or by another thread");
    }
}

fn forget(comm: CommId) {
    // Outside the lock, since freeing a communicator runs users' callbacks.
    let known = turns().known.remove(&comm);
    drop(known);
}

impl<'c> Deref for Collective<'c> {
    type Target = Comm<'c>;

    fn deref(&self) -> &Comm<'c> {
        &self.comm
    }
}

impl Drop for Collective<'_> {
    fn drop(&mut self) {
        // The other ranks wait for this, even if this one is unwinding.
        _ = self.close();
        let mut turns = turns();
        turns.taken.retain(|taken| taken.comm != self.id());
        if !turns.awaited.is_empty() {
            TURN_ENDED.notify_all();
        }
    }
}
