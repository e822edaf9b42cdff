//! One private duplicate for each of the user's communicators, for as long as that lives.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::turn::Collective;
use crate::error::Result;
use crate::ffi::{CommId, PrivateComm};

type ByParent = BTreeMap<CommId, Arc<PrivateComm>>;

fn duplicates() -> MutexGuard<'static, ByParent> {
    static DUPLICATES: Mutex<ByParent> = Mutex::new(BTreeMap::new());
    DUPLICATES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Collective<'_> {
    /// Collective the first time. It is counted, so that a plan may outlive its communicator.
    pub(crate) fn private(&self) -> Result<Arc<PrivateComm>> {
        if let Some(private) = duplicates().get(&self.id()) {
            return Ok(Arc::clone(private));
        }
        let private = Arc::new(self.duplicate(forget)?);
        duplicates().insert(self.id(), Arc::clone(&private));
        Ok(private)
    }
}

fn forget(parent: CommId) {
    // Outside the lock, since freeing a communicator runs users' callbacks.
    let private = duplicates().remove(&parent);
    drop(private);
}
