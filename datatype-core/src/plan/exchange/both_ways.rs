//! Both directions of a plan, apart from its element type: from the first meeting to the close.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cells::{InPlace, SourceCells};
use super::direction::{Direction, Directions};
use super::links::{Channel, Neighbour, OneWay, Tags, Transport};
use super::setup::{Handshake, Intent, Trouble};
use super::step::{Delivery, Notice, Step};
use super::waiting::{Backoff, let_mpi_progress};
use crate::base::error::Result;
use crate::base::watch::{Counters, Tally};
use crate::engine::collective::Mailbox;
use crate::engine::ffi::{Comm, PrivateComm};
use crate::plan::lifetime::Close;
use crate::runtime::ffi::Permit;

pub(super) struct Links {
    ways: Directions<OneWay>,
    /// `None` once the links have been released.
    holdings: Option<Holdings>,
    /// A step in this direction has been started, and not completed.
    pending: Option<Direction>,
    /// `None` once all neighbours have been heard.
    handshake: Option<Box<Handshake>>,
    trouble: Option<Box<Trouble>>,
    /// With neighbours that dropped their plans without a step. They only wait to be closed.
    retired: Vec<OneWay>,
    tally: Tally,
}

/// What links hold until they have closed.
struct Holdings {
    comm: Arc<PrivateComm>,
    mailbox: Arc<Mailbox>,
    _tags: Option<Tags>,
}

#[inline]
fn held(holdings: &Option<Holdings>) -> &Holdings {
    holdings.as_ref().expect("links close only with their plan or with MPI")
}

#[inline]
fn open(holdings: &Option<Holdings>, permit: Permit) -> Comm<'_> {
    held(holdings).comm.comm(permit)
}

/// Fails a step from its start. It goes on with the other neighbours.
#[cold]
fn report(trouble: &Trouble, step: &mut Step<'_>) {
    step.fail(trouble.error.clone());
    if trouble.is_mismatch {
        step.delivery = Delivery::Nowhere;
    }
}

/// Keeps the first trouble, unless a mismatch follows a lesser one.
fn keep(kept: &mut Option<Box<Trouble>>, trouble: Trouble) {
    if kept.as_ref().is_none_or(|kept| trouble.is_mismatch && !kept.is_mismatch) {
        *kept = Some(Box::new(trouble));
    }
}

impl Links {
    /// A plan that could not be made has no links and no tags, but still answers its neighbours.
    pub(super) fn new(
        ways: Directions<OneWay>,
        tags: Option<Tags>,
        mailbox: Arc<Mailbox>,
        handshake: Handshake,
    ) -> Self {
        Self {
            ways,
            holdings: Some(Holdings { comm: Arc::clone(mailbox.comm()), mailbox, _tags: tags }),
            pending: None,
            handshake: Some(Box::new(handshake)),
            trouble: None,
            retired: Vec::new(),
            tally: Tally::default(),
        }
    }

    /// Takes a whole step. Without a `source` it only lets the neighbours go on. If the two sides
    /// `may_meet`, it reads everything before it writes.
    pub(super) fn step(
        &mut self,
        permit: Permit,
        direction: Direction,
        source: Option<&SourceCells<'_>>,
        delivery: Delivery<'_>,
        may_meet: bool,
    ) -> Result<()> {
        self.settle(permit);
        let start = Tally::of_this_thread();
        self.meet(permit)?;
        let way = &mut self.ways[direction];
        let outcome = Step::run(open(&self.holdings, permit), source, delivery, |step| {
            if let Some(trouble) = &self.trouble {
                report(trouble, step);
            }
            step.is_deferred = may_meet;
            way.begin(step);
            way.complete(step);
        });
        self.tally.add_since(start);
        outcome
    }

    /// Starts a step.
    pub(super) fn start(
        &mut self,
        permit: Permit,
        direction: Direction,
        source: Option<&SourceCells<'_>>,
    ) -> Result<()> {
        self.settle(permit);
        let start = Tally::of_this_thread();
        if self.handshake.is_some() {
            self.shake_hands(permit, Handshake::is_connected)?;
        }
        self.pending = Some(direction);
        let outcome = Step::run(open(&self.holdings, permit), source, Delivery::Nowhere, |step| {
            self.ways[direction].begin(step);
        });
        self.tally.add_since(start);
        outcome
    }

    /// Whether the step that has been started can be finished without waiting.
    pub(super) fn is_ready(&mut self, permit: Permit) -> Result<bool> {
        self.read_letters(permit)?;
        let is_ready = self.handshake.is_none()
            && self.pending.is_none_or(|direction| self.ways[direction].is_ready(permit));
        if !is_ready {
            // A neighbour may be waiting for one of this rank's other messages.
            let_mpi_progress(open(&self.holdings, permit))?;
        }
        Ok(is_ready)
    }

    /// Completes the step that has been started.
    pub(super) fn finish(&mut self, permit: Permit, delivery: Delivery<'_>) -> Result<()> {
        let start = Tally::of_this_thread();
        self.meet(permit)?;
        let Some(direction) = self.pending.take() else { return Ok(()) };
        let outcome = Step::run(open(&self.holdings, permit), None, delivery, |step| {
            if let Some(trouble) = &self.trouble {
                report(trouble, step);
            }
            self.ways[direction].complete(step);
        });
        self.tally.add_since(start);
        outcome
    }

    pub(super) fn counters(&self) -> Counters {
        self.tally.counters(Direction::BOTH.iter().map(|&way| self.ways[way].steps).sum())
    }

    /// Completes a step that nobody has finished, and discards what it brings.
    #[inline]
    fn settle(&mut self, permit: Permit) {
        if self.pending.is_some() {
            _ = self.finish(permit, Delivery::Nowhere);
        }
    }

    /// The first time, waits until each neighbour has begun a step or given up its plan.
    #[inline]
    pub(super) fn meet(&mut self, permit: Permit) -> Result<()> {
        if self.handshake.is_some() { self.shake_hands(permit, Handshake::is_over) } else { Ok(()) }
    }

    #[cold]
    fn shake_hands(&mut self, permit: Permit, is_enough: fn(&Handshake) -> bool) -> Result<()> {
        if let Some(handshake) = &mut self.handshake {
            handshake.declare(permit, Intent::TakesSteps)?;
        }
        let mut backoff = Backoff::default();
        while let Some(handshake) = self.handshake.as_deref().filter(|all| !is_enough(all)) {
            backoff.pause(false, open(&self.holdings, permit), || handshake.laggard())?;
            self.read_letters(permit)?;
        }
        Ok(())
    }

    /// Takes the handshake as far as it goes without waiting.
    fn read_letters(&mut self, permit: Permit) -> Result<()> {
        let Some(handshake) = &mut self.handshake else { return Ok(()) };
        let mailbox = &held(&self.holdings).mailbox;
        mailbox.collect(permit)?;
        handshake
            .read_greetings(permit, &mut self.ways, |trouble| keep(&mut self.trouble, trouble));
        handshake.read_intents(|rank| {
            let error = Notice::Dropped.error(rank);
            keep(&mut self.trouble, Trouble { error, is_mismatch: false });
            self.retired
                .extend(Direction::BOTH.map(|direction| self.ways[direction].split_off(rank)));
        });
        if handshake.is_over() {
            self.handshake = None;
            mailbox.has_sent_all(permit);
        }
        Ok(())
    }

    fn all_ways(&mut self) -> impl Iterator<Item = &mut OneWay> {
        [&mut self.ways.forward, &mut self.ways.backward].into_iter().chain(&mut self.retired)
    }

    fn is_connected(&self) -> bool {
        self.handshake.as_deref().is_none_or(Handshake::is_connected)
    }

    /// In the order of their ranks.
    pub(super) fn neighbours(&self) -> Vec<Neighbour> {
        let OneWay { outgoing, incoming, .. } = &self.ways.forward;
        let mut all = BTreeMap::new();
        for link in incoming {
            let rank = link.channel.rank;
            let received = link.channel.chunks.len();
            let sent = link.own.as_ref().map_or(0, |own| own.chunks().len());
            let transport = transport(&link.channel);
            all.insert(rank, Neighbour { rank, sent, received, transport });
        }
        for link in outgoing {
            let rank = link.channel.rank;
            let sent = link.channel.chunks.len();
            let received = all.get(&rank).map_or(0, |known: &Neighbour| known.received);
            let transport = transport(&link.channel);
            all.insert(rank, Neighbour { rank, sent, received, transport });
        }
        all.into_values().collect()
    }
}

impl Close for Links {
    fn close_without_mpi(&mut self) {
        // A ring that has been offered is kept until it is known whether the neighbour opens it.
        if self.is_connected() {
            self.all_ways().for_each(OneWay::close_rings);
        }
    }

    fn close(&mut self, permit: Permit) -> bool {
        if let Some(handshake) = &mut self.handshake {
            let declared = handshake.declare(permit, Intent::IsDropped);
            if declared.and_then(|()| self.read_letters(permit)).is_err() {
                // MPI has failed, so no more letters will come.
                return true;
            }
        }
        if !self.is_connected() {
            return false;
        }
        self.close_without_mpi();
        let mailbox = Arc::clone(&held(&self.holdings).mailbox);
        let mut is_closed = self.handshake.is_none() && mailbox.has_sent_all(permit);
        _ = Step::run(mailbox.comm().comm(permit), None, Delivery::Nowhere, |step| {
            self.all_ways().for_each(|way| is_closed &= way.close(step));
        });
        is_closed
    }

    fn release(&mut self) {
        self.handshake = None;
        self.holdings = None;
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
