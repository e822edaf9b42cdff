//! Times a plan's first steps by datatype and by packer, and keeps the faster.
//!
//! Either end of a message may take either route, so each rank decides alone. Neighbours try the
//! same route in the same step, and wait for each other, so they see much the same times.

use std::time::Duration;

/// The routes take turns, this many steps at a time. The first step of a turn is not counted,
/// since it finds the caches as the other route left them.
const TURN_STEPS: usize = 4;
const TURNS: usize = 4;
const SAMPLES: usize = TURNS * (TURN_STEPS - 1);

pub(super) struct Trial {
    steps: usize,
    /// For the packer, and for the datatype.
    times: [[Duration; SAMPLES]; 2],
    verdict: Option<bool>,
}

impl Trial {
    /// With a `verdict` on whether to go by datatype, nothing is timed.
    pub(super) fn new(verdict: Option<bool>) -> Self {
        Self { steps: 0, times: [[Duration::ZERO; SAMPLES]; 2], verdict }
    }

    #[inline]
    pub(super) fn is_running(&self) -> bool {
        self.verdict.is_none()
    }

    #[inline]
    pub(super) fn by_datatype(&self) -> bool {
        self.verdict.unwrap_or(self.steps / TURN_STEPS % 2 == 1)
    }

    /// Counts a step that went as [`by_datatype`](Self::by_datatype) said.
    pub(super) fn record(&mut self, time: Duration) {
        let (turn, place) = (self.steps / TURN_STEPS, self.steps % TURN_STEPS);
        if place > 0 {
            self.times[turn % 2][turn / 2 * (TURN_STEPS - 1) + place - 1] = time;
        }
        self.steps += 1;
        if self.steps == 2 * TURNS * TURN_STEPS {
            // Disturbances only add time, but a rank that comes late is spared the wait.
            let [packed, datatype] = self.times.each_mut().map(|times| {
                times.sort_unstable();
                times[SAMPLES / 3]
            });
            self.verdict = Some(datatype < packed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_faster_route_is_kept_despite_outliers() {
        for datatype_wins in [false, true] {
            let mut trial = Trial::new(None);
            for step in 0..32 {
                assert!(trial.is_running());
                let usual = if trial.by_datatype() == datatype_wins { 10 } else { 12 };
                trial.record(Duration::from_micros([usual, 900, usual, usual, 1][step % 5]));
            }
            assert!(!trial.is_running() && trial.by_datatype() == datatype_wins);
        }
    }
}
