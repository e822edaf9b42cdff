//! Writes the stored results into docs/performance.md and its chart.

mod chart;
mod tables;

use std::error::Error;
use std::fs;
use std::path::Path;

use super::results::{Row, Run};

pub fn write() -> Result<(), Box<dyn Error>> {
    let (runs, scaled): (Vec<_>, Vec<_>) = load()?.into_iter().partition(|run| run.scale == 1);
    if runs.is_empty() {
        return Err("there are no results; run `make bench` first".into());
    }
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let path = docs.join("performance.md");
    let mut page = fs::read_to_string(&path)?;
    replace_section(&mut page, "summary", &tables::summary(&runs))?;
    replace_section(&mut page, "cases", &tables::cases(&runs))?;
    replace_section(&mut page, "growth", &tables::growth(&runs, &scaled))?;
    fs::write(&path, page)?;
    fs::write(docs.join("performance.svg"), chart::draw(&runs))?;
    println!("Wrote {} and its chart from {} runs", path.display(), runs.len() + scaled.len());
    Ok(())
}

fn load() -> Result<Vec<Run>, Box<dyn Error>> {
    let mut runs = Vec::new();
    for entry in fs::read_dir(Run::directory()).into_iter().flatten() {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            runs.push(Run::load(&path)?);
        }
    }
    runs.sort_by_key(|run| (!run.configuration.starts_with("Open"), run.configuration.clone()));
    Ok(runs)
}

fn replace_section(page: &mut String, name: &str, text: &str) -> Result<(), String> {
    let (open, close) = (format!("<!-- {name} -->\n"), format!("<!-- /{name} -->"));
    let (start, end) = page
        .find(&open)
        .zip(page.find(&close))
        .filter(|(start, end)| start < end)
        .ok_or(format!("docs/performance.md lacks the lines {open}and {close}"))?;
    page.replace_range(start + open.len()..end, text);
    Ok(())
}

/// The first of each kind of row that any run has, with each group's rows together.
fn distinct<'a, K: PartialEq>(runs: &'a [Run], key: impl Fn(&'a Row) -> Option<K>) -> Vec<&'a Row> {
    let mut found: Vec<&Row> = Vec::new();
    for row in runs.iter().flat_map(|run| &run.rows) {
        if key(row).is_some() && found.iter().all(|other| key(other) != key(row)) {
            let last_of_group = found.iter().rposition(|other| other.group == row.group);
            found.insert(last_of_group.map_or(found.len(), |last| last + 1), row);
        }
    }
    found
}

/// One target, over all the cases that it holds for.
struct Claim<'a>(&'a Row);

impl<'a> Claim<'a> {
    fn all(runs: &'a [Run]) -> Vec<Self> {
        let key = |row: &'a Row| row.is_met().map(|_| (&row.group, &row.measure, row.target));
        distinct(runs, key).into_iter().map(Self).collect()
    }

    fn rows_in(&self, run: &'a Run) -> impl Iterator<Item = &'a Row> + use<'a> {
        let Row { group, measure, target, .. } = self.0;
        let key = (group, measure, target);
        run.rows.iter().filter(move |row| (&row.group, &row.measure, &row.target) == key)
    }

    fn label(&self) -> String {
        let mean = if self.0.case == "geometric mean" { ", geometric mean" } else { "" };
        format!("{}{mean}", self.0.measure)
    }
}
