//! Gather, scatter, all-gather and all-to-all, which differ only in who sends to whom.

use mpi::Rank;

use super::agreement::{Agreed, agree};
use super::transport::{blame, writable};
use crate::codec::{Encoded, Fresh, Landing, MpiMessage};
use crate::error::Result;
use crate::raw::{Group, Parts, Pattern};
use crate::scratch::Scratch;

/// While every message is smaller, all are packed side by side for MPI's `v` collectives.
const IN_PLACE_BYTES: usize = 32 << 10;

/// Collective: sends `values` by `pattern`, and returns what this rank receives, in rank order.
/// There must be as many values as the pattern has parts for this rank, or an error.
pub(super) fn exchange<M: MpiMessage>(
    group: Group<'_>,
    pattern: Pattern,
    values: Result<&[M]>,
) -> Result<Vec<M>> {
    let call = match pattern {
        Pattern::Gather(root) => ("gather_messages", root),
        Pattern::Scatter(root) => ("scatter_messages", root),
        Pattern::AllGather => ("all_gather_messages", 0),
        Pattern::AllToAll => ("all_to_all_messages", 0),
    };
    let mut sizes = None;
    let agreed = agree(group, call, values, |outgoing, ballot| {
        if !matches!(pattern, Pattern::AllToAll) {
            return group.max(ballot);
        }
        let size_for = |rank: usize| outgoing.get(rank).map_or(0, Encoded::len);
        let (incoming, most) = group.exchange_sizes_and_ballots(size_for, ballot)?;
        sizes = Some(incoming);
        Ok(most)
    })?;
    let outgoing_sizes: Vec<usize> = agreed.outgoing.iter().map(Encoded::len).collect();
    let sizes = sizes.map_or_else(|| group.exchange_sizes(pattern, &outgoing_sizes), Ok)?;
    let me = group.rank as usize;
    let senders = (0..group.size).filter(|&sender| pattern.part(sender, me).is_some());
    let incoming = senders.zip(sizes.iter().copied());

    let Agreed { codec, outgoing, largest } = &agreed;
    if *largest >= IN_PLACE_BYTES || largest.saturating_mul(group.size) > i32::MAX as usize {
        return in_place(group, pattern, &agreed, incoming);
    }
    let packed = Scratch::joining(outgoing.iter().flat_map(Encoded::pieces));
    let mut staged = Scratch::new(sizes.iter().sum());
    // SAFETY: the sizes were exchanged by this pattern, and the buffers made from them.
    unsafe { group.exchange_packed(pattern, (&packed, &outgoing_sizes), (&mut staged, &sizes)) }?;
    let mut rest = &staged[..];
    let decode = |(sender, size): (usize, usize)| {
        let message = rest.split_off(..size).expect("the buffer holds every part");
        // SAFETY: MPI has filled the buffer.
        blame::<M, _>(sender as Rank, None, unsafe { codec.decode(message, Fresh) })
    };
    incoming.map(decode).collect()
}

/// Only `MPI_Alltoallw` takes a datatype for each rank, so only it can reach blocks where they
/// lie, and parts past 2 GiB.
fn in_place<M: MpiMessage>(
    group: Group<'_>,
    pattern: Pattern,
    Agreed { codec, outgoing, .. }: &Agreed<'_, M>,
    incoming: impl Iterator<Item = (usize, usize)>,
) -> Result<Vec<M>> {
    let (mut sent, mut received) = (Parts::empty(group), Parts::empty(group));
    for (index, encoded) in outgoing.iter().enumerate() {
        let receivers = match pattern {
            Pattern::Gather(root) => root as usize..root as usize + 1,
            Pattern::AllGather => 0..group.size,
            Pattern::Scatter(_) | Pattern::AllToAll => index..index + 1,
        };
        sent.set(group, receivers, encoded.pieces().map(std::ptr::from_ref))?;
    }
    let mut landings: Vec<(usize, Landing)> =
        incoming.map(|(sender, size)| (sender, codec.landing(size, &mut Fresh))).collect();
    for (sender, landing) in &mut landings {
        received.set(group, [*sender], writable(landing).into_iter())?;
    }
    // SAFETY: the messages and landings are alive, and each landing has its sender's size.
    unsafe { group.exchange_in_place(&sent, &mut received) }?;
    let decode = |(sender, mut landing)| {
        // SAFETY: MPI has filled the landing.
        blame::<M, _>(sender as Rank, None, unsafe { codec.decode_landed(&mut landing, Fresh) })
    };
    landings.into_iter().map(decode).collect()
}
