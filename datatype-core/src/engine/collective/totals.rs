//! Whether what each rank sends and receives in an uneven collective fits MPI's `v` calls. All
//! ranks must decide that alike, though each knows only its own totals.

use super::agreement::Extremes;
use super::turn::Collective;
use crate::base::error::Result;
use crate::engine::ffi::Flow;

/// The offsets of MPI's `v` collectives end here.
pub(super) const MOST_UNEVEN_BYTES: usize = i32::MAX as usize;

/// What one rank sends, or the greatest of that among all ranks.
#[derive(Clone, Copy)]
pub(super) struct Load {
    /// Of all its shares.
    pub(super) total: usize,
    pub(super) largest_share: usize,
}

impl Load {
    /// The greatest figure that a ballot holds.
    pub(super) const MOST: usize = isize::MAX as usize;

    /// The agreement finds one least and one greatest size, so the total goes as the room above it.
    pub(super) fn into_ballot(self) -> Extremes {
        Extremes {
            smallest: Self::MOST.saturating_sub(self.total),
            largest: self.largest_share.min(Self::MOST),
        }
    }

    pub(super) fn from_ballot(sizes: Extremes) -> Self {
        Self { total: Self::MOST - sizes.smallest, largest_share: sizes.largest }
    }

    /// No rank sends or receives more than this, and all ranks get the same figure. `received` is
    /// this rank's total.
    pub(super) fn bound(self, flow: Flow, ranks: usize, received: usize) -> usize {
        match flow {
            Flow::AllGather => received,
            Flow::Scatter(_) => self.total,
            Flow::Gather(_) | Flow::AllToAll => self.largest_share.saturating_mul(ranks),
        }
    }
}

impl Collective<'_> {
    /// The greatest of all ranks' `own` totals. It takes a round of its own.
    pub(super) fn largest_total(&self, own: usize) -> Result<usize> {
        self.max([own.min(Load::MOST) as i64]).map(|[largest]| largest as usize)
    }

    /// Whether every rank's `own` bytes fit MPI's `v` collectives. The ranks ask each other only if
    /// `bound`, which they all know, leaves that open.
    pub(super) fn all_fit(&self, bound: usize, own: usize) -> Result<bool> {
        Ok(bound <= MOST_UNEVEN_BYTES || self.largest_total(own)? <= MOST_UNEVEN_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANKS: usize = 4096;
    const SENT: usize = 512 << 10;

    /// As the ranks agree on it, if one has this load and the others have nothing.
    fn agreed(total: usize, largest_share: usize) -> Load {
        let busy = Load { total, largest_share }.into_ballot();
        let idle = Load { total: 0, largest_share: 0 }.into_ballot();
        Load::from_ballot(Extremes {
            smallest: busy.smallest.min(idle.smallest),
            largest: busy.largest.max(idle.largest),
        })
    }

    #[test]
    fn many_ranks_alone_raise_no_doubt() {
        let spread = agreed(SENT, SENT / RANKS);
        assert_eq!(spread.bound(Flow::AllToAll, RANKS, 0), SENT);
        assert_eq!(spread.bound(Flow::Scatter(0), RANKS, 0), SENT);
        let in_one_share = agreed(SENT, SENT);
        assert_eq!(in_one_share.bound(Flow::Scatter(0), RANKS, 0), SENT);
        assert_eq!(in_one_share.bound(Flow::AllGather, RANKS, SENT), SENT);
    }

    #[test]
    fn the_ranks_ask_if_all_could_send_the_largest_share_to_one() {
        for flow in [Flow::Gather(0), Flow::AllToAll] {
            assert!(agreed(SENT, SENT).bound(flow, RANKS, 0) > MOST_UNEVEN_BYTES);
            assert!(agreed(SENT, SENT - 1).bound(flow, RANKS, 0) <= MOST_UNEVEN_BYTES);
            assert_eq!(agreed(usize::MAX, usize::MAX).bound(flow, RANKS, 0), usize::MAX);
        }
    }
}
