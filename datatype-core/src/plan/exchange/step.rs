//! One step while it runs: where its cells come from and go, and how it has fared so far.

use mpi::Rank;

use super::cells::{Arrived, Chunk, Chunks, Loan, SourceCells, TargetCells};
use crate::base::error::{Error, Result};
use crate::base::memory::Byte;
use crate::engine::ffi::Comm;
use crate::runtime::ffi::abort;

/// What becomes of the elements that arrive.
#[derive(Clone, Copy)]
pub(super) enum Delivery<'a> {
    /// They are discarded. Also for `start`, which takes none.
    Nowhere,
    Replace(&'a TargetCells<'a>),
    /// They are given to this function, in the order of their senders' ranks.
    Combine(&'a dyn Fn(Comm<'_>, Chunk<'_>, Arrived<'_>) -> Result<()>),
}

impl<'a> Delivery<'a> {
    #[inline]
    pub(super) fn to(target: Option<&'a TargetCells<'a>>) -> Self {
        target.map_or(Self::Nowhere, Self::Replace)
    }
}

pub(super) struct Step<'a> {
    pub(super) comm: Comm<'a>,
    /// `None` tells the neighbours that this rank has failed.
    pub(super) source: Option<&'a SourceCells<'a>>,
    pub(super) delivery: Delivery<'a>,
    /// The step copies all that it sends when it begins, so neighbours can finish before it does.
    pub(super) is_deferred: bool,
    /// The first failure. A step goes on after one, so that no neighbour is left waiting.
    pub(super) outcome: Result<()>,
    loans: LoanCount,
}

/// The loans that are out. A step must not unwind past its arrays while there are any.
struct LoanCount(usize);

impl Drop for LoanCount {
    #[inline]
    fn drop(&mut self) {
        if self.0 > 0 {
            abort("a step of a plan has panicked while MPI was using its array");
        }
    }
}

/// Why a neighbour sends nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Notice {
    Failed,
    Dropped,
}

impl<'a> Step<'a> {
    /// Calls `take` with a new deferred step, and gives its outcome. No loan outlasts the call.
    #[inline(always)]
    pub(super) fn run(
        comm: Comm<'a>,
        source: Option<&'a SourceCells<'a>>,
        delivery: Delivery<'a>,
        take: impl FnOnce(&mut Self),
    ) -> Result<()> {
        let mut step = Self {
            comm,
            source,
            delivery,
            is_deferred: true,
            outcome: Ok(()),
            loans: LoanCount(0),
        };
        take(&mut step);
        step.outcome
    }

    /// Leaves the cells of `chunks` to MPI, in the target's array if `WRITABLE` or else the source's.
    #[inline(always)]
    pub(super) fn lend<const WRITABLE: bool>(&mut self, chunks: &Chunks) -> Option<Loan> {
        let lent = match self.delivery {
            _ if self.is_deferred => None,
            _ if !WRITABLE => self.source?.lend(chunks),
            Delivery::Replace(target) => target.lend(chunks),
            _ => None,
        };
        lent.inspect(|_| self.loans.0 += 1)
    }

    #[inline(always)]
    pub(super) fn take_back(&mut self, chunks: &Chunks, loan: Loan) {
        chunks.take_back(loan);
        self.loans.0 -= 1;
    }

    /// `None` if the chunk cannot be packed.
    #[inline(always)]
    pub(super) fn pack(&mut self, chunk: Chunk<'_>, wire: &mut [Byte]) -> Option<()> {
        self.note(self.source?.pack(self.comm, chunk, wire))
    }

    #[inline(always)]
    pub(super) fn pack_all(&mut self, chunks: &Chunks, wire: &mut [Byte]) -> Option<()> {
        self.note(self.source?.pack_all(self.comm, chunks, wire))
    }

    #[inline(always)]
    pub(super) fn deliver(&mut self, chunk: Chunk<'_>, arrived: Arrived<'_>) {
        self.note(match self.delivery {
            Delivery::Nowhere => Ok(()),
            Delivery::Replace(target) => target.unpack(self.comm, chunk, arrived),
            Delivery::Combine(combine) => combine(self.comm, chunk, arrived),
        });
    }

    #[inline(always)]
    pub(super) fn deliver_all(&mut self, chunks: &Chunks, mut all: Arrived<'_>) {
        for chunk in chunks.iter() {
            self.deliver(chunk, all.take(chunk));
        }
    }

    /// Keeps any error for the outcome.
    #[inline(always)]
    pub(super) fn note<V>(&mut self, result: Result<V>) -> Option<V> {
        result.map_err(|error| self.fail(error)).ok()
    }

    #[cold]
    pub(super) fn fail(&mut self, error: Error) {
        if self.outcome.is_ok() {
            self.outcome = Err(error);
        }
    }

    #[cold]
    pub(super) fn peer_failed(&mut self, rank: Rank, notice: Notice) {
        self.fail(notice.error(rank));
    }
}

impl Notice {
    pub(super) fn error(self, rank: Rank) -> Error {
        let reason = match self {
            Self::Failed => "its step failed, as for a slice of the wrong length, and sent nothing",
            Self::Dropped => "it has dropped its plan; take the same steps on all ranks",
        };
        Error::PeerFailed { rank, reason: reason.to_owned() }
    }
}
