//! What the links of one step have in common.

use mpi::Rank;

use super::chunks::{Chunk, Packer};
use crate::error::{Error, Result};
use crate::ffi::Comm;

/// What becomes of the elements that arrive.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    /// They are discarded, or the step does not know yet.
    Nowhere,
    /// They replace those in the arrays at these addresses.
    Arrays(&'a [*mut u8]),
    /// They are handed over in wire format, in the order of their ranks.
    Combine(&'a dyn Fn(Chunk<'_>, *const u8)),
}

/// Whoever takes a step promises that its arrays hold all the plan's cells, and stay borrowed
/// until it is complete, or for a deferred step until it has begun.
pub(super) struct Step<'a> {
    pub(super) comm: Comm<'a>,
    pub(super) packer: &'a Packer,
    /// `None` tells the neighbours that this rank has failed.
    pub(super) source: Option<&'a [*mut u8]>,
    pub(super) target: Target<'a>,
    /// All that is sent is copied at the beginning, and needs no more of this rank than MPI's progress.
    pub(super) is_deferred: bool,
    /// Scattered cells go by their datatype, where they have one.
    pub(super) by_datatype: bool,
    /// The first failure. A step goes on after one, so that no neighbour is left waiting.
    pub(super) outcome: Result<()>,
}

/// Why a neighbour sends nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Excuse {
    Failed,
    Dropped,
}

impl Step<'_> {
    #[inline(always)]
    pub(super) fn note<V>(&mut self, result: Result<V>) -> Option<V> {
        result.map_err(|error| self.fail(error)).ok()
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        if self.outcome.is_ok() {
            self.outcome = Err(error);
        }
    }

    #[cold]
    pub(super) fn excuse(&mut self, rank: Rank, excuse: Excuse) {
        let reason = match excuse {
            Excuse::Failed => {
                "its step failed, as for a slice of the wrong length, and sent nothing"
            }
            Excuse::Dropped => "it has dropped its plan; take the same steps on all ranks",
        };
        self.fail(Error::PeerFailed { rank, reason: reason.to_owned() });
    }
}
