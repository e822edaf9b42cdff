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

/// One end's part in the comparisons.
pub(super) struct Caching {
    /// The steps that it takes to go round the ring, and so leave the other way's traces behind.
    lap: u64,
    steps: u64,
    /// Nanoseconds in this step, and in the quickest of the usual way and of the other.
    spent: i64,
    least: [i64; 2],
    /// What the sender usually does, and whether it is trying the opposite.
    bypasses: bool,
    is_trying: bool,
}

/// The number of a comparison, and how much longer the other way took at one end.
pub(super) type Finding = (u64, i64);

impl Caching {
    pub(super) fn new(lap: usize) -> Self {
        let (lap, least) = (lap as u64, [i64::MAX; 2]);
        Self { lap, steps: 0, spent: 0, least, bypasses: false, is_trying: false }
    }

    #[inline]
    pub(super) fn bypasses(&self) -> bool {
        self.bypasses != self.is_trying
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
            (self.least, self.is_trying) = ([i64::MAX; 2], false);
        }
        if self.is_timed() {
            let least = &mut self.least[(step / self.turn()) as usize];
            *least = std::mem::take(&mut self.spent).min(*least);
        }
        let comparison = self.steps / PERIOD + 1;
        self.steps += 1;
        self.is_trying |= step + 1 == self.turn();
        let [usual, other] = self.least;
        (self.is_trying && step + 1 >= 2 * self.turn()).then(|| (comparison, other - usual))
    }

    #[inline]
    pub(super) fn decide(&mut self, changes: bool) {
        (self.bypasses, self.is_trying) = (self.bypasses != changes, false);
    }
}

/// Whether this processor can write past its caches.
pub(super) const CAN_BYPASS: bool = cfg!(target_arch = "x86_64");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quicker_way_is_kept_until_the_cores_change() {
        let (mut caching, mut slow_steps) = (Caching::new(3), 0);
        for step in 0..4 * PERIOD {
            let is_slow = caching.bypasses() == (step / PERIOD == 2);
            slow_steps += u64::from(is_slow);
            if caching.start_clock().is_some() {
                caching.spent = if is_slow { 300 } else { 100 };
            }
            if let Some((comparison, longer)) = caching.end_step() {
                assert_eq!((comparison, longer.abs()), (step / PERIOD + 1, 200));
                caching.decide(longer < 0);
            }
        }
        assert_eq!(slow_steps, 4 * caching.turn());
    }
}
