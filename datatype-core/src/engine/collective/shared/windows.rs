//! The shared windows of this process.
//!
//! A window serves every communicator whose ranks on this host are all in it. Freeing one is
//! collective, so it cannot go with a communicator or a plan. It is freed when a communicator that
//! has all its ranks needs a new window and none of them uses it, or else at finalize.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, process, thread};

use super::budget::Budget;
use super::segment::Segment;
use crate::base::error::Result;
use crate::engine::collective::turn::Collective;
use crate::engine::ffi::Flow;
use crate::runtime::ffi::Permit;
use crate::types::codec::MpiMessage;

const MOST_WINDOWS: usize = 8;

/// A random number that all ranks of a window know it by. They free windows in this order, so none
/// waits for another in a circle.
type WindowId = u64;

/// A window's place among the [`MOST_WINDOWS`].
struct Slot(());

static SLOTS_TAKEN: AtomicUsize = AtomicUsize::new(0);

impl Slot {
    fn take() -> Option<Self> {
        let one_more = |taken| (taken < MOST_WINDOWS).then_some(taken + 1);
        SLOTS_TAKEN.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Self(()))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        SLOTS_TAKEN.fetch_sub(1, Relaxed);
    }
}

struct Entry {
    /// Also held by each context and each lease that uses the window.
    segment: Arc<Segment>,
    ranks: usize,
    _slot: Slot,
}

impl Entry {
    fn is_unused(&self) -> bool {
        Arc::strong_count(&self.segment) == 1
    }

    /// Collective over the window's ranks, none of which may go on using it.
    fn free(self, permit: Permit) -> Result<()> {
        // Another thread may have closed its lease, and not yet let go.
        while !self.is_unused() {
            thread::yield_now();
        }
        Arc::into_inner(self.segment).expect("nothing else has it").free(permit)
    }
}

fn table() -> MutexGuard<'static, BTreeMap<WindowId, Entry>> {
    static TABLE: Mutex<BTreeMap<WindowId, Entry>> = Mutex::new(BTreeMap::new());
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn all_gather<M: MpiMessage>(host: &Collective<'_>, mine: &M) -> Result<Vec<M>> {
    let mut all = Vec::new();
    host.exchange("Exchange", Flow::AllGather, Ok([mine]), &mut all)?;
    Ok(all)
}

/// Collective. For each window that the ranks of `host` name, how many of them do.
fn count_votes<V>(
    host: &Collective<'_>,
    mine: &BTreeMap<WindowId, V>,
) -> Result<BTreeMap<WindowId, usize>> {
    let mut votes = BTreeMap::new();
    for id in all_gather(host, &Vec::from_iter(mine.keys().copied()))?.into_iter().flatten() {
        *votes.entry(id).or_default() += 1;
    }
    Ok(votes)
}

/// Collective. This rank's segment of a window that has all ranks of `host`, or `None` on all of
/// them. `sharers` is how many ranks of the job may be on this host.
pub(super) fn find_or_make(host: &Collective<'_>, sharers: usize) -> Result<Option<Arc<Segment>>> {
    if let Some(segment) = find_common(host)? {
        return Ok(Some(segment));
    }
    free_unused(host)?;
    make(host, sharers)
}

fn find_common(host: &Collective<'_>) -> Result<Option<Arc<Segment>>> {
    // These count as uses, so no other thread frees a window while the ranks vote for it.
    let mut mine: BTreeMap<_, _> =
        table().iter().map(|(&id, entry)| (id, Arc::clone(&entry.segment))).collect();
    let common = count_votes(host, &mine)?.into_iter().find(|&(_, votes)| votes == host.size());
    Ok(common.and_then(|(id, _)| mine.remove(&id)))
}

fn free_unused(host: &Collective<'_>) -> Result<()> {
    // Out of the table, they get no new use from another thread while the ranks vote.
    let unused: BTreeMap<_, _> = {
        let mut table = table();
        let (unused, used) = mem::take(&mut *table).into_iter().partition(|(_, e)| e.is_unused());
        *table = used;
        unused
    };
    let votes = count_votes(host, &unused);
    let is_unanimous = |(id, entry): &(WindowId, Entry)| {
        votes.as_ref().is_ok_and(|votes| votes[id] == entry.ranks)
    };
    let (freed, kept): (Vec<_>, Vec<_>) = unused.into_iter().partition(is_unanimous);
    table().extend(kept);
    votes?;
    freed.into_iter().try_for_each(|(_, entry)| entry.free(host.permit()))
}

fn make(host: &Collective<'_>, sharers: usize) -> Result<Option<Arc<Segment>>> {
    let slot = Slot::take();
    let share = if slot.is_some() { Budget::share_of_what_is_free(sharers) } else { 0 };
    let random = RandomState::new().hash_one(process::id());
    let [least_share, id] = host.max([!(share as i64), random as i64])?;
    let (share, id) = (!least_share as usize, id as WindowId);
    let Some(slot) = slot.filter(|_| share > 0) else { return Ok(None) };

    let segment = Segment::allocate(**host, Budget::new(share, sharers));
    let [any_failed] = host.max([segment.is_err().into()])?;
    // A window that some rank lacks cannot be freed, so it is only dropped.
    let Some(segment) = segment.ok().filter(|_| any_failed == 0).map(Arc::new) else {
        return Ok(None);
    };
    table().insert(id, Entry { segment: Arc::clone(&segment), ranks: host.size(), _slot: slot });
    Ok(Some(segment))
}

/// For finalize, once no context or lease of this process has a window.
pub(in crate::engine::collective) fn free_all_windows(permit: Permit) {
    let all = mem::take(&mut *table());
    for entry in all.into_values() {
        _ = entry.free(permit);
    }
}
