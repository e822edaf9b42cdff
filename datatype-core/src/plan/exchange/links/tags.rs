//! The tags of a plan. A rank chooses those that it receives by, so no two of its plans share one.
//! With them goes its share of the receives that drops may post.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::Tag;

use crate::base::error::{ArgumentKind, Result};
use crate::engine::ffi::tag_bound;
use crate::plan::exchange::transport::LINK_TAGS;
use crate::plan::exchange::waiting::UNUSED_TAG;
use crate::runtime::ffi::Permit;

/// The tags of a plan: those of a link in each direction.
const PLAN_TAGS: Tag = 2 * LINK_TAGS;

/// Lower tags of the private communicator are left to collectives and letters.
const FIRST_TAG: Tag = UNUSED_TAG + 1;

/// For all plans of a process, beyond the few that each link needs. Over libfabric, a few plans would
/// otherwise take all the sinks that there is room for.
const SPARE_RECEIVES: u64 = 1024;

struct Pool {
    spare_receives: u64,
    vacant: Vec<Tag>,
    next: Tag,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> =
        Mutex::new(Pool { spare_receives: SPARE_RECEIVES, vacant: Vec::new(), next: FIRST_TAG });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it gives them back, so it is kept until the plan's links have closed.
pub(crate) struct Tags {
    first: Tag,
    spare_receives: u64,
}

impl Tags {
    pub(crate) fn first(&self) -> Tag {
        self.first
    }

    /// Sets up to `wanted` receives aside, and tells how many. Some are always left for later plans.
    pub(crate) fn reserve_receives(&mut self, wanted: u64) -> u64 {
        let mut pool = pool();
        let granted = wanted.min(pool.spare_receives / 8);
        pool.spare_receives -= granted;
        self.spare_receives += granted;
        granted
    }

    pub(crate) fn reserve(permit: Permit) -> Result<Self> {
        if let Some(tag) = pool().vacant.pop() {
            return Ok(Self { first: tag, spare_receives: 0 });
        }
        let bound = tag_bound(permit)?;
        let mut pool = pool();
        if pool.next > bound - PLAN_TAGS {
            return Err(ArgumentKind::TooLarge.error(format!(
                "this MPI library has tags for only {} plans at once; drop some",
                (bound - FIRST_TAG) / PLAN_TAGS
            )));
        }
        pool.next += PLAN_TAGS;
        Ok(Self { first: pool.next - PLAN_TAGS, spare_receives: 0 })
    }
}

impl Drop for Tags {
    fn drop(&mut self) {
        let mut pool = pool();
        pool.vacant.push(self.first);
        pool.spare_receives += self.spare_receives;
    }
}
