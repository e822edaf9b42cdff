//! The calls that take a step forward. Each checks its arrays, and takes the step even if it refuses them,
//! so that the neighbours can go on.

use std::fmt;

use super::cells::{LocalArray, LocalArrayMut, TypedCells};
use super::direction::Direction::Forward;
use super::plan::{Exchange, permit_for_step};
use super::step::Delivery;
use crate::base::error::Result;
use crate::base::watch::Watch;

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
    #[track_caller]
    pub fn update(&mut self, data: &mut [T]) -> Result<()> {
        let _watch = Watch::begin("Exchange::update");
        self.update_arrays(&mut [data])
    }

    /// Reads the cells that are sent in `from`, and writes those that arrive in `to`.
    #[inline]
    #[track_caller]
    pub fn copy(&mut self, from: &[T], to: &mut [T]) -> Result<()> {
        let _watch = Watch::begin("Exchange::copy");
        self.copy_arrays(&[from], &mut [to])
    }

    /// Starts an update or a copy. The cells that are sent are copied at once, so `data` is free
    /// to be read and written until the exchange is [finished](PendingExchange::finish).
    ///
    /// Any number of plans may be pending, and ranks may finish them in any order. A neighbour may
    /// take the same step by [`update`](Self::update).
    #[inline]
    #[track_caller]
    pub fn start(&mut self, data: &[T]) -> Result<PendingExchange<'_, T>> {
        let _watch = Watch::begin("Exchange::start");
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
    #[track_caller]
    pub fn update_arrays<A>(&mut self, arrays: &mut [&mut A]) -> Result<()>
    where
        A: LocalArrayMut<T> + ?Sized,
    {
        let _watch = Watch::begin("Exchange::update_arrays");
        let permit = permit_for_step::<T>()?;
        let mut links = self.links.lock();
        let may_meet = self.sides.ghosts.may_meet();
        match self.sides.ghosts.both(arrays) {
            Ok((from, to)) => {
                links.step(permit, Forward, Some(&from), Delivery::Replace(to.cells()), may_meet)
            }
            Err(misfit) => {
                _ = links.step(permit, Forward, None, Delivery::Nowhere, may_meet);
                Err(misfit)
            }
        }
    }

    /// As [`copy`](Self::copy), for the arrays of [`update_arrays`](Self::update_arrays).
    #[inline]
    #[track_caller]
    pub fn copy_arrays<A, B>(&mut self, from: &[&A], to: &mut [&mut B]) -> Result<()>
    where
        A: LocalArray<T> + ?Sized,
        B: LocalArrayMut<T> + ?Sized,
    {
        let _watch = Watch::begin("Exchange::copy_arrays");
        let permit = permit_for_step::<T>()?;
        let mut links = self.links.lock();
        let from = self.sides.owned.source(from);
        let to = self.sides.ghosts.target(to);
        let stepped = links.step(
            permit,
            Forward,
            from.as_ref().ok(),
            Delivery::to(to.as_ref().ok().map(TypedCells::cells)),
            false,
        );
        from.and(to).and(stepped)
    }

    /// As [`start`](Self::start), for the arrays of [`update_arrays`](Self::update_arrays).
    #[inline]
    #[track_caller]
    pub fn start_arrays<A>(&mut self, arrays: &[&A]) -> Result<PendingExchange<'_, T>>
    where
        A: LocalArray<T> + ?Sized,
    {
        let _watch = Watch::begin("Exchange::start_arrays");
        let permit = permit_for_step::<T>()?;
        let mut links = self.links.lock();
        let from = self.sides.owned.source(arrays);
        let started = links.start(permit, Forward, from.as_ref().ok());
        drop(links);
        from.and(started)?;
        Ok(PendingExchange { plan: self })
    }
}

impl<T> PendingExchange<'_, T> {
    /// Whether [`finish`](Self::finish) would return without waiting. It also keeps messages moving,
    /// so a call now and then helps a long one to arrive during a computation.
    pub fn test(&mut self) -> Result<bool> {
        let permit = permit_for_step::<T>()?;
        self.plan.links.lock().is_ready(permit)
    }

    /// Waits for the neighbours' cells, and writes them in `data`. That need not be the slice that
    /// the exchange was started with.
    #[inline]
    #[track_caller]
    pub fn finish(self, data: &mut [T]) -> Result<()> {
        let _watch = Watch::begin("PendingExchange::finish");
        self.finish_arrays(&mut [data])
    }

    /// As [`finish`](Self::finish), for the arrays of [`Exchange::update_arrays`].
    #[inline]
    #[track_caller]
    pub fn finish_arrays<A>(self, arrays: &mut [&mut A]) -> Result<()>
    where
        A: LocalArrayMut<T> + ?Sized,
    {
        let _watch = Watch::begin("PendingExchange::finish_arrays");
        let permit = permit_for_step::<T>()?;
        let mut links = self.plan.links.lock();
        let to = self.plan.sides.ghosts.target(arrays);
        let finished = links.finish(permit, Delivery::to(to.as_ref().ok().map(TypedCells::cells)));
        to.and(finished)
    }
}

impl<T> fmt::Debug for PendingExchange<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PendingExchange").field(self.plan).finish()
    }
}
