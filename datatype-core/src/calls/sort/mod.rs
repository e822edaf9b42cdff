//! Sorting across ranks: each rank sorts its items, the ranks find where to cut them, and one
//! all-to-all moves them.

mod boundaries;
#[allow(unsafe_code)]
mod copies;

use std::mem;

use mpi::topology::Communicator;

use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::watch::Watch;
use crate::calls::reduce::Reduction;
use crate::cells::pack::check_values;
use crate::engine::collective::{Collective, HeldPanic};
use crate::engine::ffi::{Flow, Reach};
use crate::types::datatype::MpiDatatype;
use boundaries::Boundaries;
use copies::Copies;

const CALL: &str = "sort_by_key";
const KEY: &str = "the key of `sort_by_key`";

/// Each round of samples leaves a small fraction of the candidates, so a true order never takes so many.
const MOST_ROUNDS: u64 = 64;

/// Sorting, for every [`Communicator`].
pub trait SortCommunicator: Communicator {
    /// Sorts the `items` of all ranks, so that each rank has its own in order, and they come after
    /// those of lower ranks. It is stable: equal keys keep the order of their ranks and positions.
    ///
    /// No rank ends with more than twice the mean number of items, or with more than one if there are
    /// fewer items than ranks. `key` must be the same on every rank. Keys never travel, so they may
    /// have any type. Items are moved, and none is dropped.
    ///
    /// ```
    /// use mpi_datatype::mpi::traits::*;
    /// use mpi_datatype::prelude::*;
    ///
    /// #[derive(MpiDatatype)]
    /// #[repr(C)]
    /// struct Atom { id: u64, x: [f64; 3] }
    ///
    /// mpi_datatype::run(|world| {
    ///     let mut atoms = Vec::from_iter([9, 2, 5].map(|id| Atom { id, x: [0.0; 3] }));
    ///     world.sort_by_key(&mut atoms, |atom| atom.id)?;
    ///     assert!(atoms.is_sorted_by_key(|atom| atom.id));
    ///     Ok(())
    /// });
    /// ```
    ///
    /// # Errors
    /// On every rank, if the ranks differ in call or type, if the type has an `#[mpi(equivalence)]`
    /// field, or if an item is invalid. Each rank then has its own items, in some order. Only an overlap with
    /// another thread's collective may be found once they are sorted.
    ///
    /// # Panics
    /// If `key` does, but only once no rank waits for this one. The others get an error, unless the
    /// items have moved already. Either way, every item is in the `items` of one rank.
    #[track_caller]
    fn sort_by_key<T: MpiDatatype, K: Ord>(
        &self,
        items: &mut Vec<T>,
        mut key: impl FnMut(&T) -> K,
    ) -> Result<()> {
        let _watch = Watch::begin("sort_by_key");
        let mut panic = HeldPanic::default();
        let sorted = check(items).and_then(|()| panic.attempt(KEY, || items.sort_by_key(&mut key)));
        let mut has_moved = false;
        let outcome = Collective::run::<T, _>(self, |collective| {
            let mut sort = Sort { collective, key: &mut key, panic: &mut panic };
            sort.redistribute(items, sorted).map(|moved| has_moved = moved)
        });
        panic.resume();
        if has_moved {
            // The standard sort finds the senders' runs, and merges them.
            items.sort_by_key(key);
        }
        outcome
    }
}

impl<C: Communicator + ?Sized> SortCommunicator for C {}

/// Leaves nothing for a single receiver to refuse, once the other ranks have given their items up.
fn check<T: MpiDatatype>(items: &[T]) -> Result<()> {
    T::LAYOUT.refuse_opaque("checked on receipt")?;
    check_values(items).map_err(|fault| {
        ArgumentKind::Value.error(format!(
            "`{CALL}` was given an invalid `{}`: {fault}; check the plain receives and `unsafe` \
             code that made it",
            T::LAYOUT.name()
        ))
    })
}

/// The steps that the ranks take together. Each starts with an agreement, which tells of a panic in
/// the one before.
struct Sort<'a, F> {
    collective: &'a Collective<'a>,
    key: F,
    panic: &'a mut HeldPanic,
}

impl<F> Sort<'_, F> {
    /// Gives each rank its part of the `items`, as a sorted run from each sender, and tells whether
    /// that took an exchange. `sorted` is how sorting this rank's own has ended.
    fn redistribute<T: MpiDatatype, K: Ord>(
        &mut self,
        items: &mut Vec<T>,
        sorted: Result<()>,
    ) -> Result<bool>
    where
        F: FnMut(&T) -> K,
    {
        let ranks = self.collective.size();
        let total = self.add_up::<T>(sorted.map(|()| vec![items.len() as u64]))?[0];
        if ranks == 1 || total == 0 {
            return Ok(false);
        }
        let mut boundaries = Boundaries::new(ranks, total, items.len());
        for round in 0..MOST_ROUNDS {
            if boundaries.are_settled() {
                break;
            }
            let positions = boundaries.sample(self.collective.rank() as u64, round);
            let own = self.count_before_samples(items, &positions)?;
            let all = self.add_up::<T>(own.clone())?;
            boundaries.narrow(&all, &own?);
        }
        let counts = boundaries.counts().ok_or_else(no_order);
        let sent = counts.as_ref().map(|counts| (&items[..], &counts[..])).map_err(Error::clone);
        let mut received = Vec::new();
        self.collective.exchange_slices(CALL, Flow::AllToAll, sent, &mut received)?;
        // The old items live on in their new places.
        mem::replace(items, received).into_iter().for_each(mem::forget);
        Ok(true)
    }

    /// Shares the items at `positions` as samples. For each sample of any rank, in their order, it
    /// tells how many of the `items` come before it, unless the key has panicked.
    fn count_before_samples<T: MpiDatatype, K: Ord>(
        &mut self,
        items: &[T],
        positions: &[usize],
    ) -> Result<Result<Vec<u64>>>
    where
        F: FnMut(&T) -> K,
    {
        let own = Copies::of(positions.iter().map(|&position| &items[position]));
        let mut samples = Copies::default();
        let sent = Ok((&own.0[..], &[positions.len()][..]));
        let counts =
            self.collective.exchange_slices(CALL, Flow::AllGather, sent, &mut samples.0)?;
        let first_own: usize = counts[..self.collective.rank() as usize].iter().sum();

        let key = &mut self.key;
        Ok(self.panic.attempt(KEY, || {
            // The samples lie in the order of rank and position, which so breaks ties.
            let mut order = Vec::from_iter(samples.0.iter().map(&mut *key).zip(0_usize..));
            order.sort_unstable();
            let mut before = 0;
            let count_before = |(sample, index): (K, usize)| {
                let rest = &items[before..];
                before += match index.checked_sub(first_own).map(|nth| positions.get(nth)) {
                    None => rest.partition_point(|item| key(item) < sample),
                    Some(Some(&position)) => position.saturating_sub(before),
                    Some(None) => rest.partition_point(|item| key(item) <= sample),
                };
                before as u64
            };
            order.into_iter().map(count_before).collect()
        }))
    }

    /// The sums of all ranks' `counts`.
    fn add_up<T: MpiDatatype>(&self, counts: Result<Vec<u64>>) -> Result<Vec<u64>> {
        let counts = counts.as_deref().map_err(Error::clone);
        let reduction = Reduction { call: CALL, reach: Reach::All, commutative: true };
        let sums = reduction
            .agree_and_run::<T, _>(self.collective, counts, |a, b| a.saturating_add(*b))?;
        Ok(sums.expect("every rank gets them"))
    }
}

#[cold]
fn no_order() -> Error {
    ArgumentKind::Value.error(format!(
        "`{CALL}` found no order among the keys; pass the same key on all ranks, and one that \
         depends only on its item"
    ))
}
