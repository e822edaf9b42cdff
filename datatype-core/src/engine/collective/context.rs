//! What this crate keeps for each of the user's communicators, for as long as that lives.
//!
//! Each part is made by the first collective that needs it. The parts are counted, so that a plan
//! may outlive its communicator.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mpi::topology::Communicator;

use super::agreement::Terms;
use super::mailbox::Mailbox;
use super::shared::{self, Host};
use super::turn::Collective;
use crate::base::error::Result;
use crate::engine::ffi::PrivateComm;
use crate::runtime::ffi::{CommId, Permit};

struct Context {
    /// It has the private duplicate.
    mailbox: Arc<Mailbox>,
    host: Option<Arc<Host>>,
}

fn contexts() -> MutexGuard<'static, BTreeMap<CommId, Context>> {
    static CONTEXTS: Mutex<BTreeMap<CommId, Context>> = Mutex::new(BTreeMap::new());
    CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Collective<'_> {
    /// A duplicate that no call of the user's can meet. Collective the first time.
    pub(crate) fn private(&self) -> Result<Arc<PrivateComm>> {
        Ok(Arc::clone(self.mailbox()?.comm()))
    }

    /// For letters on that duplicate. Collective the first time.
    pub(crate) fn mailbox(&self) -> Result<Arc<Mailbox>> {
        if let Some(mailbox) = self.mailbox_of_venue {
            return Ok(Arc::clone(mailbox));
        }
        if let Some(context) = contexts().get(&self.id()) {
            return Ok(Arc::clone(&context.mailbox));
        }
        let mailbox = Arc::new(Mailbox::new(Arc::new(self.duplicate(forget)?)));
        contexts().insert(self.id(), Context { mailbox: Arc::clone(&mailbox), host: None });
        Ok(mailbox)
    }

    /// The ranks on this host, and the memory that they share. Collective the first time. `comm` is
    /// the communicator that this collective was begun on.
    pub(crate) fn host(&self, comm: &(impl Communicator + ?Sized)) -> Result<Arc<Host>> {
        self.private()?;
        if let Some(host) = contexts().get(&self.id()).and_then(|context| context.host.clone()) {
            return Ok(host);
        }
        // Each host finds its ranks by itself, and may fail alone.
        let terms =
            Terms { call: "finding the ranks of each host", fingerprint: 0, root: 0, len: 0 };
        let host = Arc::new(self.agree::<Host, _>(terms, Host::find(self, comm))?);
        if let Some(context) = contexts().get_mut(&self.id()) {
            context.host = Some(Arc::clone(&host));
        }
        Ok(host)
    }
}

fn forget(comm: CommId) {
    // Outside the lock, since freeing a communicator runs users' callbacks.
    let context = contexts().remove(&comm);
    drop(context);
}

/// For finalize, once this process has dropped all its leases.
pub(crate) fn free_shared_memory(permit: Permit) {
    contexts().values_mut().for_each(|context| context.host = None);
    shared::free_all_windows(permit);
}
