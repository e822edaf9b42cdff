//! The SVG chart: a band for each comparison, and in it a dot for each case and configuration.

use super::kinds::Comparison;
use crate::harness::results::Run;

const WIDTH: f64 = 900.0;
const PLOT_LEFT: f64 = 400.0;
const PLOT_WIDTH: f64 = 480.0;
const PLOT_TOP: f64 = 76.0;
const BAND_HEIGHT: f64 = 34.0;
/// The ends of the axis, as powers of two.
const AXIS: [i32; 2] = [-4, 2];
/// Distinct to colour-blind readers too.
const COLOURS: [&str; 6] = ["#0072b2", "#56b4e9", "#009e73", "#d55e00", "#e69f00", "#cc79a7"];

pub fn draw(comparisons: &[Comparison], runs: &[&Run]) -> String {
    let bottom = PLOT_TOP + BAND_HEIGHT * comparisons.len() as f64;
    let height = bottom + 28.0;
    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">"#
        ),
        format!(r#"<rect width="{WIDTH}" height="{height}" fill="white"/>"#),
        text(
            10.0,
            20.0,
            "start",
            "Our time as a multiple of the peer's. Each dot is one case; left of 1× we are faster.",
        ),
    ];
    for (index, (run, colour)) in runs.iter().zip(COLOURS.iter().cycle()).enumerate() {
        let x = 16.0 + 170.0 * index as f64;
        svg.extend([dot(x, 40.0, colour), text(x + 10.0, 44.0, "start", &run.configuration)]);
    }
    for power in AXIS[0]..=AXIS[1] {
        let ratio = 2f64.powi(power);
        let (x, colour) = (position(ratio), if power == 0 { "#555" } else { "#ddd" });
        svg.push(format!(r#"<path d="M{x:.1} {PLOT_TOP}V{bottom}" stroke="{colour}"/>"#));
        svg.extend(
            [PLOT_TOP - 6.0, bottom + 16.0].map(|y| text(x, y, "middle", &format!("{ratio}×"))),
        );
    }
    for (index, comparison) in comparisons.iter().enumerate() {
        svg.extend(band(comparison, runs, PLOT_TOP + BAND_HEIGHT * index as f64));
    }
    svg.join("\n") + "\n</svg>\n"
}

fn band(comparison: &Comparison, runs: &[&Run], top: f64) -> Vec<String> {
    let (height, label) = (BAND_HEIGHT - 4.0, comparison.label.replace('`', ""));
    let mut shapes = vec![
        format!(
            r#"<rect x="{PLOT_LEFT}" y="{top}" width="{PLOT_WIDTH}" height="{height}" opacity="0.05"/>"#
        ),
        text(PLOT_LEFT - 10.0, top + height / 2.0 + 4.0, "end", &label),
    ];
    for (index, (run, colour)) in runs.iter().zip(COLOURS.iter().cycle()).enumerate() {
        let y = top + height * (index as f64 + 0.5) / runs.len() as f64;
        shapes.extend(
            comparison.ratios(run).into_iter().map(|ratio| dot(position(ratio), y, colour)),
        );
    }
    shapes
}

/// A ratio beyond the axis is drawn at its end.
fn position(ratio: f64) -> f64 {
    let [low, high] = AXIS.map(f64::from);
    PLOT_LEFT + PLOT_WIDTH * (ratio.log2().clamp(low, high) - low) / (high - low)
}

fn dot(x: f64, y: f64, colour: &str) -> String {
    format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.6" fill="{colour}"/>"#)
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}
