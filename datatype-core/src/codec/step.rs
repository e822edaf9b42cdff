//! The outcome of encoding or decoding one part of a value.

use crate::error::Fault;

/// Boxed, so that the recursion's frames stay small.
pub type Step<T> = Result<T, Box<Fault>>;

/// Adds the field or variant `name` to the path of a failure.
#[inline]
pub fn in_field<T>(name: &str, step: Step<T>) -> Step<T> {
    step.map_err(|fault| amend(fault, |fault| fault.in_field(name)))
}

/// Adds `index` to the path of a failure.
#[inline]
pub(super) fn at_index<T>(index: usize, step: Step<T>) -> Step<T> {
    step.map_err(|fault| amend(fault, |fault| fault.at_index(index)))
}

/// Out of line, so that the loops around a step stay small enough to inline.
#[cold]
#[inline(never)]
fn amend(mut fault: Box<Fault>, change: impl FnOnce(Fault) -> Fault) -> Box<Fault> {
    *fault = change(*fault);
    fault
}
