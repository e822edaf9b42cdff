//! The exchange in which a rank names only its destinations.

use std::collections::BTreeMap;

use mpi::Rank;

use super::dense::PARCEL_BYTES;
use super::encode::Agreed;
use super::turn::Collective;
use crate::base::error::Result;
use crate::engine::transfer::{Senders, trade};
use crate::types::codec::{Encoded, Fresh, MpiMessage, Outlined};

impl Collective<'_> {
    /// Sends each message to its rank, and returns those sent here, sorted by sender. `messages`
    /// is an error if this rank's arguments are bad.
    pub(crate) fn exchange_sparsely<M: MpiMessage>(
        &self,
        call: &'static str,
        messages: Result<&[(Rank, M)]>,
    ) -> Result<Vec<(Rank, M)>> {
        let mut received = Vec::new();
        self.exchange_sparsely_into(call, messages, &mut received).map(|()| received)
    }

    /// As [`exchange_sparsely`](Self::exchange_sparsely), reusing the allocations of `received`.
    pub(crate) fn exchange_sparsely_into<M: MpiMessage>(
        &self,
        call: &'static str,
        messages: Result<&[(Rank, M)]>,
        received: &mut Vec<(Rank, M)>,
    ) -> Result<()> {
        let checked = messages.and_then(|messages| {
            messages.iter().try_for_each(|&(rank, _)| self.check_rank("destination", rank))?;
            Ok(messages)
        });
        let messages = checked.as_ref().copied().unwrap_or_default();
        let values = checked.map(|messages| messages.iter().map(|(_, value)| value));
        let wrap = |encoded| (Encoded::into_parcel(encoded, PARCEL_BYTES), 0);
        let destinations = messages.iter().map(|&(rank, _)| rank);
        let mut senders = Senders::Unknown;
        let agree = |terms, local, sizes| {
            let outgoing;
            (outgoing, senders) =
                self.agree_and_count::<M, _>(terms, local, destinations.clone())?;
            Ok((outgoing, sizes))
        };
        let Agreed { codec, outgoing, .. } =
            self.encode_and_agree((call, 0), values, wrap, agree)?;
        let sent =
            destinations.zip(&outgoing).map(|(to, parcel)| (to, parcel.outline(), parcel.blocks()));
        // A sender's earlier messages are the likeliest to have room for its new ones.
        let mut reusable = BTreeMap::<Rank, Vec<&mut M>>::new();
        for (source, value) in received.iter_mut().rev() {
            reusable.entry(*source).or_default().push(value);
        }
        let land =
            |source, outline| Outlined::new(outline, reusable.get_mut(&source).and_then(Vec::pop));
        let mut arrived = trade(**self, sent, senders, land)?;
        // Decoding runs users' code, so it waits until no other rank depends on this one. The sort
        // is stable, and MPI keeps the order of one sender's messages.
        arrived.sort_by_key(|message| message.source);
        received.truncate(arrived.len());
        received.reserve_exact(arrived.len() - received.len());
        arrived.into_iter().enumerate().try_for_each(|(index, message)| {
            let (source, message) = (message.source, message.landed());
            match received.get_mut(index) {
                Some((sender, value)) => {
                    *sender = source;
                    message.decode(codec, value, None)
                }
                None => Fresh::make(|fresh| message.decode(codec, fresh, None))
                    .map(|(value, ())| received.push((source, value))),
            }
        })
    }
}
