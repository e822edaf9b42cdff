//! How a job has ended, and what it has printed. Both lie in the job's directory, where the ranks of
//! later jobs find them too.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// What the test harness of every rank prints first.
const HARNESS_GREETING: &str = "\nrunning 1 test\n";

/// How a job has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Every rank of the test has reached the end of the closure, and every process has exited with 0.
    Passed,
    /// A process has failed, and the launcher has ended the others.
    Failed,
    /// Every process has exited with 0, but some rank before the end of the closure.
    LeftEarly,
    /// It has been ended at its time limit.
    TimedOut,
}

impl Ending {
    const ALL: [Self; 4] = [Self::Passed, Self::Failed, Self::LeftEarly, Self::TimedOut];

    fn mark(self, directory: &Path) -> PathBuf {
        directory.join(format!("{self:?}.ending"))
    }

    pub(super) fn record(self, directory: &Path) {
        fs::write(self.mark(directory), "").expect("the job's directory is writable");
    }
}

/// A job that is over. It displays as its ending and its output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// How it has ended.
    pub ending: Ending,
    /// The standard output of all its processes.
    pub stdout: String,
    /// Their standard error, one rank after another.
    pub stderr: String,
}

impl Outcome {
    pub(super) fn read(directory: &Path) -> Self {
        let ending = Ending::ALL.into_iter().find(|ending| ending.mark(directory).exists());
        let text = |extension| {
            let read = |path| fs::read(path).expect("the job's files are readable");
            let bytes = Vec::from_iter(files(directory, extension).into_iter().flat_map(read));
            String::from_utf8_lossy(&bytes).into_owned()
        };
        Self {
            ending: ending
                .expect("a test starts the same jobs on every rank, and this one is over"),
            stdout: text("stdout").replace(HARNESS_GREETING, ""),
            stderr: text("stderr"),
        }
    }

    /// Whether either stream holds `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.ending {
            Ending::Passed => "passed",
            Ending::Failed => "failed",
            Ending::LeftEarly => "has a rank that exited before the end of the closure",
            Ending::TimedOut => "timed out",
        })?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.trim().is_empty() {
                write!(f, "\n--- {name}\n{}", text.trim_end())?;
            }
        }
        Ok(())
    }
}

/// Those in a job's `directory` that have this extension, in order of name.
pub(super) fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).expect("a test starts the same jobs on every rank");
    let mut paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}
