//! The exchange in which a rank names only its destinations.

use mpi::Rank;

use super::encode::Agreed;
use super::turn::Collective;
use crate::codec::{Encoded, Fresh, MpiMessage, Outlined};
use crate::error::Result;
use crate::transfer::{Senders, trade};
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
        let wrap = |encoded| (Encoded::into_parcel(encoded, Threshold::DenseBytes.get()), 0);
        let Agreed { codec, outgoing, .. } = self.agree_to_send((call, 0), values, wrap)?;
        let sent = messages
            .iter()
            .zip(&outgoing)
            .map(|((rank, _), parcel)| (*rank, parcel.outline(), parcel.blocks()));
        let land = |_, outline, written| Outlined::new::<M>(outline, written, None);
        let mut arrived = trade(self.private()?.comm(self.permit), sent, Senders::Unknown, land)?;
        // Decoding runs users' code, so it waits until no other rank depends on this one. The sort
        // is stable, and MPI keeps the order of one sender's messages.
        arrived.sort_by_key(|message| message.source);
        let mut received = Vec::with_capacity(arrived.len());
        for message in arrived {
            let source = message.source;
            let decoded = Fresh::make(|fresh| message.landed().decode(codec, fresh, None));
            decoded.map(|(value, ())| received.push((source, value)))?;
        }
        Ok(received)
    }
}
