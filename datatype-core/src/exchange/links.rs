//! Both directions of a plan, apart from its element type.

use std::collections::BTreeMap;
use std::sync::Arc;

use mpi::Rank;

use super::channel::Channel;
use super::direction::{Direction, Directions};
use super::lending::SourceCells;
use super::link_shapes::InPlace;
use super::one_way::OneWay;
use super::step::{Delivery, PlanStep};
use crate::error::Result;
use crate::ffi::{Comm, Permit, PrivateComm};

/// How a plan's cells reach a neighbour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// The neighbour is this rank, so they are just copied.
    Local,
    /// They are packed into memory that both ranks share, and unpacked from there.
    SharedMemory,
    /// In a message that MPI reads or writes where they lie.
    Datatype,
    /// In a message that is packed in a buffer.
    Packed,
    /// No plan gives this.
    #[deprecated = "a plan chooses its route when it is built"]
    Measuring,
}

/// A rank that a plan exchanges cells with. See [`Exchange::neighbours`](crate::Exchange::neighbours).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Neighbour {
    /// Its rank in the plan's communicator.
    pub rank: Rank,
    /// How many elements an update sends to it.
    pub sent: usize,
    /// How many elements an update receives from it.
    pub received: usize,
    /// How an update sends them, or if it sends none, how it receives them.
    pub transport: Transport,
}

pub(super) struct Links {
    ways: Directions<OneWay>,
    /// `None` once the links have closed.
    pub(super) comm: Option<Arc<PrivateComm>>,
    /// An update has been started, and not completed.
    is_pending: bool,
}

#[inline]
fn open(comm: &Option<Arc<PrivateComm>>, permit: Permit) -> Comm<'_> {
    comm.as_ref().expect("links close only with their plan or with MPI").comm(permit)
}

impl Links {
    pub(super) fn new(ways: Directions<OneWay>, comm: Arc<PrivateComm>) -> Self {
        Self { ways, comm: Some(comm), is_pending: false }
    }

    /// Takes a whole step, backwards if it combines. Without a `source` it only lets the neighbours
    /// go on. If the two sides `may_meet`, it reads everything before it writes.
    pub(super) fn step(
        &mut self,
        permit: Permit,
        source: Option<&SourceCells<'_>>,
        delivery: Delivery<'_>,
        may_meet: bool,
    ) -> Result<()> {
        self.settle(permit);
        let way = match delivery {
            Delivery::Combine(_) => &mut self.ways.backward,
            _ => &mut self.ways.forward,
        };
        PlanStep::run(open(&self.comm, permit), source, delivery, |step| {
            step.is_deferred = may_meet;
            way.begin(step);
            way.complete(step);
        })
    }

    /// Starts an update.
    pub(super) fn start(&mut self, permit: Permit, source: Option<&SourceCells<'_>>) -> Result<()> {
        self.settle(permit);
        self.is_pending = true;
        let comm = open(&self.comm, permit);
        PlanStep::run(comm, source, Delivery::Nowhere, |step| self.ways.forward.begin(step))
    }

    /// Completes the update that has been started.
    pub(super) fn finish(&mut self, permit: Permit, delivery: Delivery<'_>) -> Result<()> {
        self.is_pending = false;
        PlanStep::run(open(&self.comm, permit), None, delivery, |step| {
            self.ways.forward.complete(step)
        })
    }

    /// Completes an update that nobody has finished, and discards what it brings.
    #[inline]
    fn settle(&mut self, permit: Permit) {
        if self.is_pending {
            _ = self.finish(permit, Delivery::Nowhere);
        }
    }

    /// The part of [`close`](Self::close) that takes no MPI call.
    pub(super) fn close_rings(&mut self) {
        self.ways.forward.close_rings();
        self.ways.backward.close_rings();
    }

    /// Gives up the links, and tells whether MPI has done with them. It never waits.
    pub(super) fn close(&mut self, permit: Permit) -> bool {
        self.close_rings();
        let mut is_closed = true;
        _ = PlanStep::run(open(&self.comm, permit), None, Delivery::Nowhere, |step| {
            for direction in Direction::BOTH {
                is_closed &= self.ways[direction].close(step);
            }
        });
        is_closed
    }

    /// In the order of their ranks.
    pub(super) fn neighbours(&self) -> Vec<Neighbour> {
        let (OneWay { outgoing, incoming, .. }, mut all) = (&self.ways.forward, BTreeMap::new());
        for link in incoming {
            let (rank, received) = (link.channel.rank, link.channel.chunks.len);
            let sent = link.own.as_ref().map_or(0, |own| own.chunks.len);
            let transport = transport(&link.channel);
            all.insert(rank, Neighbour { rank, sent, received, transport });
        }
        for link in outgoing {
            let (rank, sent) = (link.channel.rank, link.channel.chunks.len);
            let received = all.get(&rank).map_or(0, |known: &Neighbour| known.received);
            let transport = transport(&link.channel);
            all.insert(rank, Neighbour { rank, sent, received, transport });
        }
        all.into_values().collect()
    }
}

fn transport<const RECEIVES: bool>(channel: &Channel<RECEIVES>) -> Transport {
    match channel.line.as_ref().map(|line| line.in_place()) {
        _ if channel.ring.is_some() => Transport::SharedMemory,
        None => Transport::Local,
        Some(InPlace::No) => Transport::Packed,
        Some(_) => Transport::Datatype,
    }
}
