//! The tags of a plan. A rank chooses those that it receives by, so no two of its plans share one.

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

struct Pool {
    vacant: Vec<Tag>,
    next: Tag,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool { vacant: Vec::new(), next: FIRST_TAG });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it gives them back, so it is kept until the plan's links have closed.
pub(crate) struct Tags(Tag);

impl Tags {
    pub(crate) fn first(&self) -> Tag {
        self.0
    }

    pub(crate) fn reserve(permit: Permit) -> Result<Self> {
        if let Some(tag) = pool().vacant.pop() {
            return Ok(Self(tag));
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
        Ok(Self(pool.next - PLAN_TAGS))
    }
}

impl Drop for Tags {
    fn drop(&mut self) {
        pool().vacant.push(self.0);
    }
}
