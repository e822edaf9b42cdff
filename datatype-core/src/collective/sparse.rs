//! The exchange in which a rank names only its destinations: the non-blocking consensus of Hoefler,
//! Siebert and Lumsdaine.

use std::collections::VecDeque;

use mpi::{Rank, request};

use super::encode::Agreed;
use super::turn::Collective;
use crate::codec::{Fresh, MpiMessage};
use crate::error::Result;
use crate::ffi::COLLECTIVE_TAG;
use crate::transfer::{Landed, Payload, Pending};
use crate::tuning::Threshold;

impl Collective<'_> {
    /// Sends each message to its rank, and returns those sent here, sorted by sender.
    pub(crate) fn exchange_sparsely<M: MpiMessage>(
        &self,
        call: &'static str,
        messages: &[(Rank, M)],
    ) -> Result<Vec<(Rank, M)>> {
        let checked =
            messages.iter().try_for_each(|&(rank, _)| self.check_rank("destination", rank));
        let values = checked.map(|()| messages.iter().map(|(_, value)| value));
        let Agreed { codec, outgoing, .. } = self.agree_to_send((call, 0), values)?;
        let private = self.private()?;
        let (comm, mut arrived) = (private.comm(self.permit), Vec::new());
        let mut serve = || -> Result<()> {
            let land = |message| Landed::receive(message, codec, &mut Fresh(&mut None));
            while let Some((landed, _)) = comm.peer(None, COLLECTIVE_TAG).probe::<false, _>(land)? {
                arrived.push(landed);
            }
            Ok(())
        };
        request::scope(|scope| {
            // Open MPI searches all pending sends whenever it makes progress.
            let (mut unsent, mut sending) = (messages.iter().zip(outgoing), VecDeque::new());
            loop {
                let room = Threshold::SparseSends.get().max(1) - sending.len();
                for ((rank, _), encoded) in unsent.by_ref().take(room) {
                    let peer = comm.peer(Some(*rank), COLLECTIVE_TAG);
                    sending.push_back(Pending::send(scope, peer, Payload::Encoded(encoded), true)?);
                }
                let Some(mut oldest) = sending.pop_front() else { return Result::<()>::Ok(()) };
                while oldest.test()?.is_none() {
                    serve()?;
                }
            }
        })?;
        // The sends were synchronous, so once all ranks are here, every message has been taken.
        comm.max_polling([0], serve)?;
        // Decoding runs users' code, so it waits until no other rank depends on this one. The sort
        // is stable, and MPI keeps the order of one sender's messages.
        arrived.sort_by_key(|message| message.source);
        let mut received = Vec::with_capacity(arrived.len());
        for message in arrived {
            let source = message.source;
            let decoded = Fresh::make(|fresh| message.decode(codec, fresh, None));
            decoded.map(|(value, ())| received.push((source, value)))?;
        }
        Ok(received)
    }
}
