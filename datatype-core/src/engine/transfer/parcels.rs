//! Messages between ranks that have agreed on a collective. An outline goes ahead of each, so every
//! large block moves as one contiguous transfer into the memory that will own it.

use std::collections::VecDeque;
use std::iter;

use mpi::{Rank, Tag};

use super::incoming::Landed;
use super::outgoing::Payload;
use super::pending::{Arriving, Pending};
use crate::base::error::Result;
use crate::base::memory::{Byte, Filled};
use crate::engine::ffi::{Comm, Matched};
use crate::types::codec::Outlined;

/// How many sends of a collective are under way at once.
pub(crate) const PENDING_SENDS: usize = 64;

/// One tag serves all collectives on a private communicator, since the agreement keeps them apart.
pub(crate) const COLLECTIVE_TAG: Tag = 0;
/// The large blocks of their messages, which no probe for a message may find.
const BLOCK_TAG: Tag = 1;
/// Partial results. They may be the next agreement's, and come while a rank still probes for messages.
pub(crate) const REDUCTION_TAG: Tag = 2;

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
    message: Outlined,
}

impl Delivery {
    pub(crate) fn message(&self) -> &Outlined {
        &self.message
    }

    pub(crate) fn landed(self) -> Landed {
        // SAFETY: only `trade` makes a delivery, once it has waited for every block.
        Landed { message: unsafe { self.message.assume_filled() }, source: self.source }
    }
}

/// Sends each outline and its blocks to its rank on a private communicator, and returns what is sent
/// here, in which each sender's messages keep their order. `land` finds the memory for one.
pub(crate) fn trade<'p>(
    comm: Comm<'_>,
    outgoing: impl Iterator<Item = (Rank, &'p [Byte], impl Iterator<Item = &'p [Byte]>)>,
    senders: Senders,
    mut land: impl FnMut(Rank, Filled) -> Outlined,
) -> Result<Vec<Delivery>> {
    let (expected, source) = match senders {
        Senders::Known(count, source) => (count, source),
        Senders::Unknown => (usize::MAX, None),
    };
    let (outlines, mut arrivals) = (comm.peer(source, COLLECTIVE_TAG), Vec::new());
    let mut accept = |mut outline: Matched<'_>| {
        let source = outline.source();
        let outline = Filled::by(outline.bytes(), |room| outline.receive_bytes(room))?;
        let blocks = comm.peer(Some(source), BLOCK_TAG);
        Ok((source, Arriving::start(blocks, land(source, outline))?))
    };
    let mut serve = || -> Result<()> {
        while arrivals.len() < expected
            && let Some((arrival, _)) = outlines.probe::<false, _>(&mut accept)?
        {
            arrivals.push(arrival);
        }
        Ok(())
    };
    let mut unsent = outgoing.flat_map(|(rank, outline, blocks)| {
        iter::once((rank, COLLECTIVE_TAG, outline))
            .chain(blocks.map(move |block| (rank, BLOCK_TAG, block)))
    });
    mpi::request::scope(|scope| -> Result<()> {
        let mut sending = VecDeque::new();
        loop {
            // Open MPI searches all pending sends whenever it makes progress.
            let room = PENDING_SENDS - sending.len();
            for (rank, tag, bytes) in unsent.by_ref().take(room) {
                let synchronous = tag == COLLECTIVE_TAG && matches!(senders, Senders::Unknown);
                let peer = comm.peer(Some(rank), tag);
                sending.push_back(Pending::send(scope, peer, Payload::Bytes(bytes), synchronous)?);
            }
            let Some(mut oldest) = sending.pop_front() else { return Ok(()) };
            while oldest.test()?.is_none() {
                serve()?;
            }
        }
    })?;
    if matches!(senders, Senders::Unknown) {
        // The sends were synchronous, so once all ranks are here, every outline has been taken.
        comm.max_polling([0], serve)?;
    } else {
        while arrivals.len() < expected {
            arrivals.push(outlines.wait(&mut accept)?.0);
        }
    }
    let deliver = |(source, blocks): (_, Arriving)| {
        Ok(Delivery { source, message: blocks.wait(comm.permit())? })
    };
    arrivals.into_iter().map(deliver).collect()
}
