//! `#[mpi(validate)]`: a user's function that a received value must satisfy.

use std::mem::{self, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};

use super::name::short_name_of;
use crate::base::error::Fault;

/// What the derives make of the user's function.
type Validate<T> = fn(&T) -> Result<(), String>;

type Checked = Result<(), Box<Fault>>;

/// A [`Validate`] of any type, with the function that knows that type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    validate: fn(),
    apply: unsafe fn(fn(), *const u8) -> Checked,
}

impl Rule {
    pub(super) const fn new<T>(validate: Validate<T>) -> Self {
        // SAFETY: only `apply` calls it, under its own type.
        let validate = unsafe { mem::transmute::<Validate<T>, fn()>(validate) };
        Self { validate, apply: apply::<T> }
    }

    /// # Safety
    /// `value` points to a value of the rule's type, which has no interior mutability. It need not
    /// be aligned.
    #[inline]
    pub(super) unsafe fn check(self, value: *const u8) -> Checked {
        // SAFETY: the caller's promise, and both functions are for the same type.
        unsafe { (self.apply)(self.validate, value) }
    }
}

/// # Safety
/// As [`Rule::check`], and `validate` is a `Validate<T>`.
unsafe fn apply<T>(validate: fn(), value: *const u8) -> Checked {
    /// A larger value is aligned on the heap.
    const MOST_STACK_BYTES: usize = 1024;

    // SAFETY: the caller's promise. A copy is aligned, and is never dropped.
    unsafe {
        let validate = mem::transmute::<fn(), Validate<T>>(validate);
        let by_copy = |copy: &mut MaybeUninit<T>| {
            value.copy_to_nonoverlapping(copy.as_mut_ptr().cast(), size_of::<T>());
            obeying(copy.assume_init_ref(), validate)
        };
        if value.cast::<T>().is_aligned() {
            obeying(&*value.cast(), validate)
        } else if size_of::<T>() <= MOST_STACK_BYTES {
            on_stack(by_copy)
        } else {
            by_copy(&mut Box::new_uninit())
        }
    }
}

/// Apart, so that an unoptimised build makes room for a `T` only when it is called.
fn on_stack<T, R>(lend: impl FnOnce(&mut MaybeUninit<T>) -> R) -> R {
    lend(&mut MaybeUninit::uninit())
}

/// Runs `validate`. A panic is a refusal too: it must not unwind through MPI, nor out of a
/// collective that other ranks are still in.
#[inline]
pub(crate) fn obeying<T>(value: &T, validate: Validate<T>) -> Checked {
    let reason = match panic::catch_unwind(AssertUnwindSafe(|| validate(value))) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(reason)) => reason,
        Err(panic) => {
            // Dropping an unusual payload could panic in turn, and that one must not escape either.
            _ = panic::catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(std::mem::forget);
            "its `validate` function panicked".to_owned()
        }
    };
    Err(Fault::invalid_value(format!("not a valid `{}`: {reason}", short_name_of::<T>())).into())
}

/// The outcome of a user's function, with any error as text.
#[inline]
pub fn verdict(outcome: Result<(), impl std::fmt::Display>) -> Result<(), String> {
    outcome.map_err(|reason| reason.to_string())
}

/// The fault when the search for a refusal's cause finds none.
pub(super) fn fickle_rule() -> Fault {
    Fault::invalid_value("a `validate` function refused a value, and then accepted it")
}
