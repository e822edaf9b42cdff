//! A panic in a user's code, which the other ranks must hear of before this one unwinds.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use crate::base::error::{ArgumentKind, Result, panic_message};

/// The first panic of a call, if there has been one.
#[derive(Default)]
#[must_use = "the panic goes on only by `resume`"]
pub(crate) struct HeldPanic(Option<Box<dyn Any + Send>>);

impl HeldPanic {
    /// Runs `work`, and turns its panic into an error for the next agreement. `what` names the work.
    #[inline]
    pub(crate) fn attempt<V>(&mut self, what: &str, work: impl FnOnce() -> V) -> Result<V> {
        panic::catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
            let reason = format!("{what} panicked: {}", panic_message(&*panic));
            self.0.get_or_insert(panic);
            ArgumentKind::Value.error(reason)
        })
    }

    /// As [`attempt`](Self::attempt), for work that can fail too. The error blames the rank as a whole.
    #[inline]
    pub(crate) fn catch<V>(&mut self, work: impl FnOnce() -> Result<V>) -> Result<V> {
        self.attempt("it has", work)?
    }

    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.0.is_some()
    }

    /// Unwinds, if it holds a panic.
    #[inline]
    pub(crate) fn resume(self) {
        if let Some(panic) = self.0 {
            panic::resume_unwind(panic);
        }
    }
}
