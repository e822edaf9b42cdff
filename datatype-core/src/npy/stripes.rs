//! How an array's bytes in a file are dealt out to the ranks that read or write them.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use super::call::Call;
use crate::base::error::Result;
use crate::base::tuning::Threshold;

/// A page, and the largest block of GPFS.
const SMALLEST_BLOCK: u64 = 4 << 10;
const LARGEST_BLOCK: u64 = 16 << 20;
/// The most that the threshold can ask for.
const LARGEST_STRIPE: usize = 64 << 20;

/// Where an array's values lie in a file.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// In bytes from the start of the file.
    pub(super) start: u64,
    pub(super) values: u64,
    /// Not 0.
    pub(super) value_size: usize,
}

impl Extent {
    pub(super) fn len(&self) -> u64 {
        self.values * self.value_size as u64
    }

    pub(super) fn offset_of(&self, index: u64) -> u64 {
        self.start + index * self.value_size as u64
    }

    /// The values that have a byte among `bytes` of the file.
    pub(super) fn values_touching(&self, bytes: &Range<u64>) -> Range<u64> {
        let size = self.value_size as u64;
        (bytes.start - self.start) / size..(bytes.end - self.start).div_ceil(size)
    }

    /// The values that begin among `bytes` of the file.
    pub(super) fn values_beginning(&self, bytes: &Range<u64>) -> Range<u64> {
        let size = self.value_size as u64;
        (bytes.start - self.start).div_ceil(size)..(bytes.end - self.start).div_ceil(size)
    }
}

/// Which ranks read or write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takers {
    AllRanks,
    /// All, but rank 0 takes the last stripe as well as the first. A member shares only those with
    /// its neighbours in the file, so every stripe of the file still has one writer.
    FirstRankAtBothEnds,
    /// For bytes that can only be read in order.
    FirstRank,
}

/// An extent, cut at multiples of the file system's block. Each rank takes consecutive stripes, one
/// in each round, so ranks that hold even shares of a list mostly take their own values.
pub(super) struct Stripes {
    pub(super) extent: Extent,
    /// In bytes; at least one value.
    size: u64,
    /// Counted from the start of the file.
    first: u64,
    /// So many are dealt out to so many ranks.
    count: u64,
    ranks: usize,
    /// One more follows those, which rank 0 takes in a round of its own.
    has_last_round: bool,
}

impl Stripes {
    /// Collective, since hosts may differ in their blocks and their tuning.
    pub(super) fn agree(
        call: &Call<'_>,
        file: &File,
        extent: Extent,
        takers: Takers,
    ) -> Result<Self> {
        let block = file.metadata().map_or(0, |about| about.blksize());
        let block = block.clamp(SMALLEST_BLOCK, LARGEST_BLOCK).next_power_of_two();
        let wanted = Threshold::StripeBytes.get().min(LARGEST_STRIPE).max(extent.value_size);
        let [block, wanted] = call.collective.max([block as i64, wanted as i64])?;
        let size = (wanted as u64).next_multiple_of(block as u64);
        let first = extent.start / size;
        let end = extent.offset_of(extent.values).div_ceil(size);
        let all = if extent.values == 0 { 0 } else { end - first };
        let has_last_round = takers == Takers::FirstRankAtBothEnds && all > 0;
        let count = all - u64::from(has_last_round);
        let ranks = if takers == Takers::FirstRank { 1 } else { call.collective.size() };
        Ok(Self { extent, size, first, count, ranks, has_last_round })
    }

    /// How many whole values fit in one.
    pub(super) fn values_each(&self) -> usize {
        self.size as usize / self.extent.value_size
    }

    pub(super) fn rounds(&self) -> u64 {
        self.count.div_ceil(self.ranks as u64) + u64::from(self.has_last_round)
    }

    /// The bytes of the file that `rank` takes in `round`, if any. Rank 0 takes the first.
    pub(super) fn of(&self, rank: usize, round: u64) -> Option<Range<u64>> {
        let first_of = |rank: usize| {
            self.first + (rank as u128 * u128::from(self.count)).div_ceil(self.ranks as u128) as u64
        };
        let stripe = if self.has_last_round && round + 1 == self.rounds() {
            (rank == 0).then_some(self.first + self.count)?
        } else {
            Some(first_of(rank) + round)
                .filter(|&it| rank < self.ranks && it < first_of(rank + 1))?
        };
        let start = (stripe * self.size).max(self.extent.start);
        let end = ((stripe + 1) * self.size).min(self.extent.offset_of(self.extent.values));
        Some(start..end)
    }
}
