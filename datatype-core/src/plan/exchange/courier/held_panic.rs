//! A panic in the user's code, held back until no other rank waits for this one.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use crate::base::error::{ArgumentKind, Result, panic_message};

#[derive(Default)]
#[must_use = "the panic goes on only by `resume`"]
pub(crate) struct HeldPanic(Option<Box<dyn Any + Send>>);

impl HeldPanic {
    /// If `work` panics, this gives an error to tell the other ranks.
    #[inline]
    pub(crate) fn catch<V>(&mut self, work: impl FnOnce() -> Result<V>) -> Result<V> {
        panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let reason = format!("it has panicked: {}", panic_message(&*panic));
            self.0.get_or_insert(panic);
            Err(ArgumentKind::Value.error(reason))
        })
    }

    #[inline]
    pub(crate) fn resume(self) {
        if let Some(panic) = self.0 {
            panic::resume_unwind(panic);
        }
    }
}
