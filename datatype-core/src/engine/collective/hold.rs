//! The size of a ballot's hold, in which a call's cargo travels with the agreement.
//!
//! Ranks in different calls must make the same reduction, so the size cannot depend on the call at
//! hand. It can depend on the calls that they have agreed on before. A program in a loop so gets the
//! hold that its next call wants, and any other the smallest, which costs no more than a number.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const HOLD_BYTES: [usize; 16] =
    [96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288, 16384];

/// A ballot travels whole in each step of its reduction. Past so many bytes in all of them, a round
/// of its own is better for the cargo, since MPI can divide that.
const MOST_BYTES_IN_ALL_STEPS: usize = 16 << 10;

/// In shared memory, a round costs less than a ballot that is too long for MPI to send at once.
const MOST_BYTES_WITHIN_A_HOST: usize = 3 << 10;

/// The bits of a [`Hold`] in a [`Forecast`].
const HOLD_BITS: u32 = HOLD_BYTES.len().ilog2();

/// The longest loop that the history can hold twice.
const LONGEST_PERIOD: u32 = u64::BITS / HOLD_BITS / 2;

/// One of a few sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hold(usize);

impl Hold {
    pub(super) const SMALLEST: Self = Self(0);

    /// The smallest for a cargo of `bytes`, unless that is too much for so many `ranks`.
    #[inline]
    pub(super) fn fitting(bytes: usize, ranks: usize, any_network: bool) -> Option<Self> {
        let steps = ranks.next_power_of_two().ilog2().max(1) as usize;
        let hold = Self(HOLD_BYTES.iter().position(|&hold| hold >= bytes)?);
        let suits_transport = any_network || hold.bytes() <= MOST_BYTES_WITHIN_A_HOST;
        (suits_transport && hold.bytes() * steps <= MOST_BYTES_IN_ALL_STEPS).then_some(hold)
    }

    #[inline]
    pub(super) const fn bytes(self) -> usize {
        HOLD_BYTES[self.0]
    }
}

/// The holds that the last 16 agreed calls on a communicator wanted, with the latest in the lowest
/// bits. It is the same on all ranks. Only the thread whose turn it is uses it.
#[derive(Default)]
pub(super) struct Forecast(AtomicU64);

impl Forecast {
    /// What comes next, if all of the history repeats itself.
    #[inline]
    pub(super) fn next(&self) -> Hold {
        let history = self.0.load(Relaxed);
        let mut shifts = (1..=LONGEST_PERIOD).map(|period| period * HOLD_BITS);
        let repeats_after = |shift: &u32| (history ^ (history >> shift)) << shift == 0;
        shifts.find(repeats_after).map_or(Hold::SMALLEST, |shift| {
            Hold((history >> (shift - HOLD_BITS)) as usize % HOLD_BYTES.len())
        })
    }

    #[inline]
    pub(super) fn record(&self, wanted: Hold) {
        self.0.store(self.0.load(Relaxed) << HOLD_BITS | wanted.0 as u64, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_of_up_to_eight_calls_is_foreseen_after_sixteen() {
        for calls in [&[15][..], &[0, 7], &[3, 0, 0], &[9, 9, 0, 1, 0, 0, 0, 15]] {
            let forecast = Forecast::default();
            for (nth, &wanted) in calls.iter().cycle().take(50).enumerate() {
                assert!(nth < 16 || forecast.next() == Hold(wanted), "call {nth} of {calls:?}");
                forecast.record(Hold(wanted));
            }
            forecast.record(Hold(5));
            assert_eq!(forecast.next(), Hold::SMALLEST);
        }
    }

    #[test]
    fn more_ranks_get_smaller_holds() {
        let largest =
            |ranks| (0..20_000).rfind(|&bytes| Hold::fitting(bytes, ranks, true).is_some());
        assert_eq!(
            [1, 2, 32, 4096, 1 << 30].map(largest),
            [16384, 16384, 3072, 1024, 512].map(Some)
        );
    }
}
