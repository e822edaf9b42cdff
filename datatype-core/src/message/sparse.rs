//! The exchange in which a rank names only its destinations.

use mpi::Rank;

use super::agreement::agree;
use super::transport::{Arrived, Outgoing};
use crate::codec::{Codec, Fresh, MpiMessage};
use crate::error::Result;
use crate::raw::{Group, Request, Round};

pub(super) fn exchange<M: MpiMessage>(
    group: Group<'_>,
    messages: &[(Rank, M)],
) -> Result<Vec<(Rank, M)>> {
    let session = group.session;
    let round = Round::begin(group)?;
    let checked = messages.iter().try_for_each(|&(rank, _)| group.check_rank("destination", rank));
    let values = checked.map(|()| messages.iter().map(|(_, value)| value));
    let mut arrived = Vec::new();
    agree(group, ("exchange_messages", 0), values, |encoded, ballot| {
        let outgoing = encoded.iter().map(|encoded| Outgoing::new(session, encoded));
        let outgoing = outgoing.collect::<Result<Vec<_>>>()?;
        let start = |(&(rank, _), outgoing): (_, &Outgoing)| {
            // SAFETY: `encoded` and `outgoing` outlive the request, which `finish` completes or drops.
            unsafe { round.peer(rank).start_synchronous_send(&outgoing.region) }
        };
        let sends = messages.iter().zip(&outgoing).map(start).collect::<Result<Vec<Request>>>()?;
        // A rank that cannot decode still takes its messages, so that their senders go on.
        let codec = Codec::<M>::new().ok();
        round.finish(sends, ballot, |incoming| {
            arrived.extend(
                codec
                    .map(|codec| Arrived::receive(session, codec, incoming, &mut Fresh))
                    .transpose()?,
            );
            Ok(())
        })
    })?;
    // Decoding runs users' code, so it waits until no other rank depends on this one. The sort is
    // stable, and MPI keeps the order of one sender's messages.
    arrived.sort_by_key(|message| message.status.source_rank());
    arrived
        .into_iter()
        .map(|message| Ok((message.status.source_rank(), message.decode(Fresh, None)?)))
        .collect()
}
