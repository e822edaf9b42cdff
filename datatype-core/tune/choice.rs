//! From timings to a threshold.

/// A new value must save this much of the time, which is more than timings repeat to.
const LEAST_GAIN: f64 = 0.05;

/// One transfer, timed on both sides of a threshold.
pub struct Timing {
    /// The size that the library compares with the threshold, such as that of one block.
    pub size: usize,
    /// Its time when the threshold is above `size`, divided by its time when that is below.
    pub under_to_over: f64,
}

/// What a threshold loses against the better side of each timing. Squaring weighs one large loss
/// above several small ones.
fn loss(timings: &[Timing], threshold: usize) -> f64 {
    let lost = |timing: &Timing| {
        let ratio =
            if timing.size < threshold { timing.under_to_over } else { 1.0 / timing.under_to_over };
        ratio.ln().max(0.0).powi(2)
    };
    timings.iter().map(lost).sum::<f64>().sqrt()
}

/// The threshold that loses least. `timings` are in order of size.
pub fn choose(timings: &[Timing], default: usize) -> usize {
    // The candidates lie between neighbouring sizes, at their geometric mean.
    let between = timings.windows(2).filter(|pair| pair[0].size < pair[1].size);
    let candidates =
        between.map(|pair| (pair[0].size as f64 * pair[1].size as f64).sqrt().ceil() as usize);
    let loss = |threshold: &usize| loss(timings, *threshold);
    let best = candidates.chain([0, usize::MAX]).min_by(|a, b| loss(a).total_cmp(&loss(b)));
    best.filter(|best| loss(best) + LEAST_GAIN < loss(&default)).unwrap_or(default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cut_falls_where_the_sides_cross_unless_that_gains_nothing() {
        let chosen = |ratios: [f64; 4]| {
            let timing = |(size, under_to_over)| Timing { size, under_to_over };
            choose(&Vec::from_iter([8, 32, 128, 512].into_iter().zip(ratios).map(timing)), 20)
        };
        assert_eq!(chosen([0.5, 0.6, 0.7, 1.5]), 256);
        assert_eq!(chosen([0.5; 4]), usize::MAX);
        assert_eq!(chosen([2.0; 4]), 0);
        assert_eq!(chosen([0.5, 0.98, 0.99, 1.5]), 20);
    }
}
