//! The steps of a plan. Each checks its arrays, and takes the step even if they fail, so that the
//! neighbours can go on.

use std::cell::RefCell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use super::arrays::{Addresses, LocalArray, LocalArrayMut};
use super::chunks::Chunk;
use super::combine::combine_chunk;
use super::plan::Exchange;
use super::step::Target;
use crate::datatype::MpiDatatype;
use crate::error::Result;
use crate::ffi::Permit;
use crate::pack::Element;

// SAFETY: the addresses are written and used within one step, which borrows the plan exclusively.
unsafe impl Send for Addresses {}
// SAFETY: as above.
unsafe impl Sync for Addresses {}

/// An update that has been [started](Exchange::start). It borrows the plan, and none of the data.
///
/// If it is dropped or forgotten, the neighbours still get this rank's cells, and what they have
/// sent is discarded by the plan's next step.
#[must_use = "the ghosts are filled only by `finish`"]
pub struct PendingExchange<'a, T> {
    plan: &'a mut Exchange<T>,
}

#[inline]
fn target<'a>(arrays: &Result<&'a [*mut u8]>) -> Target<'a> {
    arrays.as_ref().map_or(Target::Nowhere, |arrays| Target::Arrays(arrays))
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
        let (mut links, permit) = (self.links.lock(), Permit::new::<T>()?);
        let arrays = self.addresses[0].of_mut(arrays, &self.expected[2]);
        let source = arrays.as_ref().ok().copied();
        // SAFETY: arrays that have been admitted hold all cells, and are exclusively borrowed.
        let stepped = unsafe { links.step(permit, source, target(&arrays), self.may_meet) };
        arrays.and(stepped)
    }

    /// As [`copy`](Self::copy), for the arrays of [`update_arrays`](Self::update_arrays).
    #[inline]
    pub fn copy_arrays<A, B>(&mut self, from: &[&A], to: &mut [&mut B]) -> Result<()>
    where
        A: LocalArray<T> + ?Sized,
        B: LocalArrayMut<T> + ?Sized,
    {
        let (mut links, permit) = (self.links.lock(), Permit::new::<T>()?);
        let [sources, targets] = &mut self.addresses;
        let (from, to) =
            (sources.of(from, &self.expected[0]), targets.of_mut(to, &self.expected[1]));
        // SAFETY: as in `update_arrays`, and the borrows keep the two sides apart.
        let stepped =
            unsafe { links.step(permit, from.as_ref().ok().copied(), target(&to), false) };
        from.and(to).and(stepped)
    }

    /// As [`start`](Self::start), for the arrays of [`update_arrays`](Self::update_arrays).
    #[inline]
    pub fn start_arrays<A>(&mut self, arrays: &[&A]) -> Result<PendingExchange<'_, T>>
    where
        A: LocalArray<T> + ?Sized,
    {
        let (mut links, permit) = (self.links.lock(), Permit::new::<T>()?);
        let arrays = self.addresses[0].of(arrays, &self.expected[0]);
        // SAFETY: arrays that have been admitted hold all cells that are sent.
        let started = unsafe { links.start(permit, arrays.as_ref().ok().copied()) };
        drop(links);
        arrays.and(started)?;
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
        let (mut links, permit) = (self.links.lock(), Permit::new::<T>()?);
        let arrays = (Element::whole::<T>().refuse_opaque("accumulated"))
            .and_then(|()| self.addresses[0].of_mut(arrays, &self.expected[2]));
        let spare = self.spare.at(0).map_addr(|at| at.next_multiple_of(align_of::<T>())).cast();
        let (source, element) = (arrays.as_ref().ok().copied(), &self.element_type.element);
        let state = RefCell::new((combine, None));
        let on_chunk = |chunk: Chunk<'_>, wire: *const u8| {
            if let (Some(arrays), (combine, panic @ None)) = (source, &mut *state.borrow_mut()) {
                // SAFETY: as in `update_arrays`. The links have checked the values, and copied
                // them first if they could meet the cells.
                let run =
                    || unsafe { combine_chunk(element, (chunk, arrays), (wire, spare), combine) };
                *panic = panic::catch_unwind(AssertUnwindSafe(run)).err();
            }
        };
        // SAFETY: as in `update_arrays`.
        let stepped =
            unsafe { links.step(permit, source, Target::Combine(&on_chunk), self.may_meet) };
        drop(links);
        if let (_, Some(panic)) = state.into_inner() {
            panic::resume_unwind(panic);
        }
        arrays.and(stepped)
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
        let Exchange { links, addresses, expected, .. } = self.plan;
        let (mut links, permit) = (links.lock(), Permit::new::<T>()?);
        let arrays = addresses[1].of_mut(arrays, &expected[1]);
        // SAFETY: arrays that have been admitted hold all cells, and are exclusively borrowed.
        let finished = unsafe { links.finish(permit, target(&arrays)) };
        arrays.and(finished)
    }
}

impl<T> fmt::Debug for PendingExchange<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PendingExchange").field(self.plan).finish()
    }
}
