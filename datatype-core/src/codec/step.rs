//! The outcome of encoding or decoding one part of a value.

use crate::error::Fault;

/// Boxed, so that the recursion's frames stay small.
pub type Step<T> = Result<T, Box<Fault>>;

/// Adds the field or variant `name` to the path of a failure.
#[inline]
pub fn in_field<T>(name: &str, step: Step<T>) -> Step<T> {
    step.map_err(|fault| Box::new(fault.in_field(name)))
}

/// Adds `index` to the path of a failure.
#[inline]
pub(super) fn at_index<T>(index: usize, step: Step<T>) -> Step<T> {
    step.map_err(|fault| Box::new(fault.at_index(index)))
}
