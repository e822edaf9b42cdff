//! What each call has taken on this rank, and the table of that over all ranks.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The table's groups of columns, each with the decimal places of its figures.
const MEASURES: [(&str, usize); 3] = [("calls", 0), ("seconds", 6), ("bytes sent", 0)];
const SECONDS: usize = 1;

/// One for each of the [`MEASURES`].
type Figures = [f64; MEASURES.len()];

/// One rank's, by the name of the call.
type Totals = BTreeMap<String, Figures>;

fn own() -> MutexGuard<'static, BTreeMap<&'static str, Figures>> {
    static OWN: Mutex<BTreeMap<&'static str, Figures>> = Mutex::new(BTreeMap::new());
    OWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn add(call: &'static str, time: Duration, bytes_sent: u64) {
    let more = [1.0, time.as_secs_f64(), bytes_sent as f64];
    own().entry(call).or_default().iter_mut().zip(more).for_each(|(total, more)| *total += more);
}

pub(crate) fn totals() -> Totals {
    own().iter().map(|(call, figures)| (call.to_string(), *figures)).collect()
}

/// One figure over all ranks.
struct Spread {
    least: f64,
    mean: f64,
    most: f64,
}

impl Spread {
    /// A rank that has never made the `call` counts with 0.
    fn of(ranks: &[Totals], call: &str, measure: usize) -> Self {
        let figures = ranks.iter().map(|totals| totals.get(call).map_or(0.0, |all| all[measure]));
        Self {
            least: figures.clone().fold(f64::INFINITY, f64::min),
            mean: figures.clone().sum::<f64>() / ranks.len() as f64,
            most: figures.fold(0.0, f64::max),
        }
    }
}

/// A line for each call, with the longest first. The body of `run` has taken `elapsed`.
pub(crate) fn table(ranks: &[Totals], elapsed: Duration) -> String {
    let mut spreads = BTreeMap::<&str, [Spread; MEASURES.len()]>::new();
    for call in ranks.iter().flat_map(Totals::keys) {
        let of_call = || std::array::from_fn(|measure| Spread::of(ranks, call, measure));
        spreads.entry(call).or_insert_with(of_call);
    }
    let mut rows = Vec::from_iter(spreads);
    rows.sort_by(|(_, a), (_, b)| b[SECONDS].mean.total_cmp(&a[SECONDS].mean));

    let mut lines = vec![Vec::from_iter(
        ["call"].into_iter().chain(MEASURES.map(|(name, _)| name)).map(String::from),
    )];
    for (call, spreads) in rows {
        let cell = |(Spread { least, mean, most }, (_, places))| {
            format!("{least:.places$} / {mean:.places$} / {most:.places$}")
        };
        let mut line = vec![call.to_owned()];
        line.extend(spreads.into_iter().zip(MEASURES).map(cell));
        lines.push(line);
    }

    let mut text = format!(
        "mpi-datatype: calls in {:.3} seconds, as least / mean / most over {} ranks\n",
        elapsed.as_secs_f64(),
        ranks.len()
    );
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    for line in &lines {
        _ = write!(text, "{:<1$}", line[0], width(0));
        for (column, cell) in line.iter().enumerate().skip(1) {
            _ = write!(text, "   {cell:>0$}", width(column));
        }
        text.push('\n');
    }
    text
}
