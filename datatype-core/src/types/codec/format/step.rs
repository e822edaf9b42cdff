//! The outcome of encoding or decoding one part of a value.

use crate::base::error::Fault;

/// Boxed, so that the recursion's frames stay small.
pub type Step<T> = Result<T, Box<Fault>>;

/// Adds the field or variant `name` to the path of a failure.
#[inline]
pub fn in_field<T>(name: &str, step: Step<T>) -> Step<T> {
    step.map_err(|fault| amend(fault, |fault| fault.in_field(name)))
}

/// The failure of the field `name`. An unoptimised build spends fewer copies of a large value on a
/// `match` that calls this than on `in_field` and `?`.
#[cold]
pub fn failed_in<T>(name: &str, fault: Box<Fault>) -> Step<T> {
    Err(amend(fault, |fault| fault.in_field(name)))
}

/// Decodes the part `name` of a value, or returns its failure.
macro_rules! part {
    ($name:expr, $step:expr) => {
        match $step {
            Ok(part) => part,
            Err(fault) => return $crate::types::codec::failed_in($name, fault),
        }
    };
}
pub(crate) use part;

/// Adds `index` to the path of a failure.
#[inline]
pub(in crate::types::codec) fn at_index<T>(index: usize, step: Step<T>) -> Step<T> {
    step.map_err(|fault| amend(fault, |fault| fault.at_index(index)))
}

/// Out of line, so that the loops around a step stay small enough to inline.
#[cold]
#[inline(never)]
fn amend(mut fault: Box<Fault>, change: impl FnOnce(Fault) -> Fault) -> Box<Fault> {
    *fault = change(*fault);
    fault
}
