//! The exact sum: each rank adds its values up as one long integer, and the ranks add those.

mod accumulator;
mod total;

use mpi::topology::Communicator;

use super::run::Reduction;
use crate::base::error::Result;
use crate::engine::collective::{Collective, HeldPanic};
use crate::engine::ffi::Reach;
use total::{Total, Window};

const REDUCTION: Reduction = Reduction { call: "exact_sum", reach: Reach::All, commutative: true };

pub(super) fn sum(
    comm: &(impl Communicator + ?Sized),
    values: impl IntoIterator<Item = f64>,
) -> Result<f64> {
    let mut panic = HeldPanic::default();
    let own = panic.attempt("the iterator of `exact_sum`", || accumulator::add_up(values));
    let sum = Collective::run::<f64, _>(comm, |collective| of_all_ranks(collective, own));
    panic.resume();
    sum
}

fn of_all_ranks(collective: &Collective<'_>, own: Result<Total>) -> Result<f64> {
    let window = own.as_ref().map(|own| [Window::of(own).to_words()]);
    let window = window.as_ref().map(|window| &window[..]).map_err(|&error| error.clone());
    let window = REDUCTION.agree_and_run::<f64, _>(collective, window, |lower, higher| {
        Window::from_words(lower).plus(&Window::from_words(higher)).to_words()
    })?;
    if let Some(total) = Window::from_words(&only(window)).total() {
        return Ok(total.round());
    }
    let total = REDUCTION.run_agreed(collective, &[own?.to_words()], |lower, higher| {
        Total::from_words(lower).plus(&Total::from_words(higher)).to_words()
    })?;
    Ok(Total::from_words(&only(total)).round())
}

fn only<T>(result: Option<Vec<T>>) -> T {
    result.and_then(|mut values| values.pop()).expect("every rank gets one value")
}
