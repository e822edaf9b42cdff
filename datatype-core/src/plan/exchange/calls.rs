//! The calls that take a step. Each checks its arrays, and takes the step even if it refuses them,
//! so that the neighbours can go on.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use super::cells::{Arrived, Chunk, LocalArray, LocalArrayMut, TypedCells};
use super::plan::Exchange;
use super::step::Delivery;
use crate::base::error::Result;
use crate::base::memory::Byte;
use crate::cells::pack::Element;
use crate::engine::ffi::Comm;
use crate::runtime::ffi::Permit;
use crate::types::datatype::MpiDatatype;

/// An update that has been [started](Exchange::start). It borrows the plan, and none of the data.
///
/// If it is dropped or forgotten, the neighbours still get this rank's cells, and what they have
/// sent is discarded by the plan's next step.
#[must_use = "the ghosts are filled only by `finish`"]
pub struct PendingExchange<'a, T> {
    plan: &'a mut Exchange<T>,
}

impl<T> Exchange<T> {
    /// Fills the ghosts of `data` from their owners.
    ///
    /// Where a plan sends cells that it also receives, it sends their old values. So a plan that
    /// redistributes does it in place, in a slice as long as the longer of its two blocks.
    #[inline]
    pub fn update(&mut self, data: &mut [T]) -> Result<()> {
        self.update_arrays(&mut [data])
    }

    /// Reads the cells that are sent in `from`, and writes those that arrive in `to`.
    #[inline]
    pub fn copy(&mut self, from: &[T], to: &mut [T]) -> Result<()> {
        self.copy_arrays(&[from], &mut [to])
    }

    /// Starts an update or a copy. The cells that are sent are copied at once, so `data` is free
    /// to be read and written until the exchange is [finished](PendingExchange::finish).
    ///
    /// Any number of plans may be pending, and ranks may finish them in any order. A neighbour may
    /// take the same step by [`update`](Self::update).
    #[inline]
    pub fn start(&mut self, data: &[T]) -> Result<PendingExchange<'_, T>> {
        self.start_arrays(&[data])
    }

    /// As [`update`](Self::update), for [several arrays](crate::ExchangeBuilder::arrays) at once or
    /// for `ndarray` arrays.
    ///
    /// ```
    /// # use mpi::traits::*;
    /// # use mpi_datatype::{Block, Exchange, Stencil};
    /// # mpi_datatype::run(|world| {
    /// # let block = Block::split(&[64], &[world.size() as usize], world.rank())?.with_ghosts(&[1])?;
    /// let mut plan = Exchange::builder().arrays(2).halo(world, &block, &[true], Stencil::Box)?;
    /// let (mut density, mut pressure) = (vec![1.0; block.len()], vec![0.5; block.len()]);
    /// plan.update_arrays(&mut [&mut density, &mut pressure])?;
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn update_arrays<A>(&mut self, arrays: &mut [&mut A]) -> Result<()>
    where
        A: LocalArrayMut<T> + ?Sized,
    {
        let permit = Permit::new::<T>()?;
        let mut links = self.links.lock_for_step(permit);
        let may_meet = self.sides.ghosts.may_meet();
        match self.sides.ghosts.both(arrays) {
            Ok((from, to)) => {
                links.step(permit, Some(&from), Delivery::Replace(to.cells()), may_meet)
            }
            Err(misfit) => {
                _ = links.step(permit, None, Delivery::Nowhere, may_meet);
                Err(misfit)
            }
        }
    }

    /// As [`copy`](Self::copy), for the arrays of [`update_arrays`](Self::update_arrays).
    #[inline]
    pub fn copy_arrays<A, B>(&mut self, from: &[&A], to: &mut [&mut B]) -> Result<()>
    where
        A: LocalArray<T> + ?Sized,
        B: LocalArrayMut<T> + ?Sized,
    {
        let permit = Permit::new::<T>()?;
        let mut links = self.links.lock_for_step(permit);
        let from = self.sides.owned.source(from);
        let to = self.sides.ghosts.target(to);
        let stepped = links.step(permit, from.as_ref().ok(), Delivery::to(to.as_ref().ok()), false);
        from.and(to).and(stepped)
    }

    /// As [`start`](Self::start), for the arrays of [`update_arrays`](Self::update_arrays).
    #[inline]
    pub fn start_arrays<A>(&mut self, arrays: &[&A]) -> Result<PendingExchange<'_, T>>
    where
        A: LocalArray<T> + ?Sized,
    {
        let permit = Permit::new::<T>()?;
        let mut links = self.links.lock_for_step(permit);
        let from = self.sides.owned.source(arrays);
        let started = links.start(permit, from.as_ref().ok());
        drop(links);
        from.and(started)?;
        Ok(PendingExchange { plan: self })
    }
}

impl<T: MpiDatatype> Exchange<T> {
    /// The reverse of [`update`](Self::update): calls `combine(owner, ghost)` on each cell's own
    /// rank, once for every ghost of it. The ghosts are left as they are.
    ///
    /// The calls come in the order of the ghosts' ranks, and then of the plan, whatever the
    /// transport and the timing. So a sum has the same bits on every run. In a plan of
    /// [chosen fields](Self::of_fields), the ghost's other fields are copies of the owner's.
    ///
    /// # Errors
    /// Also if `T` has an `#[mpi(equivalence)]` field, since no ghost can be made of one.
    ///
    /// # Panics
    /// If `combine` does, once the neighbours have been served.
    #[inline]
    pub fn accumulate(&mut self, data: &mut [T], combine: impl FnMut(&mut T, &T)) -> Result<()> {
        self.accumulate_arrays(&mut [data], combine)
    }

    /// As [`accumulate`](Self::accumulate), for the arrays of [`update_arrays`](Self::update_arrays).
    pub fn accumulate_arrays<A>(
        &mut self,
        arrays: &mut [&mut A],
        combine: impl FnMut(&mut T, &T),
    ) -> Result<()>
    where
        A: LocalArrayMut<T> + ?Sized,
    {
        let permit = Permit::new::<T>()?;
        let mut links = self.links.lock_for_step(permit);
        let may_meet = self.sides.owned.may_meet();
        let checked = Element::whole::<T>().refuse_opaque("accumulated");
        let mut cells = checked.and_then(|()| self.sides.owned.both(arrays));
        let (ghosts, owners) = cells.as_mut().ok().map(|(from, to)| (&*from, to)).unzip();
        let combiner =
            RefCell::new(Combiner { owners, spare: self.spare.bytes_mut(), combine, panic: None });
        let on_chunk = |comm: Comm<'_>, chunk: Chunk<'_>, from: Arrived<'_>| {
            combiner.borrow_mut().take(comm, chunk, from)
        };
        let stepped = links.step(permit, ghosts, Delivery::Combine(&on_chunk), may_meet);
        drop(links);
        if let Some(panic) = combiner.into_inner().panic {
            panic::resume_unwind(panic);
        }
        cells.and(stepped)
    }
}

/// Runs the user's closure on the chunks of an accumulation.
struct Combiner<'a, 'c, T, F> {
    /// `None` if the arrays were refused.
    owners: Option<&'a mut TypedCells<'c, T>>,
    spare: &'a mut [Byte],
    combine: F,
    /// Held back until the step has ended. Later chunks are discarded.
    panic: Option<Box<dyn Any + Send>>,
}

impl<T: MpiDatatype, F: FnMut(&mut T, &T)> Combiner<'_, '_, T, F> {
    #[inline]
    fn take(&mut self, comm: Comm<'_>, chunk: Chunk<'_>, from: Arrived<'_>) -> Result<()> {
        let Self { owners: Some(owners), spare, combine, panic: None } = self else {
            return Ok(());
        };
        let run = AssertUnwindSafe(|| owners.combine(comm, chunk, from, spare, combine));
        panic::catch_unwind(run).unwrap_or_else(|panic| {
            self.panic = Some(panic);
            Ok(())
        })
    }
}

impl<T> PendingExchange<'_, T> {
    /// Waits for the neighbours' cells, and writes them in `data`. That need not be the slice that
    /// the exchange was started with.
    #[inline]
    pub fn finish(self, data: &mut [T]) -> Result<()> {
        self.finish_arrays(&mut [data])
    }

    /// As [`finish`](Self::finish), for the arrays of [`Exchange::update_arrays`].
    #[inline]
    pub fn finish_arrays<A>(self, arrays: &mut [&mut A]) -> Result<()>
    where
        A: LocalArrayMut<T> + ?Sized,
    {
        let permit = Permit::new::<T>()?;
        let mut links = self.plan.links.lock_for_step(permit);
        let to = self.plan.sides.ghosts.target(arrays);
        let finished = links.finish(permit, Delivery::to(to.as_ref().ok()));
        to.and(finished)
    }
}

impl<T> fmt::Debug for PendingExchange<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PendingExchange").field(self.plan).finish()
    }
}
