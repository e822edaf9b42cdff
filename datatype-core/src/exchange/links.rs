//! Both directions of a plan, apart from its element type.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use mpi::Rank;

use super::chunks::Packer;
use super::flow::Flow;
use super::line::{InPlace, Line};
use super::step::{Step, Target};
use crate::error::Result;
use crate::ffi::{Permit, PrivateComm};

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
    /// In a message, while the plan still times both of those routes.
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
    /// From owners to ghosts, and back.
    pub(super) flows: [Flow; 2],
    pub(super) packer: Packer,
    /// `None` once the links have closed.
    pub(super) comm: Option<Arc<PrivateComm>>,
    /// An update has been started, and not completed.
    pub(super) is_pending: bool,
}

// SAFETY: requests and shared memory belong to the process, and using them takes a `Permit`.
unsafe impl Send for Links {}

fn new_step<'a>(
    comm: &'a Option<Arc<PrivateComm>>,
    packer: &'a Packer,
    permit: Permit,
) -> Step<'a> {
    Step {
        comm: comm.as_ref().expect("links close only with their plan or with MPI").comm(permit),
        packer,
        source: None,
        target: Target::Nowhere,
        is_deferred: true,
        by_datatype: false,
        outcome: Ok(()),
    }
}

impl Links {
    /// Takes a whole step, backwards if the target combines. Without a `source` it only lets the
    /// neighbours go on.
    ///
    /// # Safety
    /// The arrays are borrowed, the target's exclusively, and hold all the plan's cells. Unless
    /// `may_meet`, no cell is both read and written.
    pub(super) unsafe fn step(
        &mut self,
        permit: Permit,
        source: Option<&[*mut u8]>,
        target: Target<'_>,
        may_meet: bool,
    ) -> Result<()> {
        self.settle(permit);
        let flow = &mut self.flows[usize::from(matches!(target, Target::Combine(_)))];
        let started = (flow.trial.is_running() && !may_meet).then(Instant::now);
        let mut step = new_step(&self.comm, &self.packer, permit);
        (step.source, step.is_deferred) = (source, may_meet);
        (step.target, step.by_datatype) = (target, flow.trial.by_datatype());
        // SAFETY: the caller's promise. A deferred step reads everything before it writes.
        unsafe {
            flow.begin(&mut step);
            flow.complete(&mut step);
        }
        started.inspect(|started| flow.trial.record(started.elapsed()));
        step.outcome
    }

    /// Starts an update, and keeps nothing of `source`.
    ///
    /// # Safety
    /// The arrays are borrowed, and hold all the plan's cells.
    pub(super) unsafe fn start(
        &mut self,
        permit: Permit,
        source: Option<&[*mut u8]>,
    ) -> Result<()> {
        self.settle(permit);
        let mut step = Step { source, ..new_step(&self.comm, &self.packer, permit) };
        self.is_pending = true;
        // SAFETY: the caller's promise, and the step is deferred.
        unsafe { self.flows[0].begin(&mut step) };
        step.outcome
    }

    /// Completes the update that has been started.
    ///
    /// # Safety
    /// The target's arrays are exclusively borrowed, and hold all the plan's cells.
    pub(super) unsafe fn finish(&mut self, permit: Permit, target: Target<'_>) -> Result<()> {
        let mut step = Step { target, ..new_step(&self.comm, &self.packer, permit) };
        self.is_pending = false;
        // SAFETY: the caller's promise.
        unsafe { self.flows[0].complete(&mut step) };
        step.outcome
    }

    /// Completes an update that nobody has finished, and discards what it brings.
    #[inline]
    fn settle(&mut self, permit: Permit) {
        if self.is_pending {
            // SAFETY: there are no arrays.
            _ = unsafe { self.finish(permit, Target::Nowhere) };
        }
    }

    /// Gives up the links, and tells whether MPI has done with them. It never waits.
    pub(super) fn close(&mut self, permit: Permit) -> bool {
        let mut step = new_step(&self.comm, &self.packer, permit);
        self.flows.iter_mut().fold(true, |all, flow| flow.close(&mut step) & all)
    }

    /// In the order of their ranks.
    pub(super) fn neighbours(&self) -> Vec<Neighbour> {
        let Flow { outgoing, incoming, trial, .. } = &self.flows[0];
        let transport =
            |has_ring: bool, line: &Option<Line>| match line.as_ref().map(|l| &l.in_place) {
                _ if has_ring => Transport::SharedMemory,
                None => Transport::Local,
                Some(InPlace::Scattered(..)) if trial.is_running() => Transport::Measuring,
                Some(InPlace::Scattered(..)) if trial.by_datatype() => Transport::Datatype,
                Some(InPlace::Block(_)) => Transport::Datatype,
                Some(_) => Transport::Packed,
            };
        let mut all = BTreeMap::new();
        for link in incoming {
            let (rank, received) = (link.rank, link.chunks.len);
            let sent = link.own.as_ref().map_or(0, |own| own.chunks.len);
            let transport = transport(link.ring.is_some(), &link.line);
            all.insert(rank, Neighbour { rank, sent, received, transport });
        }
        for link in outgoing {
            let (rank, sent) = (link.rank, link.chunks.len);
            let received = all.get(&rank).map_or(0, |known: &Neighbour| known.received);
            let transport = transport(link.ring.is_some(), &link.line);
            all.insert(rank, Neighbour { rank, sent, received, transport });
        }
        all.into_values().collect()
    }
}
