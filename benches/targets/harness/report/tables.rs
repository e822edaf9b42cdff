//! The Markdown tables.

use super::{Claim, distinct};
use crate::harness::results::{Row, Run, Unit};

fn line(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", cells.into_iter().collect::<Vec<_>>().join(" | "))
}

fn heading<'a>(first: &[&'a str], runs: impl IntoIterator<Item = &'a Run>) -> String {
    let configurations = runs.into_iter().map(|run| run.configuration.as_str());
    let names: Vec<_> = first.iter().copied().chain(configurations).map(String::from).collect();
    let rule = "|---".repeat(names.len());
    format!("{}{rule}|\n", line(names))
}

fn range(unit: Unit, values: impl Iterator<Item = f64> + Clone) -> String {
    let ends = [f64::min, f64::max].map(|pick| values.clone().reduce(pick).map(|v| unit.show(v)));
    match ends {
        [Some(low), Some(high)] if low != high => format!("{low}–{high}"),
        [only, _] => only.unwrap_or_default(),
    }
}

fn find<'a>(run: &'a Run, like: &Row) -> Option<&'a Row> {
    run.rows.iter().find(|row| row.measures_the_same_as(like))
}

/// A line for each target, with the range of its cases' medians.
pub fn summary(runs: &[Run]) -> String {
    let mut table = heading(&["Group", "Measure", "Target"], runs);
    for claim in Claim::all(runs) {
        let cells = runs.iter().map(|run| {
            let rows: Vec<_> = claim.rows_in(run).collect();
            let range = range(claim.0.unit, rows.iter().map(|row| row.median));
            match rows.iter().filter(|row| row.is_met() == Some(false)).count() {
                0 => range,
                missed => format!("**{range}** ({missed} of {} missed)", rows.len()),
            }
        });
        let names = [claim.0.group.clone(), claim.label(), claim.0.target_text()];
        table += &line(names.into_iter().chain(cells));
    }
    table
}

/// A folded table for each group, with every ratio and its quartiles.
pub fn cases(runs: &[Run]) -> String {
    let rows = distinct(runs, |row| {
        (row.unit == Unit::Ratio).then_some((&row.group, &row.case, &row.measure))
    });
    let mut text = String::new();
    for group in rows.chunk_by(|a, b| a.group == b.group) {
        text += &format!("<details><summary>{}</summary>\n\n", group[0].group);
        text += &heading(&["Case", "Measure"], runs);
        for like in group {
            let cells = runs.iter().map(|run| find(run, like).map(cell).unwrap_or_default());
            text += &line([like.case.clone(), like.measure.clone()].into_iter().chain(cells));
        }
        text += "\n</details>\n";
    }
    text
}

fn cell(row: &Row) -> String {
    let median = row.unit.show(row.median);
    let median = if row.is_met() == Some(false) { format!("**{median}**") } else { median };
    match range(row.unit, row.quartiles.into_iter()) {
        spread if spread.contains('–') => format!("{median} ({spread})"),
        _ => median,
    }
}

/// How much each route's time and each job's memory grow in a scaled run: in its longest case,
/// and over all.
pub fn growth(runs: &[Run], scaled: &[Run]) -> String {
    let plain = |large: &Run| runs.iter().find(|run| run.configuration == large.configuration);
    let pairs: Vec<_> = scaled.iter().filter_map(|large| Some((plain(large)?, large))).collect();
    if pairs.is_empty() {
        return "No scaled run has been recorded.\n".to_owned();
    }
    let mut table = heading(&["Group", "Time of a route, or memory"], pairs.iter().map(|p| p.1));
    for like in distinct(scaled, |row| {
        matches!(row.unit, Unit::Seconds | Unit::Bytes).then_some((&row.group, &row.measure))
    }) {
        let cells = pairs.iter().map(|(small, large)| {
            let factors = large
                .rows
                .iter()
                .filter(|row| (&row.group, &row.measure) == (&like.group, &like.measure))
                .filter_map(|row| {
                    find(small, row).map(|was| (was.median, row.median / was.median))
                });
            let Some((_, longest)) = factors.clone().max_by(|a, b| a.0.total_cmp(&b.0)) else {
                return String::new();
            };
            let all = range(Unit::Ratio, factors.map(|(_, factor)| factor));
            if all.contains('–') { format!("{} ({all})", Unit::Ratio.show(longest)) } else { all }
        });
        table += &line([like.group.clone(), like.measure.clone()].into_iter().chain(cells));
    }
    table
}
