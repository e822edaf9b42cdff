//! The plan itself.

use std::fmt;

use super::both_ways::Links;
use super::cells::{ElementOf, PlanSide};
use super::direction::Sides;
use super::links::Neighbour;
use crate::base::error::Result;
use crate::base::memory::Allocation;
use crate::base::watch::Counters;
use crate::engine::ffi::send_pending_notices;
use crate::plan::lifetime::Open;
use crate::runtime::ffi::Permit;

/// An exchange between neighbouring ranks that is planned once and repeated at every step.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::{Block, Exchange, Stencil};
///
/// mpi_datatype::run(|world| {
///     let grid = Block::suggest_grid(&[60, 40], world.size())?;
///     let block = Block::split(&[60, 40], &grid, world.rank())?.with_ghosts(&[1, 1])?;
///     let mut plan = Exchange::<f64>::halo(world, &block, &[true, true], Stencil::Box)?;
///
///     let mut field = vec![1.0; block.len()];
///     plan.update(&mut field)?;
///     Ok(())
/// });
/// ```
///
/// A plan is made [on a pattern](Self::on), or together with one, as here. That is collective, and
/// fails on all ranks if it fails on any. After that, all ranks take the same sequence of updates and
/// accumulations, but each waits only for its neighbours. No step but the first allocates, and no other
/// message can match a step's own.
///
/// Ranks on one host exchange through shared memory, and others by messages. Dropping a plan is
/// local. It may outlive its communicator, and after MPI is finalized its steps fail.
///
/// # Errors
/// A step fails if it is given a slice of the wrong length. The neighbours that needed this rank's
/// cells then get [`PeerFailed`](crate::Error::PeerFailed) and keep their old ghosts. Nobody is left
/// waiting, and the plan can be used again.
pub struct Exchange<T> {
    pub(super) links: Open<Links>,
    pub(super) sides: Sides<PlanSide<T>>,
    pub(super) element: ElementOf<T>,
    /// Room for one aligned `T`, into which `accumulate` unpacks a ghost.
    pub(super) spare: Allocation,
}

/// For a call on a plan of `T`. A neighbour may be unable to join it until it has heard of an earlier
/// drop.
#[inline(always)]
pub(super) fn permit_for_step<T>() -> Result<Permit> {
    Permit::new::<T>().inspect(|&permit| send_pending_notices(permit))
}

impl<T> Exchange<T> {
    /// The ranks that this one exchanges cells with, in order, and how. For a plan made by
    /// [`on`](Self::on), the first step settles how.
    pub fn neighbours(&self) -> impl ExactSizeIterator<Item = Neighbour> + use<T> {
        self.links.lock().neighbours().into_iter()
    }

    /// The steps that this rank has taken, their bytes, and the time that they have waited. A profiler of
    /// MPI sees none of what passes through shared memory.
    pub fn counters(&self) -> Counters {
        self.links.lock().counters()
    }
}

impl<T> fmt::Debug for Exchange<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange")
            .field("element", &self.element.description())
            .field("neighbours", &self.links.lock().neighbours())
            .finish()
    }
}
