//! Messages between ranks that have agreed on a collective. An outline goes ahead of each, so every
//! large block moves as one contiguous transfer into the memory that will own it.

use std::collections::VecDeque;
use std::iter;

use mpi::Rank;

use super::incoming::Landed;
use crate::codec::Outlined;
use crate::error::Result;
use crate::ffi::{BLOCK_TAG, COLLECTIVE_TAG, Comm, Matched, Readable, Request, Writable};
use crate::memory::{Byte, Scratch, Written};
use crate::tuning::Threshold;

/// Who sends to this rank.
#[derive(Clone, Copy)]
pub(crate) enum Senders {
    /// So many messages will come, from that rank or else from any.
    Known(usize, Option<Rank>),
    /// All ranks of the communicator say so. The end is found by the non-blocking consensus of
    /// Hoefler, Siebert and Lumsdaine.
    Unknown,
}

/// A message that has arrived with all its blocks.
pub(crate) struct Delivery {
    pub(crate) source: Rank,
    pub(crate) message: Outlined,
    written: Written,
}

impl Delivery {
    pub(crate) fn landed(self) -> Landed {
        Landed { landing: self.message.into_landing(), written: self.written, source: self.source }
    }
}

/// The messages whose outlines have come.
#[derive(Default)]
struct Arrivals {
    /// First, so that dropping waits before it frees the blocks.
    receiving: Vec<Request>,
    deliveries: Vec<Delivery>,
}

impl Arrivals {
    fn accept(
        &mut self,
        comm: Comm<'_>,
        mut outline: Matched,
        land: impl FnOnce(Rank, Scratch, Written) -> Outlined,
    ) -> Result<()> {
        let (source, mut bytes) = (outline.source, Scratch::new(outline.bytes));
        let written = outline.receive(Writable::bytes(comm.permit, &mut bytes)?)?;
        self.deliveries.push(Delivery { source, message: land(source, bytes, written), written });
        let (peer, delivery) = (comm.peer(Some(source), BLOCK_TAG), self.deliveries.last_mut());
        for block in delivery.expect("it was just pushed").message.blocks_mut() {
            // SAFETY: the block is on the heap, and `self` neither shows nor frees it before the
            // request is complete. The outline has given the size of what comes.
            self.receiving
                .push(unsafe { peer.start_receive(&Writable::bytes(comm.permit, block)?) }?);
        }
        Ok(())
    }
}

/// Sends each outline and its blocks to its rank on a private communicator, and returns what is sent
/// here, in which each sender's messages keep their order. `land` finds the memory for one.
pub(crate) fn trade<'p>(
    comm: Comm<'_>,
    outgoing: impl Iterator<Item = (Rank, &'p [Byte], impl Iterator<Item = &'p [Byte]>)>,
    senders: Senders,
    mut land: impl FnMut(Rank, Scratch, Written) -> Outlined,
) -> Result<Vec<Delivery>> {
    let (expected, source) = match senders {
        Senders::Known(count, source) => (count, source),
        Senders::Unknown => (usize::MAX, None),
    };
    let (outlines, mut arrivals) = (comm.peer(source, COLLECTIVE_TAG), Arrivals::default());
    let mut serve = || -> Result<()> {
        while arrivals.deliveries.len() < expected
            && outlines
                .probe::<false, _>(|outline| arrivals.accept(comm, outline, &mut land))?
                .is_some()
        {}
        Ok(())
    };
    let mut unsent = outgoing.flat_map(|(rank, outline, blocks)| {
        iter::once((rank, COLLECTIVE_TAG, outline))
            .chain(blocks.map(move |block| (rank, BLOCK_TAG, block)))
    });
    let mut sending = VecDeque::new();
    loop {
        // Open MPI searches all pending sends whenever it makes progress.
        let room = Threshold::PendingSends.get().max(1) - sending.len();
        for (rank, tag, bytes) in unsent.by_ref().take(room) {
            let synchronous = tag == COLLECTIVE_TAG && matches!(senders, Senders::Unknown);
            let region = Readable::bytes(comm.permit, bytes)?;
            // SAFETY: the bytes outlive this call, and so the request, whose drop waits.
            sending
                .push_back(unsafe { comm.peer(Some(rank), tag).start_send(&region, synchronous) }?);
        }
        let Some(mut oldest) = sending.pop_front() else { break };
        while oldest.complete(comm.permit, false)?.is_none() {
            serve()?;
        }
    }
    if matches!(senders, Senders::Unknown) {
        // The sends were synchronous, so once all ranks are here, every outline has been taken.
        comm.max_polling([0], serve)?;
    } else {
        while arrivals.deliveries.len() < expected {
            outlines.probe::<true, _>(|outline| arrivals.accept(comm, outline, &mut land))?;
        }
    }
    arrivals
        .receiving
        .iter_mut()
        .try_for_each(|block| block.complete(comm.permit, true).map(drop))?;
    Ok(arrivals.deliveries)
}
