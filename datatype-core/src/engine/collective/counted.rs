//! The exchange in which a rank names only its destinations, and the agreement counts the messages
//! for each rank. That spares the round which otherwise finds the end.

use std::collections::BTreeMap;

use mpi::Rank;

use super::agreement::{Extremes, Terms};
use super::dense::PARCEL_BYTES;
use super::encode::Agreed;
use super::tally::Cargo;
use super::turn::Collective;
use crate::base::error::Result;
use crate::base::memory::{Byte, assume_initialised};
use crate::engine::ffi::Combine;
use crate::engine::transfer::{Senders, trade};
use crate::types::codec::{Encoded, Fresh, MpiMessage, Outlined};

/// A count has one byte, and this stands for all that are too large for it.
const MANY: u8 = u8::MAX;

impl Collective<'_> {
    /// Sends each message to its rank, and leaves those sent here in `received`, sorted by sender,
    /// reusing its allocations.
    pub(crate) fn exchange_counted<M: MpiMessage>(
        &self,
        call: &'static str,
        messages: &[(Rank, M)],
        received: &mut Vec<(Rank, M)>,
    ) -> Result<()> {
        let destinations = messages.iter().map(|&(rank, _)| rank);
        let checked =
            destinations.clone().try_for_each(|rank| self.check_rank("destination", rank));
        let values = checked.map(|()| messages.iter().map(|(_, value)| value));
        let wrap = |encoded| (Encoded::into_parcel(encoded, PARCEL_BYTES), 0);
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

    /// As [`agree`](Self::agree). It also tells how many of all ranks' `destinations` are this rank, if
    /// the hold has a byte for each rank and none gets [`MANY`].
    fn agree_and_count<M, V>(
        &self,
        terms: Terms,
        local: Result<V>,
        destinations: impl Iterator<Item = Rank>,
    ) -> Result<(V, Senders)> {
        let (ranks, mut ballot) = (self.size(), self.blank_ballot());
        let counts = ballot.room().get_mut(..ranks).filter(|_| local.is_ok());
        let has_counts = counts.is_some();
        if let Some(counts) = counts {
            for rank in destinations {
                // SAFETY: a blank hold is all zeros.
                unsafe { add_to(&mut counts[rank as usize], 1) };
            }
        }
        let combine = &mut AddCounts;
        let cargo = has_counts.then_some(Cargo { len: ranks, combine });
        // SAFETY: each rank's counts have been written.
        let (value, _) = unsafe {
            self.agree_with_cargo::<M, _>(terms, local, Extremes::NONE, &mut ballot, cargo, |_| {
                ranks
            })
        }?;
        // SAFETY: they are sums of those counts.
        let counts = has_counts.then(|| unsafe { assume_initialised(&ballot.arrived()[..ranks]) });
        let own = counts.filter(|all| !all.contains(&MANY)).map(|all| all[self.rank() as usize]);
        Ok((value, own.map_or(Senders::Unknown, |count| Senders::Known(count.into(), None))))
    }
}

struct AddCounts;

// SAFETY: any byte is a count.
unsafe impl Combine for AddCounts {
    unsafe fn combine(&mut self, left: &[Byte], right: &mut [Byte]) -> Result<()> {
        for (more, count) in left.iter().zip(right) {
            // SAFETY: the caller's promise, and counts have no padding.
            unsafe { add_to(count, more.assume_init()) };
        }
        Ok(())
    }
}

/// # Safety
/// The count has been written.
#[inline]
unsafe fn add_to(count: &mut Byte, more: u8) {
    // SAFETY: the caller's promise.
    count.write(unsafe { count.assume_init() }.saturating_add(more));
}
