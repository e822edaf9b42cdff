//! How much shared memory a rank may take.
//!
//! MPI's own transports need `/dev/shm` too. They take its pages as they go, and die if there are
//! none. So the job's ranks on a host take only a fixed part together, in equal shares, and stop
//! early if something else fills the rest.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::cgroup;

const MOST_SHARE: usize = 32 << 20;
/// Less would hold hardly any plan.
const LEAST_SHARE: usize = 32 << 10;

/// The ranks of a host take at most one part in so many of what is free in `/dev/shm`,
const PARTS_OF_DEV_SHM: usize = 4;
/// and of what a memory cgroup has left, which the program has yet to take its arrays from.
const PARTS_OF_CGROUP: usize = 16;

/// What this process has taken, in all its segments.
static TAKEN: AtomicUsize = AtomicUsize::new(0);
/// The largest reserve of any segment so far. Later windows leave it alone.
static RESERVE: AtomicUsize = AtomicUsize::new(0);

/// One segment's claim on the process's share.
pub(super) struct Budget {
    /// The size of the segment, and the most that the process may have taken when it grows.
    share: usize,
    /// What must still be free on the host then.
    reserve: usize,
    taken: usize,
}

impl Budget {
    /// For each of `sharers` ranks, or 0 if it is too little.
    pub(super) fn share_of_what_is_free(sharers: usize) -> usize {
        let in_dev_shm = free_in_dev_shm();
        let for_all = (in_dev_shm / PARTS_OF_DEV_SHM)
            .min(in_dev_shm.saturating_sub(RESERVE.load(Relaxed)))
            .min(cgroup::room() / PARTS_OF_CGROUP);
        (for_all / sharers).min(MOST_SHARE) / LEAST_SHARE * LEAST_SHARE
    }

    pub(super) fn new(share: usize, sharers: usize) -> Self {
        let reserve = share.saturating_mul(2 * sharers);
        RESERVE.fetch_max(reserve, Relaxed);
        Self { share, reserve, taken: 0 }
    }

    pub(super) fn share(&self) -> usize {
        self.share
    }

    /// What this segment has taken.
    pub(super) fn taken(&self) -> usize {
        self.taken
    }

    /// What the process may still take for it.
    pub(super) fn left(&self) -> usize {
        self.share.saturating_sub(TAKEN.load(Relaxed))
    }

    /// Takes `bytes` more if they are left, the host has room, and `get_pages` then succeeds.
    pub(super) fn take(&mut self, bytes: usize, get_pages: impl FnOnce() -> bool) -> bool {
        let more = |taken: usize| taken.checked_add(bytes).filter(|&all| all <= self.share);
        if TAKEN.fetch_update(Relaxed, Relaxed, more).is_err() {
            return false;
        }
        let is_taken = free_in_dev_shm().min(cgroup::room()) >= self.reserve && get_pages();
        if is_taken {
            self.taken += bytes;
        } else {
            TAKEN.fetch_sub(bytes, Relaxed);
        }
        is_taken
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        TAKEN.fetch_sub(self.taken, Relaxed);
    }
}

/// `usize::MAX` where the system tells of no limit. MPI may hang when asked for more.
fn free_in_dev_shm() -> usize {
    #[cfg(target_os = "linux")]
    if let Ok(status) = rustix::fs::statvfs("/dev/shm")
        // A file system without a limit has no blocks.
        && status.f_blocks > 0
    {
        return status.f_bavail.saturating_mul(status.f_frsize).try_into().unwrap_or(usize::MAX);
    }
    usize::MAX
}
