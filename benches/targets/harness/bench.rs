//! What a group sees of the harness.

use super::options::Options;
use super::results::{Row, Target, Unit};
use super::samples::Samples;

/// Selects a group's cases, and prints and keeps its results.
pub struct Bench {
    group: &'static str,
    options: Options,
    prints: bool,
    rows: Vec<Row>,
}

impl Bench {
    pub(super) fn new(group: &'static str, options: Options, prints: bool) -> Self {
        Self { group, options, prints, rows: Vec::new() }
    }

    /// What sizes are multiplied by. Names keep the plain size, so that two runs can be compared.
    pub fn scale(&self) -> usize {
        self.options.scale
    }

    /// Whether the filters ask for this case.
    pub fn selects(&self, case: &str) -> bool {
        self.options.selects_case(self.group, case)
    }

    /// Records a ratio. `measure` names it, as "this route / that route".
    pub fn ratio(&mut self, case: &str, measure: &str, ratio: &Samples, target: Target) {
        self.record(case, measure, Unit::Ratio, ratio, target);
    }

    /// Records the geometric mean of the ratios of all cases, unless filters have left some out.
    pub fn geometric_mean(&mut self, measure: &str, ratios: &[Samples], target: Target) {
        if self.options.selects_whole_group(self.group) {
            self.ratio("geometric mean", measure, &Samples::geometric_mean(ratios), target);
        }
    }

    pub fn time(&mut self, case: &str, route: &str, seconds: &Samples) {
        self.record(case, route, Unit::Seconds, seconds, Target::None);
    }

    pub fn record(&mut self, case: &str, measure: &str, unit: Unit, of: &Samples, target: Target) {
        let row = Row {
            group: self.group.to_owned(),
            case: case.to_owned(),
            measure: measure.to_owned(),
            unit,
            median: of.median(),
            quartiles: [of.quantile(0.25), of.quantile(0.75)],
            target,
        };
        if self.prints {
            if self.rows.last().is_none_or(|last| last.case != case) {
                println!("{}/{case}", self.group);
            }
            println!("    {row}");
        }
        self.rows.push(row);
    }

    pub(super) fn into_rows(self) -> Vec<Row> {
        self.rows
    }
}
