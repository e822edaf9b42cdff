//! Results, as they are printed and as they are stored.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// Shown for comparison only.
    None,
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    Ratio,
    Seconds,
    Bytes,
    Count,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        let (value, suffix) = match self {
            Self::Ratio => (value, ""),
            Self::Count => return format!("{value}"),
            Self::Bytes => (value / f64::from(1 << 20), " MiB"),
            Self::Seconds if value < 1e-6 => (value * 1e9, " ns"),
            Self::Seconds if value < 1e-3 => (value * 1e6, " µs"),
            Self::Seconds if value < 1.0 => (value * 1e3, " ms"),
            Self::Seconds => (value, " s"),
        };
        let decimals = usize::from(value < 10.0) + usize::from(value < 100.0);
        format!("{value:.decimals$}{suffix}")
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub group: String,
    pub case: String,
    pub measure: String,
    pub unit: Unit,
    pub median: f64,
    pub quartiles: [f64; 2],
    pub target: Target,
}

impl Row {
    /// Whether the median meets the target, if there is one.
    pub fn is_met(&self) -> Option<bool> {
        match self.target {
            Target::None => None,
            Target::AtMost(limit) => Some(self.median <= limit),
            Target::AtLeast(limit) => Some(self.median >= limit),
        }
    }

    pub fn target_text(&self) -> String {
        match self.target {
            Target::None => String::new(),
            Target::AtMost(limit) => format!("≤ {}", self.unit.show(limit)),
            Target::AtLeast(limit) => format!("≥ {}", self.unit.show(limit)),
        }
    }

    pub fn measures_the_same_as(&self, other: &Self) -> bool {
        (&self.group, &self.case, &self.measure) == (&other.group, &other.case, &other.measure)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, high] = self.quartiles.map(|value| self.unit.show(value));
        let spread = if low == high { String::new() } else { format!("({low} to {high})") };
        let verdict = self.is_met().map_or("", |met| if met { "met" } else { "MISSED" });
        let (measure, median) = (&self.measure, self.unit.show(self.median));
        let line =
            format!("{measure:<46} {median:>9}  {spread:<22} {:<10}{verdict}", self.target_text());
        f.write_str(line.trim_end())
    }
}

/// The results of one MPI library and transport, at one scale.
#[derive(Serialize, Deserialize)]
pub struct Run {
    pub configuration: String,
    pub scale: usize,
    pub rows: Vec<Row>,
}

impl Run {
    /// Shared by all MPI libraries, unlike Cargo's target directory.
    pub fn directory() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("target/bench")
    }

    pub fn path(&self) -> PathBuf {
        let name = self.configuration.to_lowercase().replace(' ', "-");
        Self::directory().join(format!("{name}-x{}.json", self.scale))
    }

    pub fn load(path: &Path) -> Result<Self, Box<dyn Error>> {
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }

    pub fn save(&self, path: &Path) -> Result<(), Box<dyn Error>> {
        fs::create_dir_all(Self::directory())?;
        Ok(fs::write(path, serde_json::to_vec_pretty(self)?)?)
    }

    /// Replaces the rows that were measured again, and adds the others.
    pub fn update(&mut self, rows: Vec<Row>) {
        for row in rows {
            match self.rows.iter_mut().find(|old| old.measures_the_same_as(&row)) {
                Some(old) => *old = row,
                None => self.rows.push(row),
            }
        }
    }
}
