//! The end of a plan's life. A drop only tells the neighbours. What MPI still has of the plan is
//! released by a later build, or at finalize, once they have dropped theirs too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::{mem, thread};

use mpi::Tag;

use super::both_ways::Links;
use super::one_way::UNUSED_TAG;
use crate::base::error::{ArgumentKind, Result};
use crate::engine::collective::free_shared_memory;
use crate::engine::ffi::{postpone_notices, send_pending_notices, tag_bound};
use crate::plan::exchange::transport::LINK_TAGS;
use crate::runtime::ffi::Closing;
use crate::runtime::ffi::{MpiLock, Permit, abort};

/// The tags of a plan: those of a link in each direction.
const PLAN_TAGS: Tag = 2 * LINK_TAGS;

/// Lower tags of the private communicator are left to collectives.
const FIRST_TAG: Tag = UNUSED_TAG + 1;

type SharedLinks = Arc<Mutex<Links>>;

/// Plans by their first tags. A rank chooses the tags that it receives, so no two plans share one.
struct Plans {
    live: BTreeMap<Tag, SharedLinks>,
    /// Dropped, but MPI or a neighbour has not yet done with them.
    closing: BTreeMap<Tag, SharedLinks>,
    vacant_tags: Vec<Tag>,
    next_tag: Tag,
}

fn plans() -> MutexGuard<'static, Plans> {
    static PLANS: Mutex<Plans> = Mutex::new(Plans {
        live: BTreeMap::new(),
        closing: BTreeMap::new(),
        vacant_tags: Vec::new(),
        next_tag: FIRST_TAG,
    });
    PLANS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
fn lock(links: &SharedLinks) -> MutexGuard<'_, Links> {
    links.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first of a plan's tags, while the plan is being built.
pub(crate) struct Tags(Tag);

impl Tags {
    pub(crate) fn first(&self) -> Tag {
        self.0
    }

    pub(crate) fn reserve(permit: Permit) -> Result<Self> {
        permit.close_at_finalize(Closing::Plans, at_finalize);
        let bound = tag_bound(permit)?;
        let mut plans = plans();
        if let Some(tag) = plans.vacant_tags.pop() {
            return Ok(Self(tag));
        }
        if plans.next_tag > bound - PLAN_TAGS {
            return Err(ArgumentKind::TooLarge.error(format!(
                "this MPI library has tags for only {} plans at once; drop some",
                (bound - FIRST_TAG) / PLAN_TAGS
            )));
        }
        plans.next_tag += PLAN_TAGS;
        Ok(Self(plans.next_tag - PLAN_TAGS))
    }
}

impl Drop for Tags {
    fn drop(&mut self) {
        plans().vacant_tags.push(self.0);
    }
}

/// A plan's links, which finalize can reach even if the plan is forgotten.
pub(crate) struct OpenLinks {
    tag: Tag,
    links: SharedLinks,
}

impl OpenLinks {
    pub(crate) fn new(tags: Tags, links: Links) -> Self {
        // From now on the tags are given back when the links have closed.
        let tag = mem::ManuallyDrop::new(tags).first();
        let links = Arc::new(Mutex::new(links));
        plans().live.insert(tag, Arc::clone(&links));
        Self { tag, links }
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Links> {
        lock(&self.links)
    }

    /// A neighbour may be unable to join this step until it has heard of an earlier drop.
    #[inline]
    pub(crate) fn lock_for_step(&self, permit: Permit) -> MutexGuard<'_, Links> {
        send_pending_notices(permit);
        self.lock()
    }
}

impl Drop for OpenLinks {
    fn drop(&mut self) {
        // Held throughout, so that finalize cannot overtake a drop on another thread.
        let mut plans = plans();
        let Some(links) = plans.live.remove(&self.tag) else { return };
        if let Some(permit) = Permit::for_drop() {
            lock(&links).close(permit);
        } else {
            lock(&links).close_rings();
            postpone_notices(|permit| _ = release_closed(permit));
        }
        plans.closing.insert(self.tag, links);
    }
}

/// Releases the dropped plans that MPI has done with, and tells whether that was all of them.
pub(crate) fn release_closed(permit: Permit) -> bool {
    let _lock = MpiLock::take();
    let mut plans = plans();
    let (closed, closing): (BTreeMap<_, _>, _) =
        mem::take(&mut plans.closing).into_iter().partition(|(_, links)| lock(links).close(permit));
    plans.closing = closing;
    plans.vacant_tags.extend(closed.keys());
    let is_all = plans.closing.is_empty();
    // Freeing a communicator runs users' callbacks, which may drop plans.
    drop(plans);
    closed.values().for_each(|links| drop(lock(links).comm.take()));
    is_all
}

/// Every rank comes here, and closes its plans before it waits, so the wait ends.
fn at_finalize(permit: Permit) {
    {
        let Plans { live, closing, .. } = &mut *plans();
        if live.values().any(|links| matches!(links.try_lock(), Err(TryLockError::WouldBlock))) {
            abort("MPI was finalized during a step of a plan; drop the `Universe` after the step");
        }
        closing.extend(mem::take(live));
    }
    while !release_closed(permit) {
        thread::yield_now();
    }
    free_shared_memory(permit);
}
