//! The calls that take a step backward, and combine ghosts with their owners. Each takes the step even
//! if it refuses its arrays, so that the neighbours can go on.

use std::cell::RefCell;
use std::fmt;

use super::cells::{Arrived, Chunk, LocalArray, LocalArrayMut, TypedCells};
use super::direction::Direction::Backward;
use super::plan::{Exchange, permit_for_step};
use super::step::Delivery;
use crate::base::error::Result;
use crate::base::memory::Byte;
use crate::base::watch::Watch;
use crate::cells::pack::Element;
use crate::engine::collective::HeldPanic;
use crate::engine::ffi::Comm;
use crate::types::datatype::MpiDatatype;

/// An accumulation that has been [started](Exchange::start_accumulate). It borrows the plan, and none
/// of the data.
///
/// If it is dropped or forgotten, the neighbours still get this rank's ghosts, and what they have
/// sent is discarded by the plan's next step.
#[must_use = "the ghosts reach their owners only by `finish`"]
pub struct PendingAccumulation<'a, T> {
    plan: &'a mut Exchange<T>,
}

#[inline]
fn check_type<T: MpiDatatype>() -> Result<()> {
    Element::whole::<T>().refuse_opaque("accumulated")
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
    #[track_caller]
    pub fn accumulate(&mut self, data: &mut [T], combine: impl FnMut(&mut T, &T)) -> Result<()> {
        let _watch = Watch::begin("Exchange::accumulate");
        self.accumulate_arrays(&mut [data], combine)
    }

    /// As [`accumulate`](Self::accumulate), for the arrays of [`update_arrays`](Self::update_arrays).
    #[track_caller]
    pub fn accumulate_arrays<A>(
        &mut self,
        arrays: &mut [&mut A],
        combine: impl FnMut(&mut T, &T),
    ) -> Result<()>
    where
        A: LocalArrayMut<T> + ?Sized,
    {
        let _watch = Watch::begin("Exchange::accumulate_arrays");
        let permit = permit_for_step::<T>()?;
        let may_meet = self.sides.owned.may_meet();
        let mut cells = check_type::<T>().and_then(|()| self.sides.owned.both(arrays));
        let (ghosts, owners) = cells.as_mut().ok().map(|(from, to)| (&*from, to)).unzip();
        let stepped = combining(owners, self.spare.bytes_mut(), combine, |delivery| {
            self.links.lock().step(permit, Backward, ghosts, delivery, may_meet)
        });
        cells.and(stepped)
    }

    /// The reverse of [`copy`](Self::copy): as [`accumulate`](Self::accumulate), but it reads the ghosts
    /// in one slice, and combines them with the owners in another.
    #[inline]
    #[track_caller]
    pub fn accumulate_into(
        &mut self,
        ghosts: &[T],
        owners: &mut [T],
        combine: impl FnMut(&mut T, &T),
    ) -> Result<()> {
        let _watch = Watch::begin("Exchange::accumulate_into");
        self.accumulate_into_arrays(&[ghosts], &mut [owners], combine)
    }

    /// As [`accumulate_into`](Self::accumulate_into), for the arrays of
    /// [`update_arrays`](Self::update_arrays).
    #[track_caller]
    pub fn accumulate_into_arrays<A, B>(
        &mut self,
        ghosts: &[&A],
        owners: &mut [&mut B],
        combine: impl FnMut(&mut T, &T),
    ) -> Result<()>
    where
        A: LocalArray<T> + ?Sized,
        B: LocalArrayMut<T> + ?Sized,
    {
        let _watch = Watch::begin("Exchange::accumulate_into_arrays");
        let permit = permit_for_step::<T>()?;
        let from = check_type::<T>().and_then(|()| self.sides.ghosts.source(ghosts));
        let mut to = check_type::<T>().and_then(|()| self.sides.owned.target(owners));
        let stepped = combining(to.as_mut().ok(), self.spare.bytes_mut(), combine, |delivery| {
            self.links.lock().step(permit, Backward, from.as_ref().ok(), delivery, false)
        });
        from.and(to).and(stepped)
    }

    /// Starts an accumulation, as [`start`](Self::start) does an update. The ghosts are copied at once,
    /// so `data` is free until it is [finished](PendingAccumulation::finish).
    #[inline]
    #[track_caller]
    pub fn start_accumulate(&mut self, data: &[T]) -> Result<PendingAccumulation<'_, T>> {
        let _watch = Watch::begin("Exchange::start_accumulate");
        self.start_accumulate_arrays(&[data])
    }

    /// As [`start_accumulate`](Self::start_accumulate), for the arrays of
    /// [`update_arrays`](Self::update_arrays).
    #[track_caller]
    pub fn start_accumulate_arrays<A>(
        &mut self,
        arrays: &[&A],
    ) -> Result<PendingAccumulation<'_, T>>
    where
        A: LocalArray<T> + ?Sized,
    {
        let _watch = Watch::begin("Exchange::start_accumulate_arrays");
        let permit = permit_for_step::<T>()?;
        let from = check_type::<T>().and_then(|()| self.sides.ghosts.source(arrays));
        let started = self.links.lock().start(permit, Backward, from.as_ref().ok());
        from.and(started)?;
        Ok(PendingAccumulation { plan: self })
    }
}

impl<T: MpiDatatype> PendingAccumulation<'_, T> {
    /// As [`PendingExchange::test`](crate::PendingExchange::test).
    pub fn test(&mut self) -> Result<bool> {
        let permit = permit_for_step::<T>()?;
        self.plan.links.lock().is_ready(permit)
    }

    /// Waits for the neighbours' ghosts, and combines them with their owners in `data`, as
    /// [`Exchange::accumulate`] does. That need not be the slice that it was started with.
    #[inline]
    #[track_caller]
    pub fn finish(self, data: &mut [T], combine: impl FnMut(&mut T, &T)) -> Result<()> {
        let _watch = Watch::begin("PendingAccumulation::finish");
        self.finish_arrays(&mut [data], combine)
    }

    /// As [`finish`](Self::finish), for the arrays of [`Exchange::update_arrays`].
    #[track_caller]
    pub fn finish_arrays<A>(
        self,
        arrays: &mut [&mut A],
        combine: impl FnMut(&mut T, &T),
    ) -> Result<()>
    where
        A: LocalArrayMut<T> + ?Sized,
    {
        let _watch = Watch::begin("PendingAccumulation::finish_arrays");
        let permit = permit_for_step::<T>()?;
        let Exchange { links, sides, spare, .. } = self.plan;
        let mut to = sides.owned.target(arrays);
        let finished = combining(to.as_mut().ok(), spare.bytes_mut(), combine, |delivery| {
            links.lock().finish(permit, delivery)
        });
        to.and(finished)
    }
}

impl<T> fmt::Debug for PendingAccumulation<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PendingAccumulation").field(self.plan).finish()
    }
}

/// Runs `step` with a delivery that combines what arrives with the `owners`.
#[inline]
fn combining<T: MpiDatatype>(
    owners: Option<&mut TypedCells<'_, T>>,
    spare: &mut [Byte],
    combine: impl FnMut(&mut T, &T),
    step: impl FnOnce(Delivery<'_>) -> Result<()>,
) -> Result<()> {
    let combiner = RefCell::new(Combiner { owners, spare, combine, panic: HeldPanic::default() });
    let on_chunk = |comm: Comm<'_>, chunk: Chunk<'_>, from: Arrived<'_>| {
        combiner.borrow_mut().take(comm, chunk, from)
    };
    let stepped = step(Delivery::Combine(&on_chunk));
    combiner.into_inner().panic.resume();
    stepped
}

/// Runs the user's closure on the chunks of an accumulation.
struct Combiner<'a, 'c, T, F> {
    /// `None` if the arrays were refused.
    owners: Option<&'a mut TypedCells<'c, T>>,
    spare: &'a mut [Byte],
    combine: F,
    /// Held back until the step has ended. Later chunks are discarded.
    panic: HeldPanic,
}

impl<T: MpiDatatype, F: FnMut(&mut T, &T)> Combiner<'_, '_, T, F> {
    #[inline]
    fn take(&mut self, comm: Comm<'_>, chunk: Chunk<'_>, from: Arrived<'_>) -> Result<()> {
        let Self { owners, spare, combine, panic } = self;
        let Some(owners) = owners.as_mut().filter(|_| !panic.is_held()) else { return Ok(()) };
        // A panic here spoils only this rank's cells, so the step does not fail.
        let run = || owners.combine(comm, chunk, from, spare, combine);
        panic.attempt("combining", run).unwrap_or(Ok(()))
    }
}
