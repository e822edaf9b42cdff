//! Short letters between two ranks, outside any collective. Nothing here waits.
//!
//! All letters on a communicator have one tag, so a sender needs to know nothing of its receiver.
//! They are read by their subjects, in any order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mpi::{Rank, Tag};

use crate::base::error::Result;
use crate::base::memory::{Byte, Scratch};
use crate::engine::ffi::{Matched, PrivateComm, Readable, Request};
use crate::runtime::ffi::{MpiLock, Permit};

/// Above the tags of collectives, and below those of plans.
const LETTER_TAG: Tag = 62;

/// No two letters from one rank to another have the same.
pub(crate) type Subject = [u64; 3];

/// Shared by all that write on one communicator.
pub(crate) struct Mailbox {
    /// Declared before the communicator that their requests use.
    letters: Mutex<Letters>,
    comm: Arc<PrivateComm>,
    topics: AtomicU64,
}

#[derive(Default)]
struct Letters {
    sending: Vec<Sending>,
    unread: BTreeMap<(Rank, Subject), Vec<u8>>,
}

struct Sending {
    /// Declared before the memory that it uses.
    request: Request,
    _bytes: Vec<Byte>,
}

// SAFETY: a request belongs to the process, and using it takes a `Permit`.
unsafe impl Send for Sending {}

impl Letters {
    fn forget_sent(&mut self, permit: Permit) {
        self.sending.retain_mut(|letter| letter.request.is_complete(permit, false) == Ok(false));
    }
}

impl Mailbox {
    pub(super) fn new(comm: Arc<PrivateComm>) -> Self {
        Self { letters: Mutex::default(), comm, topics: AtomicU64::new(0) }
    }

    pub(crate) fn comm(&self) -> &Arc<PrivateComm> {
        &self.comm
    }

    /// A number for subjects that nothing else has. All ranks get the same, if they ask in the same
    /// collective.
    pub(crate) fn new_topic(&self) -> u64 {
        self.topics.fetch_add(1, Relaxed)
    }

    fn letters(&self) -> MutexGuard<'_, Letters> {
        self.letters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn send(
        &self,
        permit: Permit,
        to: Rank,
        subject: Subject,
        body: &[u8],
    ) -> Result<()> {
        let subject = subject.map(u64::to_ne_bytes);
        let bytes =
            Vec::from_iter(subject.as_flattened().iter().chain(body).copied().map(Byte::new));
        let peer = self.comm.comm(permit).peer(Some(to), LETTER_TAG);
        // SAFETY: the bytes are on the heap, and are kept unchanged for as long as the request.
        let request = unsafe { peer.start_send(&Readable::bytes(permit, &bytes)?, false) }?;
        self.letters().sending.push(Sending { request, _bytes: bytes });
        Ok(())
    }

    /// Fetches the letters that have come, for [`take`](Self::take) to find.
    pub(crate) fn collect(&self, permit: Permit) -> Result<()> {
        let anybody = self.comm.comm(permit).peer(None, LETTER_TAG);
        let open = |mut message: Matched| {
            let mut bytes = Scratch::new(message.bytes());
            let (words, body) = message.receive_bytes(&mut bytes)?.split_at(size_of::<Subject>());
            let subject = std::array::from_fn(|nth| u64::from_ne_bytes(words.as_chunks().0[nth]));
            Ok(((message.source(), subject), body.to_vec()))
        };
        while let Some(((address, body), _)) = anybody.probe::<false, _>(open)? {
            self.letters().unread.insert(address, body);
        }
        Ok(())
    }

    /// The body of that letter, if it has been collected.
    pub(crate) fn take(&self, from: Rank, subject: Subject) -> Option<Vec<u8>> {
        self.letters().unread.remove(&(from, subject))
    }

    /// Whether MPI has done with every letter sent so far. It frees those that it has done with.
    pub(crate) fn has_sent_all(&self, permit: Permit) -> bool {
        let _lock = MpiLock::take();
        let mut letters = self.letters();
        letters.forget_sent(permit);
        letters.sending.is_empty()
    }
}
