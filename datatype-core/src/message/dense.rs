//! Gather, scatter, all-gather and all-to-all, which differ only in who sends to whom.

use mpi::Rank;

use super::agreement::{Agreed, agree};
use super::transport::{blame, writable};
use crate::codec::{Encoded, Landing, MpiMessage, Slot};
use crate::error::Result;
use crate::memory::Scratch;
use crate::raw::{Group, Parts, Pattern};

/// While every message is smaller, all are packed side by side for MPI's `v` collectives.
const IN_PLACE_BYTES: usize = 32 << 10;

/// Collective: sends `values` by `pattern`, and returns what this rank receives, in rank order.
/// There must be as many values as the pattern has parts for this rank, or an error.
pub(super) fn exchange<M: MpiMessage>(
    group: Group<'_>,
    pattern: Pattern,
    values: Result<&[M]>,
) -> Result<Vec<M>> {
    let mut received = Vec::new();
    exchange_into(group, pattern, values, &mut received).map(|()| received)
}

/// As [`exchange`], reusing the allocations of `received` and its elements.
pub(super) fn exchange_into<M: MpiMessage>(
    group: Group<'_>,
    pattern: Pattern,
    values: Result<&[M]>,
    received: &mut Vec<M>,
) -> Result<()> {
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
    let senders = sizes.len();
    received.reserve_exact(senders.saturating_sub(received.len()));
    let largest = agreed.largest;
    if largest >= IN_PLACE_BYTES || largest.saturating_mul(group.size) > i32::MAX as usize {
        in_place(group, pattern, &agreed, &sizes, received)
    } else {
        packed(group, pattern, &agreed, [outgoing_sizes, sizes], received)
    }?;
    received.truncate(senders);
    Ok(())
}

/// The ranks that send to this one, in order.
fn senders(group: Group<'_>, pattern: Pattern) -> impl Iterator<Item = usize> {
    let me = group.rank as usize;
    (0..group.size).filter(move |&sender| pattern.part(sender, me).is_some())
}

fn packed<M: MpiMessage>(
    group: Group<'_>,
    pattern: Pattern,
    Agreed { codec, outgoing, .. }: &Agreed<'_, M>,
    [mut outgoing_sizes, mut sizes]: [Vec<usize>; 2],
    received: &mut Vec<M>,
) -> Result<()> {
    // In an all-to-all, a rank's part for itself need not go through MPI.
    let own = matches!(pattern, Pattern::AllToAll).then_some(group.rank as usize);
    if let Some(own) = own {
        (outgoing_sizes[own], sizes[own]) = (0, 0);
    }
    let mut packed = Scratch::new(outgoing_sizes.iter().sum());
    packed.clear();
    for (_, encoded) in outgoing.iter().enumerate().filter(|&(index, _)| Some(index) != own) {
        encoded.pieces().for_each(|piece| packed.extend_from_slice(piece));
    }
    let mut staged = Scratch::new(sizes.iter().sum());
    // SAFETY: the sizes were exchanged by this pattern, but for the part that this rank has left
    // out of both sides, and the buffers were made from them.
    unsafe { group.exchange_packed(pattern, (&packed, &outgoing_sizes), (&mut staged, &sizes)) }?;
    let mut rest = &staged[..];
    for (index, sender) in senders(group, pattern).enumerate() {
        let message = rest.split_off(..sizes[index]).expect("the buffer holds every part");
        let slot = Slot { vector: received, index };
        // SAFETY: this rank has encoded an `M`, and MPI has filled the buffer.
        let decoded = unsafe {
            if Some(sender) == own {
                codec.decode_own(&outgoing[sender], slot)
            } else {
                codec.decode(message, slot)
            }
        };
        blame::<M, _>(sender as Rank, None, decoded)?;
    }
    Ok(())
}

/// Only `MPI_Alltoallw` takes a datatype for each rank, so only it can reach blocks where they
/// lie, and parts past 2 GiB. A rank's part for itself does not go through it.
fn in_place<M: MpiMessage>(
    group: Group<'_>,
    pattern: Pattern,
    Agreed { codec, outgoing, .. }: &Agreed<'_, M>,
    sizes: &[usize],
    received: &mut Vec<M>,
) -> Result<()> {
    let me = group.rank as usize;
    let (mut sends, mut receives) = (Parts::empty(group), Parts::empty(group));
    for (index, encoded) in outgoing.iter().enumerate() {
        let receivers = match pattern {
            Pattern::Gather(root) => root as usize..root as usize + 1,
            Pattern::AllGather => 0..group.size,
            Pattern::Scatter(_) | Pattern::AllToAll => index..index + 1,
        };
        if receivers != (me..me + 1) {
            let others = receivers.filter(|&receiver| receiver != me);
            sends.set(group, others, encoded.pieces().map(std::ptr::from_ref))?;
        }
    }
    let land = |(index, sender)| {
        let mut slot = Slot { vector: received, index };
        (sender, (sender != me).then(|| codec.landing(sizes[index], &mut slot)))
    };
    let mut landings: Vec<(usize, Option<Landing>)> =
        senders(group, pattern).enumerate().map(land).collect();
    for (sender, landing) in &mut landings {
        if let Some(landing) = landing {
            receives.set(group, [*sender], writable(landing).into_iter())?;
        }
    }
    // SAFETY: the messages and landings are alive, and each landing has its sender's size. This
    // rank's own part is empty on both sides.
    unsafe { group.exchange_in_place(&sends, &mut receives) }?;
    for (index, (sender, landing)) in landings.into_iter().enumerate() {
        let slot = Slot { vector: received, index };
        // SAFETY: MPI has filled the landing, and this rank has encoded an `M`.
        let decoded = unsafe {
            match landing {
                Some(mut landing) => codec.decode_landed(&mut landing, slot),
                None => {
                    let own = pattern.part(me, me).expect("this rank is among its senders");
                    codec.decode_own(&outgoing[own], slot)
                }
            }
        };
        blame::<M, _>(sender as Rank, None, decoded)?;
    }
    Ok(())
}
