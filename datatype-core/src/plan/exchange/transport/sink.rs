//! The receives that a dropped plan posts, so that a neighbour's sends can complete.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::memory::Allocation;
use crate::engine::ffi::Request;
use crate::runtime::ffi::Quirk;

/// Of libfabric's 2,048 receives, this leaves a quarter to the rest of the program.
const MOST_IF_LIMITED: usize = 1536;

/// The sinks of the whole process.
static COUNT: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Sink {
    /// Declared before the memory that it uses.
    pub(super) request: Request,
    pub(super) buffer: Allocation,
    _counted: Counted,
}

impl Sink {
    pub(super) fn new(request: Request, buffer: Allocation) -> Self {
        COUNT.fetch_add(1, Relaxed);
        Self { request, buffer, _counted: Counted }
    }

    /// Whether MPI would take another without waiting.
    pub(super) fn has_room() -> bool {
        !Quirk::LimitsPostedReceives.applies() || COUNT.load(Relaxed) < MOST_IF_LIMITED
    }
}

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        COUNT.fetch_sub(1, Relaxed);
    }
}
