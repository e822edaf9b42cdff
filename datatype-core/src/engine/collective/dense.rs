//! Gather, scatter, all-gather and all-to-all of messages, which differ only in who sends to whom.

use std::mem;

use mpi::Rank;

use super::agreement::Extremes;
use super::encode::Agreed;
use super::totals::MOST_UNEVEN_BYTES;
use super::turn::Collective;
use crate::base::error::Result;
use crate::base::memory::{Byte, Scratch};
use crate::engine::ffi::{Comm, Flow};
use crate::engine::transfer::{Delivery, Senders, trade};
use crate::types::codec::{Encoded, MpiMessage, Outlined, Parcel, SendsAs, Step, Target, Targets};
use crate::types::layout::short_name_of;

const SIZE_BYTES: usize = size_of::<usize>();

/// From this size of its largest message, a collective moves large blocks by themselves.
pub(super) const PARCEL_BYTES: usize = 32 << 10;

/// A collective pads its messages to one size if that adds at most this many bytes for all ranks,
/// which spares the exchange of sizes.
const MOST_PADDING: usize = 8 << 10;

/// How the messages of a collective move. All ranks choose alike, from what they have agreed on.
#[derive(Debug, PartialEq)]
enum Round {
    Padded,
    SideBySide,
    Parcels,
}

impl Round {
    fn choose(Extremes { smallest, largest }: Extremes, ranks: usize) -> Self {
        let for_all = (largest + SIZE_BYTES).saturating_mul(ranks);
        let padding = for_all - smallest.min(largest).saturating_mul(ranks);
        if largest >= PARCEL_BYTES {
            Self::Parcels
        } else if padding > MOST_PADDING || for_all > MOST_UNEVEN_BYTES {
            Self::SideBySide
        } else {
            Self::Padded
        }
    }
}

impl Collective<'_> {
    /// Sends `values` by `flow`, and leaves what this rank receives in `received`, in rank order,
    /// reusing its allocations. There are as many values as this rank has shares, or an error.
    pub(crate) fn exchange<'a, M: MpiMessage, B: SendsAs<M> + ?Sized + 'a>(
        &self,
        call: &'static str,
        flow: Flow,
        values: Result<impl IntoIterator<Item = &'a B>>,
        received: &mut Vec<M>,
    ) -> Result<()> {
        let senders = self.shares(flow).1;
        received.reserve_exact(senders.saturating_sub(received.len()));
        self.exchange_into(call, flow, values, received).map(|()| received.truncate(senders))
    }

    /// As [`exchange`](Self::exchange), for targets that are as many as the senders, or can grow.
    pub(crate) fn exchange_into<'a, M: MpiMessage, B: SendsAs<M> + ?Sized + 'a>(
        &self,
        call: &'static str,
        flow: Flow,
        values: Result<impl IntoIterator<Item = &'a B>>,
        received: &mut impl Targets<M>,
    ) -> Result<()> {
        let agreed = self.agree_to_send((call, flow.root()), values, |encoded| {
            let len = encoded.len();
            (encoded, len)
        })?;
        match Round::choose(agreed.sizes, self.size()) {
            Round::Padded => self.padded(flow, &agreed, received),
            Round::SideBySide => self.side_by_side(flow, agreed, received),
            Round::Parcels => self.in_parcels(flow, agreed, received),
        }
    }

    /// Turns the sizes of this rank's outgoing shares into those of its incoming ones.
    pub(super) fn exchange_sizes(
        &self,
        flow: Flow,
        sizes: impl Iterator<Item = usize>,
    ) -> Result<Vec<usize>> {
        let (_, receives) = self.shares(flow);
        let (mut from, mut to) = (Scratch::new(0), Scratch::new(receives * SIZE_BYTES));
        from.extend(sizes.flat_map(usize::to_ne_bytes).map(Byte::new));
        let (sizes, _) = self.move_equal_bytes(flow, &from, &mut to)?.as_chunks();
        Ok(sizes.iter().map(|size| usize::from_ne_bytes(*size)).collect())
    }

    /// Each message follows its size in a share that would hold the largest, which takes one step.
    fn padded<M: MpiMessage>(
        &self,
        flow: Flow,
        agreed: &Agreed<M, Encoded<'_>>,
        received: &mut impl Targets<M>,
    ) -> Result<()> {
        let ((sends, receives), share) = (self.shares(flow), SIZE_BYTES + agreed.sizes.largest);
        let (mut from, mut to) = (Scratch::new(sends * share), Scratch::new(receives * share));
        from.clear();
        for (nth, encoded) in agreed.outgoing.iter().enumerate() {
            from.extend(encoded.len().to_ne_bytes().map(Byte::new));
            encoded.append_to(&mut from);
            from.resize((nth + 1) * share, Byte::new(0));
        }
        let arrived = self.move_equal_bytes(flow, &from, &mut to)?;
        arrived.chunks(share).enumerate().try_for_each(|(index, share)| {
            let (size, message) = share.split_first_chunk().expect("it starts with a size");
            let message = &message[..usize::from_ne_bytes(*size)];
            blame::<M>(flow, index, agreed.codec.decode(message, received.slot(index)))
        })
    }

    /// The messages are copied into one buffer, for MPI's `v` collectives, if they fit those.
    fn side_by_side<M: MpiMessage>(
        &self,
        flow: Flow,
        agreed: Agreed<M, Encoded<'_>>,
        received: &mut impl Targets<M>,
    ) -> Result<()> {
        // In an all-to-all, a rank's share for itself need not go through MPI.
        let own = matches!(flow, Flow::AllToAll).then_some(self.rank() as usize);
        let size_of = |(index, encoded): (usize, &Encoded<'_>)| {
            if Some(index) == own { 0 } else { encoded.len() }
        };
        let from_sizes = Vec::from_iter(agreed.outgoing.iter().enumerate().map(size_of));
        let sizes = self.exchange_sizes(flow, from_sizes.iter().copied())?;
        let sent_bytes: usize = from_sizes.iter().sum();
        let received_bytes: usize = sizes.iter().sum();
        let bound = agreed.sizes.largest.saturating_mul(self.size());
        if !self.all_fit(bound, sent_bytes.max(received_bytes))? {
            return self.in_parcels(flow, agreed, received);
        }
        let Agreed { codec, mut outgoing, .. } = agreed;
        let mut from = Scratch::new(sent_bytes);
        from.clear();
        for (encoded, _) in outgoing.iter().zip(&from_sizes).filter(|(_, size)| **size > 0) {
            encoded.append_to(&mut from);
        }
        let mut to = Scratch::new(received_bytes);
        let mut rest = self.move_uneven(flow, (&from, &from_sizes), (&mut to, &sizes))?;
        sizes.into_iter().enumerate().try_for_each(|(index, size)| {
            let (message, slot) = (
                rest.split_off(..size).expect("the buffer holds every share"),
                received.slot(index),
            );
            let decoded = if Some(index) == own {
                let parcel = mem::take(&mut outgoing[index]).into_parcel(0);
                // SAFETY: `agree_to_send` has encoded it with such a codec.
                unsafe { codec.decode_own(&parcel, slot) }
            } else {
                codec.decode(message, slot)
            };
            blame::<M>(flow, index, decoded)
        })
    }

    /// Large blocks move from where they lie to where they stay. A rank's own share bypasses MPI.
    fn in_parcels<M: MpiMessage>(
        &self,
        flow: Flow,
        Agreed { codec, outgoing, .. }: Agreed<M, Encoded<'_>>,
        received: &mut impl Targets<M>,
    ) -> Result<()> {
        let (me, private, receives) = (self.rank() as usize, self.private()?, self.shares(flow).1);
        let (comm, own) = (private.comm(self.permit()), flow.share(me, me));
        let parcels =
            Vec::from_iter(outgoing.into_iter().map(|encoded| encoded.into_parcel(PARCEL_BYTES)));
        let mut arrived = if matches!(flow, Flow::AllGather) {
            pass_round(comm, &parcels[0], received)?
        } else {
            // Each rank starts with another, so that none is everybody's first.
            let sent = (1..self.size()).map(|step| (me + step) % self.size()).filter_map(|rank| {
                let parcel = &parcels[flow.share(me, rank)?];
                Some((rank as Rank, parcel.outline(), parcel.blocks()))
            });
            let senders = Senders::Known(receives - usize::from(own.is_some()), None);
            trade(comm, sent, senders, |source, outline| {
                let index = if matches!(flow, Flow::Scatter(_)) { 0 } else { source as usize };
                Outlined::new(outline, received.slot(index).existing())
            })?
        };
        // Decoding runs users' code, so it waits until no other rank depends on this one.
        arrived.sort_unstable_by_key(|message| message.source);
        let mut arrived = arrived.into_iter();
        (0..receives).try_for_each(|index| {
            let slot = received.slot(index);
            match own.filter(|_| flow.sender(index) == me) {
                Some(own) => {
                    // SAFETY: `agree_to_send` has encoded it with such a codec.
                    let decoded = unsafe { codec.decode_own(&parcels[own], slot) };
                    blame::<M>(flow, index, decoded)
                }
                None => {
                    arrived.next().expect("each sender sent one").landed().decode(codec, slot, None)
                }
            }
        })
    }
}

/// Bruck's all-gather, which gives the messages of the other ranks. In each round a rank passes on
/// those that it has, and so doubles them.
fn pass_round<M: MpiMessage>(
    comm: Comm<'_>,
    own: &Parcel<'_>,
    targets: &mut impl Targets<M>,
) -> Result<Vec<Delivery>> {
    let after = |steps: usize| ((comm.rank() as usize + steps) % comm.size()) as Rank;
    let mut others: Vec<Delivery> = Vec::with_capacity(comm.size() - 1);
    while others.len() + 1 < comm.size() {
        let held = others.len() + 1;
        let (count, to) = (held.min(comm.size() - held), after(comm.size() - held));
        let passed = others[..count - 1]
            .iter()
            .map(Delivery::message)
            .map(|message| (message.outline(), Vec::from_iter(message.blocks())));
        let sent = [(own.outline(), Vec::from_iter(own.blocks()))].into_iter().chain(passed);
        let sent = sent.map(|(outline, blocks)| (to, outline, blocks.into_iter()));
        let mut origins = (held..).map(after);
        let land = |_, outline| {
            let origin = origins.next().expect("they never end") as usize;
            Outlined::new(outline, targets.slot(origin).existing())
        };
        let arrived = trade(comm, sent, Senders::Known(count, Some(after(held))), land)?;
        for mut message in arrived {
            message.source = after(others.len() + 1);
            others.push(message);
        }
    }
    Ok(others)
}

fn blame<M>(flow: Flow, index: usize, decoded: Step<()>) -> Result<()> {
    decoded.map_err(|fault| fault.blame(short_name_of::<M>(), flow.sender(index) as Rank, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// That round then asks for the ranks' real totals.
    #[test]
    fn many_ranks_alone_do_not_turn_short_messages_into_parcels() {
        let longest = PARCEL_BYTES - 1;
        let ranks = 2 * MOST_UNEVEN_BYTES / longest;
        for smallest in [2, longest] {
            let sizes = Extremes { smallest, largest: longest };
            assert_eq!(Round::choose(sizes, ranks), Round::SideBySide);
        }
    }
}
