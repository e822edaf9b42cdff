//! Which of the measured ratios the manual shows.

use crate::harness::results::Run;

/// One line of a table and its chart.
pub struct Comparison {
    pub label: &'static str,
    group: &'static str,
    /// What the names of its cases contain.
    cases: &'static str,
    /// As "ours / theirs".
    measure: &'static str,
}

impl Comparison {
    /// One for each case, in ascending order. A row may have the ratio either way round.
    pub fn ratios(&self, run: &Run) -> Vec<f64> {
        let (ours, theirs) = self.measure.split_once(" / ").expect("it is a ratio");
        let inverse = format!("{theirs} / {ours}");
        let rows = run.rows.iter().filter(|row| {
            row.group == self.group && row.case.contains(self.cases) && row.case != "geometric mean"
        });
        let mut ratios: Vec<f64> = rows
            .filter_map(|row| match &row.measure {
                measure if measure == self.measure => Some(row.median),
                measure => (*measure == inverse).then(|| 1.0 / row.median),
            })
            .collect();
        ratios.sort_by(f64::total_cmp);
        ratios
    }
}

const fn line(
    label: &'static str,
    group: &'static str,
    cases: &'static str,
    measure: &'static str,
) -> Comparison {
    Comparison { label, group, cases, measure }
}

pub const KINDS: &[(&str, &[Comparison])] = &[];
