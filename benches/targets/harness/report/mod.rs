//! Writes the stored results into docs/performance.md: a table and a chart for each kind of work.

mod chart;
mod kinds;

use std::error::Error;
use std::fs;
use std::path::Path;

use super::results::{Run, Unit};
use kinds::{Comparison, KINDS};

pub fn write() -> Result<(), Box<dyn Error>> {
    let runs = load()?;
    if runs.is_empty() {
        return Err("there are no results; run `make bench` first".into());
    }
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let path = docs.join("performance.md");
    let mut page = fs::read_to_string(&path)?;
    for (kind, comparisons) in KINDS {
        let has_any = |run: &&Run| comparisons.iter().any(|one| !one.ratios(run).is_empty());
        let runs = Vec::from_iter(runs.iter().filter(has_any));
        if runs.is_empty() {
            // What was not measured again keeps its table.
            continue;
        }
        replace_section(&mut page, kind, &table(comparisons, &runs))?;
        fs::write(docs.join(format!("charts/{kind}.svg")), chart::draw(comparisons, &runs))?;
    }
    fs::write(&path, page)?;
    println!("Wrote {} and its charts from {} runs", path.display(), runs.len());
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
    runs.retain(|run| run.scale == 1);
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

/// Each cell is the geometric mean of the cases' ratios, and their range.
fn table(comparisons: &[Comparison], runs: &[&Run]) -> String {
    let line = |first: &str, cells: Vec<String>| format!("| {first} | {} |\n", cells.join(" | "));
    let mut table =
        line("Our time, as a multiple", runs.iter().map(|run| run.configuration.clone()).collect());
    table += &format!("{}|\n", "|---".repeat(runs.len() + 1));
    for comparison in comparisons {
        let cell = |run: &&Run| {
            let (ratios, show) = (comparison.ratios(run), |ratio| Unit::Ratio.show(ratio));
            let mean =
                (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            match ratios[..] {
                [] => String::new(),
                [only] => show(only),
                [low, .., high] => format!("{} ({}–{})", show(mean), show(low), show(high)),
            }
        };
        table += &line(comparison.label, runs.iter().map(cell).collect());
    }
    format!("\n{table}\n")
}
