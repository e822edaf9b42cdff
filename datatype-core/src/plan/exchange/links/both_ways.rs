//! Both directions of a plan, apart from its element type.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::channel::Channel;
use super::neighbour::{Neighbour, Transport};
use super::one_way::OneWay;
use crate::base::error::Result;
use crate::engine::ffi::{Comm, PrivateComm};
use crate::plan::exchange::cells::{InPlace, SourceCells};
use crate::plan::exchange::direction::{Direction, Directions};
use crate::plan::exchange::step::{Delivery, Step};
use crate::runtime::ffi::Permit;

pub(crate) struct Links {
    ways: Directions<OneWay>,
    /// `None` once the links have closed.
    pub(crate) comm: Option<Arc<PrivateComm>>,
    /// An update has been started, and not completed.
    is_pending: bool,
}

#[inline]
fn open(comm: &Option<Arc<PrivateComm>>, permit: Permit) -> Comm<'_> {
    comm.as_ref().expect("links close only with their plan or with MPI").comm(permit)
}

impl Links {
    pub(crate) fn new(ways: Directions<OneWay>, comm: Arc<PrivateComm>) -> Self {
        Self { ways, comm: Some(comm), is_pending: false }
    }

    /// Takes a whole step, backwards if it combines. Without a `source` it only lets the neighbours
    /// go on. If the two sides `may_meet`, it reads everything before it writes.
    pub(crate) fn step(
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
        Step::run(open(&self.comm, permit), source, delivery, |step| {
            step.is_deferred = may_meet;
            way.begin(step);
            way.complete(step);
        })
    }

    /// Starts an update.
    pub(crate) fn start(&mut self, permit: Permit, source: Option<&SourceCells<'_>>) -> Result<()> {
        self.settle(permit);
        self.is_pending = true;
        let comm = open(&self.comm, permit);
        Step::run(comm, source, Delivery::Nowhere, |step| self.ways.forward.begin(step))
    }

    /// Completes the update that has been started.
    pub(crate) fn finish(&mut self, permit: Permit, delivery: Delivery<'_>) -> Result<()> {
        self.is_pending = false;
        Step::run(open(&self.comm, permit), None, delivery, |step| self.ways.forward.complete(step))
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
    pub(crate) fn close(&mut self, permit: Permit) -> bool {
        self.close_rings();
        let mut is_closed = true;
        _ = Step::run(open(&self.comm, permit), None, Delivery::Nowhere, |step| {
            for direction in Direction::BOTH {
                is_closed &= self.ways[direction].close(step);
            }
        });
        is_closed
    }

    /// In the order of their ranks.
    pub(crate) fn neighbours(&self) -> Vec<Neighbour> {
        let OneWay { outgoing, incoming, .. } = &self.ways.forward;
        let mut all = BTreeMap::new();
        for link in incoming {
            let rank = link.channel.rank;
            let received = link.channel.chunks.len;
            let sent = link.own.as_ref().map_or(0, |own| own.chunks().len);
            let transport = transport(&link.channel);
            all.insert(rank, Neighbour { rank, sent, received, transport });
        }
        for link in outgoing {
            let rank = link.channel.rank;
            let sent = link.channel.chunks.len;
            let received = all.get(&rank).map_or(0, |known: &Neighbour| known.received);
            let transport = transport(&link.channel);
            all.insert(rank, Neighbour { rank, sent, received, transport });
        }
        all.into_values().collect()
    }
}

fn transport<const RECEIVES: bool>(channel: &Channel<RECEIVES>) -> Transport {
    match channel.messages.as_ref().map(|messages| messages.in_place()) {
        _ if channel.ring.is_some() => Transport::SharedMemory,
        None => Transport::Local,
        Some(InPlace::No) => Transport::Packed,
        Some(_) => Transport::Datatype,
    }
}
