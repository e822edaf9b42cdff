//! A hidden duplicate of a user's communicator, for traffic that no receive of the user's may match.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use mpi::ffi::{self, MPI_Comm};

use super::communicator::Comm;
use super::handle::{Handle, Owned};
use super::outcome::call;
use super::permit::{BEFORE_FINALIZE, Permit};
use super::point_to_point::CommId;
use crate::error::Result;

/// One tag serves all collectives there, since the agreement keeps them apart.
pub(crate) const COLLECTIVE_TAG: mpi::Tag = 0;
/// The large blocks of their messages, which no probe for a message may find.
pub(crate) const BLOCK_TAG: mpi::Tag = 1;

/// Counted, so that a plan may outlive the communicator that it was built on.
pub(crate) struct PrivateComm {
    handle: Owned<MPI_Comm>,
    rank: mpi::Rank,
    size: usize,
}

impl PrivateComm {
    pub(crate) fn comm(&self, permit: Permit) -> Comm<'_> {
        Comm::new(permit, self.handle.raw, self.rank, self.size)
    }
}

struct Duplicates {
    /// Each parent has an attribute under this key, whose deletion tells us that it is freed.
    key: Option<c_int>,
    by_parent: BTreeMap<CommId, Arc<PrivateComm>>,
}

const NONE: Duplicates = Duplicates { key: None, by_parent: BTreeMap::new() };

fn duplicates() -> MutexGuard<'static, Duplicates> {
    static DUPLICATES: Mutex<Duplicates> = Mutex::new(NONE);
    DUPLICATES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Comm<'_> {
    /// Collective the first time.
    pub(crate) fn private(self) -> Result<Arc<PrivateComm>> {
        let mut known = duplicates();
        if let Some(private) = known.by_parent.get(&self.id()) {
            return Ok(Arc::clone(private));
        }
        let key = known.key.map_or_else(|| self.permit.create_key(parent_is_freed), Ok)?;
        known.key = Some(key);
        drop(known);
        BEFORE_FINALIZE.get_or_init(|| forget_all);
        // SAFETY: the communicator is live, and the first call writes a new one.
        let handle = unsafe {
            let handle =
                Owned::create(Handle::Communicator, |new| call!(MPI_Comm_dup(self.raw, new)))?;
            call!(MPI_Comm_set_attr(self.raw, key, ptr::null_mut()))?;
            handle
        };
        let private = Arc::new(PrivateComm { handle, rank: self.rank, size: self.size });
        duplicates().by_parent.insert(self.id(), Arc::clone(&private));
        Ok(private)
    }
}

extern "C" fn parent_is_freed(parent: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    let private = duplicates().by_parent.remove(&CommId::of(parent));
    drop(private);
    0
}

fn forget_all() {
    let Duplicates { key, by_parent } = mem::replace(&mut *duplicates(), NONE);
    drop(by_parent);
    // SAFETY: MPI still works here, and keeps a freed key for as long as an attribute has it.
    key.map(|mut key| unsafe { ffi::MPI_Comm_free_keyval(&mut key) });
}
