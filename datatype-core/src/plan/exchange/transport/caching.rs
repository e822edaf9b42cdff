//! Whether the sender of a ring writes to its cache, or past it to memory.
//!
//! Between cores that share a cache, the first is faster. Between those that do not, as on two dies
//! of one processor, it can be three times slower. So now and then both ends time their copying
//! each way, on a schedule that they keep by counting steps.

use std::time::Instant;

/// The steps from one comparison to the next. The system may move a rank to another core.
const PERIOD: u64 = 256;

/// How many steps are timed each way. The quickest counts.
const TIMED_STEPS: u64 = 2;

/// One end's part in the comparisons. Each period starts with a turn of the usual way, and then one
/// of the other.
pub(super) struct Caching {
    /// The steps that it takes to go round the ring, and so leave the other way's traces behind.
    lap: u64,
    steps: u64,
    /// Nanoseconds of copying in this step, and in the quickest step of each way.
    spent: i64,
    least_usual: i64,
    least_other: i64,
    usually_bypasses: bool,
    is_trying_other: bool,
}

/// The result of one comparison at one end.
#[derive(Clone, Copy)]
pub(super) struct Finding {
    /// Counted from 1.
    pub(super) comparison: u64,
    /// How many nanoseconds longer the other way took.
    pub(super) loss: i64,
}

impl Caching {
    pub(crate) fn new(lap: usize) -> Self {
        Self {
            lap: lap as u64,
            steps: 0,
            spent: 0,
            least_usual: i64::MAX,
            least_other: i64::MAX,
            usually_bypasses: false,
            is_trying_other: false,
        }
    }

    #[inline]
    pub(crate) fn bypasses(&self) -> bool {
        self.usually_bypasses != self.is_trying_other
    }

    /// The steps given to each way.
    #[inline]
    fn turn(&self) -> u64 {
        self.lap + TIMED_STEPS
    }

    #[inline]
    fn is_timed(&self) -> bool {
        let step = self.steps % PERIOD;
        step < 2 * self.turn() && step % self.turn() >= self.lap
    }

    /// Before a chunk is copied.
    #[inline]
    pub(super) fn start_clock(&self) -> Option<Instant> {
        self.is_timed().then(Instant::now)
    }

    pub(super) fn stop_clock(&mut self, started: Instant) {
        self.spent += started.elapsed().as_nanos() as i64;
    }

    /// Counts a step. From the end of a comparison until it is [decided](Self::decide), this gives
    /// what was found.
    #[inline]
    pub(super) fn end_step(&mut self) -> Option<Finding> {
        let step = self.steps % PERIOD;
        if step == 0 {
            self.least_usual = i64::MAX;
            self.least_other = i64::MAX;
            self.is_trying_other = false;
        }
        if self.is_timed() {
            let least =
                if step < self.turn() { &mut self.least_usual } else { &mut self.least_other };
            *least = std::mem::take(&mut self.spent).min(*least);
        }
        let comparison = self.steps / PERIOD + 1;
        self.steps += 1;
        self.is_trying_other |= step + 1 == self.turn();
        let has_tried_both = self.is_trying_other && step + 1 >= 2 * self.turn();
        has_tried_both.then(|| Finding { comparison, loss: self.least_other - self.least_usual })
    }

    /// Ends a comparison. If it `changes`, the other way becomes the usual one.
    #[inline]
    pub(super) fn decide(&mut self, changes: bool) {
        self.usually_bypasses ^= changes;
        self.is_trying_other = false;
    }
}

/// Whether this processor can write past its caches.
pub(super) const CAN_BYPASS: bool = cfg!(target_arch = "x86_64");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quicker_way_is_kept_until_the_cores_change() {
        let mut caching = Caching::new(3);
        let mut slow_steps = 0;
        for step in 0..4 * PERIOD {
            let is_slow = caching.bypasses() == (step / PERIOD == 2);
            slow_steps += u64::from(is_slow);
            if caching.start_clock().is_some() {
                caching.spent = if is_slow { 300 } else { 100 };
            }
            if let Some(Finding { comparison, loss }) = caching.end_step() {
                assert_eq!((comparison, loss.abs()), (step / PERIOD + 1, 200));
                caching.decide(loss < 0);
            }
        }
        assert_eq!(slow_steps, 4 * caching.turn());
    }
}
