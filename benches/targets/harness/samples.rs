//! One value for each round of a case, and arithmetic that keeps the rounds paired.

use std::ops::Div;

/// Times in seconds, or ratios. `&ours / &theirs` divides round by round, so whatever slowed a
/// whole round cancels out.
#[derive(Clone)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn quantile(&self, fraction: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(fraction * (sorted.len() - 1) as f64).round() as usize]
    }

    /// Whichever has the lower median.
    pub fn better<'a>(&'a self, other: &'a Self) -> &'a Self {
        if self.median() <= other.median() { self } else { other }
    }

    /// The geometric mean of several cases' ratios, round by round.
    pub fn geometric_mean(cases: &[Self]) -> Self {
        let rounds = cases.iter().map(|case| case.0.len()).min().unwrap_or(0);
        let mean = |round: usize| {
            (cases.iter().map(|case| case.0[round].ln()).sum::<f64>() / cases.len() as f64).exp()
        };
        Self((0..rounds).map(mean).collect())
    }
}

impl From<f64> for Samples {
    fn from(value: f64) -> Self {
        Self(vec![value])
    }
}

impl Div for &Samples {
    type Output = Samples;

    fn div(self, divisor: Self) -> Samples {
        Samples(self.0.iter().zip(&divisor.0).map(|(a, b)| a / b).collect())
    }
}

impl Div<f64> for &Samples {
    type Output = Samples;

    fn div(self, divisor: f64) -> Samples {
        Samples(self.0.iter().map(|a| a / divisor).collect())
    }
}
