//! The ranks of a communicator that are on this host.

use std::sync::Arc;

use mpi::Rank;
use mpi::topology::{Communicator, SimpleCommunicator};

use super::segment::{Lease, Place, Segment};
use super::windows::{all_gather, find_or_make};
use crate::base::error::Result;
use crate::base::memory::Byte;
use crate::engine::collective::turn::Collective;
use crate::runtime::ffi::MpiLock;

/// What a host is assumed to hold at most, of ranks that cannot be asked where they are.
const MOST_RANKS_ON_A_HOST: usize = 256;

pub(crate) struct Host {
    /// In the communicator, in order.
    ranks: Vec<Rank>,
    /// `None` on all of those ranks if they have no window.
    segment: Option<Arc<Segment>>,
}

impl Host {
    /// Collective over `comm`, on which `all` was begun.
    pub(in crate::engine::collective) fn find(
        all: &Collective<'_>,
        comm: &(impl Communicator + ?Sized),
    ) -> Result<Self> {
        // The `mpi` crate makes, asks and frees this communicator.
        let _lock = MpiLock::take();
        let host_comm = comm.split_shared(all.rank());
        if host_comm.size() == 1 {
            return Ok(Self { ranks: vec![all.rank()], segment: None });
        }
        let host = Collective::begin::<Self>(&host_comm)?;
        // The job's other ranks may be here too, and take their shares in other communicators.
        let outsiders = (SimpleCommunicator::world().size() as usize).saturating_sub(all.size());
        let sharers = (host.size() + outsiders).min(MOST_RANKS_ON_A_HOST).max(host.size());
        Ok(Self { ranks: all_gather(&host, &all.rank())?, segment: find_or_make(&host, sharers)? })
    }

    /// Whether `rank` can open what this rank carves.
    pub(crate) fn shares_memory_with(&self, rank: Rank) -> bool {
        self.segment.is_some() && self.ranks.binary_search(&rank).is_ok()
    }

    /// Takes back the leases that both ends have dropped, and tells how many bytes are left.
    pub(crate) fn reclaim(&self) -> usize {
        self.segment.as_ref().map_or(0, |segment| segment.reclaim())
    }

    /// `bytes` in this rank's segment, if there is room. They hold what earlier leases have left there,
    /// until `prepare` writes them. A neighbour can [open](Self::open) them once, with the same `key`,
    /// which stands for how they are laid out.
    pub(crate) fn carve(
        &self,
        bytes: usize,
        key: u64,
        prepare: impl FnOnce(&mut [Byte]),
    ) -> Option<Lease> {
        self.segment.as_ref()?.carve(bytes, key, prepare)
    }

    /// The other end of a neighbour's lease.
    ///
    /// # Panics
    /// Unless such a lease has been carved there, and is yet to be opened.
    pub(crate) fn open(&self, place: Place, bytes: usize, key: u64) -> Lease {
        self.segment.as_ref().expect("the neighbour has the same window").open(place, bytes, key)
    }
}
