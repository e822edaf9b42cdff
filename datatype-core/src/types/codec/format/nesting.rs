//! Stops a recursive value before it overflows the stack.

use super::step::Step;
use crate::base::error::Fault;

/// How many boxes and collections a value may nest.
const MOST_LEVELS: usize = 1024;

/// A type with large inline fields would fill a thread's default 2 MiB of stack in fewer levels.
const MOST_STACK_BYTES: usize = 1280 << 10;

/// The stack is counted from this level on, so that a large value that does not recurse is left alone.
const FIRST_COUNTED_LEVEL: usize = 4;

#[derive(Default)]
pub(in crate::types::codec) struct Nesting {
    level: usize,
    stack_start: usize,
}

impl Nesting {
    #[inline]
    pub(in crate::types::codec) fn level(&self) -> usize {
        self.level
    }

    #[inline]
    pub(in crate::types::codec) fn descend(&mut self) -> Step<()> {
        self.level += 1;
        if self.level < FIRST_COUNTED_LEVEL { Ok(()) } else { self.check() }
    }

    #[inline]
    pub(in crate::types::codec) fn ascend(&mut self) {
        self.level -= 1;
    }

    #[inline(never)]
    fn check(&mut self) -> Step<()> {
        let marker = 0u8;
        let here = (&raw const marker).addr();
        if self.level == FIRST_COUNTED_LEVEL {
            self.stack_start = here;
        }
        let limit = if self.level > MOST_LEVELS {
            format!("the depth limit of {MOST_LEVELS} levels")
        } else if here.abs_diff(self.stack_start) > MOST_STACK_BYTES {
            format!("the depth limit of {} KiB of stack", MOST_STACK_BYTES >> 10)
        } else {
            return Ok(());
        };
        let reason = format!(
            "the value nests past {limit}; keep its nodes in a `Vec` and link them by index"
        );
        Err(Fault::length(reason).into())
    }
}
