//! Gather, scatter, all-gather and all-to-all of messages, which differ only in who sends to whom.

use mpi::Rank;

use super::encode::Agreed;
use super::turn::Collective;
use crate::codec::{Encoded, MpiMessage, SendsAs, Slot, Step};
use crate::error::Result;
use crate::ffi::{Flow, Readable, Writable};
use crate::layout::short_name_of;
use crate::memory::{Byte, Scratch};
use crate::tuning::Threshold;

const SIZE_BYTES: usize = size_of::<usize>();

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
        let agreed = self.agree_to_send((call, flow.root()), values)?;
        let senders = self.shares(flow).1;
        received.reserve_exact(senders.saturating_sub(received.len()));
        let for_all = (agreed.largest + SIZE_BYTES).saturating_mul(self.size);
        if agreed.largest >= Threshold::DenseBytes.get() || for_all > i32::MAX as usize {
            self.in_place(flow, &agreed, received)
        } else if for_all > Threshold::PaddedBytes.get() {
            self.side_by_side(flow, &agreed, received)
        } else {
            self.padded(flow, &agreed, received)
        }?;
        received.truncate(senders);
        Ok(())
    }

    /// Turns the sizes of this rank's outgoing shares into those of its incoming ones.
    pub(super) fn exchange_sizes(
        &self,
        flow: Flow,
        sizes: impl Iterator<Item = usize>,
    ) -> Result<Vec<usize>> {
        let (sends, receives) = self.shares(flow);
        let (mut from, mut to) = (Scratch::new(0), Scratch::new(receives * SIZE_BYTES));
        from.extend(sizes.flat_map(usize::to_ne_bytes).map(Byte::new));
        let from = Readable::in_shares(self.permit, &from, sends)?;
        let written =
            self.move_equal(flow, &from, Writable::in_shares(self.permit, &mut to, receives)?)?;
        Ok(written
            .plain(&to)
            .as_chunks()
            .0
            .iter()
            .map(|size| usize::from_ne_bytes(*size))
            .collect())
    }

    /// Each message follows its size in a share that would hold the largest, which takes one step.
    fn padded<M: MpiMessage>(
        &self,
        flow: Flow,
        agreed: &Agreed<'_, M>,
        received: &mut Vec<M>,
    ) -> Result<()> {
        let ((sends, receives), share) = (self.shares(flow), SIZE_BYTES + agreed.largest);
        let (mut from, mut to) = (Scratch::new(sends * share), Scratch::new(receives * share));
        from.clear();
        for (nth, encoded) in agreed.outgoing.iter().enumerate() {
            from.extend(encoded.len().to_ne_bytes().map(Byte::new));
            encoded.pieces().for_each(|piece| from.extend_from_slice(piece));
            from.resize((nth + 1) * share, Byte::new(0));
        }
        let from = Readable::in_shares(self.permit, &from, sends)?;
        let written =
            self.move_equal(flow, &from, Writable::in_shares(self.permit, &mut to, receives)?)?;
        to.chunks(share).enumerate().try_for_each(|(index, share)| {
            let (size, message) = share.split_at(SIZE_BYTES);
            let size = usize::from_ne_bytes(written.plain(size).try_into().expect("it is a size"));
            blame::<M>(
                flow,
                index,
                agreed.codec.decode(&message[..size], written, Slot { vector: received, index }),
            )
        })
    }

    /// The messages are copied into one buffer, for MPI's `v` collectives.
    fn side_by_side<M: MpiMessage>(
        &self,
        flow: Flow,
        Agreed { codec, outgoing, .. }: &Agreed<'_, M>,
        received: &mut Vec<M>,
    ) -> Result<()> {
        // In an all-to-all, a rank's share for itself need not go through MPI.
        let own = matches!(flow, Flow::AllToAll).then_some(self.rank as usize);
        let size_of = |(index, encoded): (usize, &Encoded<'_>)| {
            if Some(index) == own { 0 } else { encoded.len() }
        };
        let from_sizes = Vec::from_iter(outgoing.iter().enumerate().map(size_of));
        let sizes = self.exchange_sizes(flow, from_sizes.iter().copied())?;
        let sent = outgoing.iter().zip(&from_sizes).filter(|(_, size)| **size > 0);
        let from = Scratch::joining(sent.flat_map(|(encoded, _)| encoded.pieces()));
        let mut to = Scratch::new(sizes.iter().sum());
        let written = self.move_uneven(flow, (&from, &from_sizes), (&mut to, &sizes))?;
        let mut rest = &to[..];
        sizes.into_iter().enumerate().try_for_each(|(index, size)| {
            let (message, slot) = (
                rest.split_off(..size).expect("the buffer holds every share"),
                Slot { vector: received, index },
            );
            let decoded = if Some(index) == own {
                codec.decode_own(&outgoing[index], slot)
            } else {
                codec.decode(message, written, slot)
            };
            blame::<M>(flow, index, decoded)
        })
    }

    /// Only `MPI_Alltoallw` takes a datatype for each rank, so only it can reach blocks where they
    /// lie, and shares past 2 GiB. A rank's share for itself does not go through it.
    fn in_place<M: MpiMessage>(
        &self,
        flow: Flow,
        Agreed { codec, outgoing, .. }: &Agreed<'_, M>,
        received: &mut Vec<M>,
    ) -> Result<()> {
        let (me, sizes) =
            (self.rank as usize, self.exchange_sizes(flow, outgoing.iter().map(Encoded::len))?);
        let regions =
            outgoing.iter().map(|encoded| Readable::pieces(self.permit, encoded.pieces()));
        let regions = regions.collect::<Result<Vec<_>>>()?;
        let from = Vec::from_iter(
            (0..self.size).map(|rank| Some(&regions[flow.share(me, rank).filter(|_| rank != me)?])),
        );
        let land = |(index, size)| {
            (flow.sender(index) != me)
                .then(|| codec.landing(size, &mut Slot { vector: received, index }))
        };
        let mut landings = Vec::from_iter(sizes.into_iter().enumerate().map(land));
        let mut to = Vec::from_iter((0..self.size).map(|_| None));
        for (index, landing) in landings.iter_mut().enumerate() {
            let pieces = landing.as_mut().map(|landing| landing.pieces().into_iter());
            to[flow.sender(index)] =
                pieces.map(|pieces| Writable::pieces(self.permit, pieces)).transpose()?;
        }
        let written = self.move_pieces(&from, to)?;
        landings.into_iter().enumerate().try_for_each(|(index, landing)| {
            let slot = Slot { vector: received, index };
            let decoded = match landing {
                Some(mut landing) => codec.decode_landed(&mut landing, written, slot),
                None => codec.decode_own(
                    &outgoing[flow.share(me, me).expect("it is among its senders")],
                    slot,
                ),
            };
            blame::<M>(flow, index, decoded)
        })
    }
}

fn blame<M>(flow: Flow, index: usize, decoded: Step<()>) -> Result<()> {
    decoded.map_err(|fault| fault.blame(short_name_of::<M>(), flow.sender(index) as Rank, None))
}
