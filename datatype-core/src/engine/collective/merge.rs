//! Reduction of messages, along a binomial tree.

use std::iter;

use mpi::Rank;

use super::agreement::Terms;
use super::panics::HeldPanic;
use super::turn::Collective;
use crate::base::error::{Error, Result};
use crate::engine::ffi::Comm;
use crate::engine::transfer::{COLLECTIVE_TAG, Landed, Payload, send};
use crate::types::codec::{Codec, Fresh, MpiMessage};
use crate::types::layout::short_name_of;

/// One rank's partial result. A rank without one still takes and sends its messages, as `None`, so
/// that all reach the closing agreement.
struct Partial<M> {
    value: Option<M>,
    codec: Codec<Option<M>>,
    error: Option<Error>,
    panic: HeldPanic,
}

impl Collective<'_> {
    /// Combines the ranks' values in rank order, for `root`, or for all if there is none.
    pub(crate) fn merge_messages<M: MpiMessage>(
        &self,
        call: &'static str,
        root: Option<Rank>,
        value: M,
        mut combine: impl FnMut(M, M) -> M,
    ) -> Result<Option<M>> {
        let codec = Codec::<M>::new().and_then(|_| Codec::<Option<M>>::new());
        let fingerprint = codec.as_ref().map_or(0, Codec::fingerprint);
        let terms = Terms { call, fingerprint, root: root.unwrap_or(0), len: 0 };
        let codec = self.agree::<M, _>(terms, codec)?;
        let (comm, rank) = (**self, self.rank() as usize);
        let mut partial =
            Partial { value: Some(value), codec, error: None, panic: HeldPanic::default() };
        // After the step of each distance, this rank holds twice as many ranks from itself on.
        let distances = iter::successors(Some(1), |distance| Some(2 * distance));
        for distance in distances.take_while(|&distance| distance < self.size()) {
            if rank & distance != 0 {
                partial.send_to(comm, rank - distance)?;
                break;
            }
            if rank + distance < self.size() {
                partial.receive_from(comm, rank + distance, |lower, higher| {
                    self.while_reducing(|| combine(lower, higher))
                })?;
            }
        }
        match root {
            Some(root @ 1..) if rank == 0 => partial.send_to(comm, root as usize)?,
            Some(root @ 1..) if self.rank() == root => {
                partial.receive_from(comm, 0, |_, all| all)?
            }
            _ => {}
        }
        let agreed = self.agree::<M, _>(terms, partial.error.map_or(Ok(()), Err));
        partial.panic.resume();
        let mut value = agreed.map(|()| partial.value.expect("no rank has failed"))?;
        if root.is_none() {
            self.broadcast_message(0, &mut value)?;
        }
        Ok(root.is_none_or(|root| root == self.rank()).then_some(value))
    }
}

impl<M: MpiMessage> Partial<M> {
    fn send_to(&mut self, comm: Comm<'_>, rank: usize) -> Result<()> {
        let (peer, codec) = (comm.peer(Some(rank as Rank), COLLECTIVE_TAG), self.codec);
        let value = self.value.take();
        let sent = self.attempt(|| codec.encode(&value)).map_or_else(|| codec.encode(&None), Ok);
        send(peer, Payload::Encoded(sent?))?;
        self.value = value;
        Ok(())
    }

    fn receive_from(
        &mut self,
        comm: Comm<'_>,
        rank: usize,
        combine: impl FnOnce(M, M) -> M,
    ) -> Result<()> {
        let (peer, codec, mut theirs) =
            (comm.peer(Some(rank as Rank), COLLECTIVE_TAG), self.codec, None);
        let (landed, _) =
            peer.wait(|message| Landed::receive(message, codec, &mut Fresh(&mut None)))?;
        let mine = self.value.take();
        let merged = self.attempt(|| {
            landed.decode(codec, Fresh(&mut theirs), None)?;
            Ok(mine.zip(theirs.flatten()).map(|(mine, theirs)| combine(mine, theirs)))
        });
        self.value = merged.flatten();
        Ok(())
    }

    /// Runs users' code, and keeps its first failure for when the other ranks can hear of it.
    fn attempt<V>(&mut self, work: impl FnOnce() -> Result<V>) -> Option<V> {
        let what = format!("merging `{}`", short_name_of::<M>());
        let outcome = self.panic.attempt(&what, work).flatten();
        outcome.map_err(|error| _ = self.error.get_or_insert(error)).ok()
    }
}
