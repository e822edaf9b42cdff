//! The words that ranks reduce in order to agree, and how they wait for one another meanwhile.
//!
//! Every word is reduced to its maximum. That of a word's complement gives the minimum.

use std::time::Instant;

use mpi::Rank;

use crate::base::error::{ArgumentKind, Error, Result};
use crate::engine::ffi::Comm;
use crate::engine::transfer::PATIENCE;
use crate::runtime::ffi::{abort, all_share_memory, is_serialized, threads_may_overlap};

/// What a rank says in an agreement, or the greatest of what some ranks say. There are only four, as
/// many as a built-in reduction may have.
#[derive(Clone, Copy)]
pub(super) struct Words {
    /// An [`Objection`], which is positive. Sizes matter only if there is none, so it is otherwise
    /// the complement of the smallest size.
    pub(super) vote: i64,
    pub(super) largest: i64,
    /// The digest of the terms. Its last bit tells instead whether threads may share the communicator.
    pub(super) terms: i64,
    /// The complement of the digest, which gives the least one.
    pub(super) least_terms: i64,
}

impl Words {
    /// For a round after the ranks have agreed.
    pub(super) const CONSENT: Self = Self { vote: -1, largest: 0, terms: 0, least_terms: !0 };

    #[inline]
    pub(super) fn to_array(self) -> [i64; 4] {
        [self.vote, self.largest, self.terms, self.least_terms]
    }

    #[inline]
    pub(super) fn from_array([vote, largest, terms, least_terms]: [i64; 4]) -> Self {
        Self { vote, largest, terms, least_terms }
    }

    /// The greater of each word.
    #[inline]
    pub(super) fn with(self, other: Self) -> Self {
        let (own, other) = (self.to_array(), other.to_array());
        Self::from_array(std::array::from_fn(|nth| own[nth].max(other[nth])))
    }

    /// Whether all the ranks that they stand for have the same terms, and none objects.
    #[inline]
    pub(super) fn is_unanimous(self) -> bool {
        self.vote <= 0 && self.terms & !1 == !self.least_terms
    }
}

/// The threading levels of a communicator's ranks, which need not be the same, and how they are connected.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    pub(super) any_serialized: bool,
    pub(super) any_multiple: bool,
    /// Some rank does not know that all of the job shares its memory.
    pub(super) any_network: bool,
}

impl Levels {
    #[inline]
    pub(super) fn of_this_rank() -> Self {
        Self {
            any_serialized: is_serialized(),
            any_multiple: threads_may_overlap(),
            any_network: true,
        }
    }

    /// Whether other threads than the main one may make collectives.
    #[inline]
    pub(super) fn allow_threads(self) -> bool {
        self.any_serialized || self.any_multiple
    }
}

/// Two threads of one rank were in collectives at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overlap {
    /// On different communicators. Each would keep the other out of MPI while it moved its data,
    /// and two ranks that chose differently would wait for ever.
    UnderSerialized,
    OnOneCommunicator,
}

/// Why a rank calls a collective off. The greatest wins the vote.
#[derive(Clone, Copy)]
pub(super) enum Objection {
    /// It has an error of its own, which it tells the others next.
    Failure,
    /// It needs no further step, which could block.
    Overlap(Overlap),
}

impl Objection {
    const BY_WEIGHT: [Self; 3] = [
        Self::Failure,
        Self::Overlap(Overlap::UnderSerialized),
        Self::Overlap(Overlap::OnOneCommunicator),
    ];

    /// A positive word whose maximum names the weightiest objection, and the lowest rank with it.
    pub(super) fn vote(self, comm: Comm<'_>) -> i64 {
        let weight: i64 = match self {
            Self::Failure => 0,
            Self::Overlap(Overlap::UnderSerialized) => 1,
            Self::Overlap(Overlap::OnOneCommunicator) => 2,
        };
        weight << 32 | (comm.size() as i64 - i64::from(comm.rank()))
    }

    /// What has won, if any rank has voted.
    #[inline]
    pub(super) fn elected(vote: i64, comm: Comm<'_>) -> Option<(Self, Rank)> {
        let rank = || (comm.size() as i64 - (vote & 0xffff_ffff)) as Rank;
        (vote > 0).then(|| (Self::BY_WEIGHT[(vote >> 32) as usize], rank()))
    }
}

impl Overlap {
    #[cold]
    pub(super) fn error(self, rank: Rank) -> Error {
        ArgumentKind::OverlappingCollectives.error(match self {
            Self::OnOneCommunicator => format!(
                "the collective was called off: two threads of rank {rank} were in collectives on \
                 one communicator at once, which other ranks may pair up the other way; give each \
                 thread its own `ThreadCommunicator`"
            ),
            Self::UnderSerialized => format!(
                "the collective was called off: two threads of rank {rank} were in collectives at \
                 once under `Threading::Serialized`; make one after the other, or ask for \
                 `Threading::Multiple`"
            ),
        })
    }
}

/// Waits until all ranks have come to their first collective on the user's `comm`, and learns their
/// levels. It is non-blocking, since MPI never matches that with a blocking collective.
pub(super) fn meet(comm: Comm<'_>, overlap: Option<Overlap>, is_nested: bool) -> Result<Levels> {
    let own = Levels::of_this_rank();
    let vote = overlap.map_or(0, |overlap| Objection::Overlap(overlap).vote(comm));
    let words =
        [vote, own.any_serialized.into(), own.any_multiple.into(), (!all_share_memory()).into()];
    let [vote, serialized, multiple, network] = count_polling(comm, words, is_nested)?;
    match Objection::elected(vote, comm) {
        Some((Objection::Overlap(overlap), rank)) => Err(overlap.error(rank)),
        _ => Ok(Levels {
            any_serialized: serialized != 0,
            any_multiple: multiple != 0,
            any_network: network != 0,
        }),
    }
}

/// The maximum of each word. Other threads can call MPI while this one waits, and if it `is_nested`
/// in a reduction's closure, it does not wait for ever.
pub(super) fn count_polling<const N: usize>(
    comm: Comm<'_>,
    words: [i64; N],
    is_nested: bool,
) -> Result<[i64; N]> {
    let deadline = is_nested.then(|| Instant::now() + PATIENCE);
    comm.max_polling(words, || {
        if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            abort(&format!(
                "a reduction's closure began a collective, and the other ranks have not joined in \
                 {PATIENCE:?}; their closures may not run at all, so move the call out"
            ));
        }
        Ok(())
    })
}
