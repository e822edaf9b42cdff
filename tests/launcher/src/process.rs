//! Starts `mpiexec`, and sees that it ends.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use crate::workspace::profile_dir;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const TIME_TO_END_RANKS: Duration = Duration::from_secs(10);

/// What all the processes of a job printed.
#[derive(Clone, Debug)]
pub struct Output {
    /// Their standard output.
    pub stdout: String,
    /// Their standard error.
    pub stderr: String,
}

impl Output {
    pub(crate) fn read(job_dir: &Path) -> Self {
        Self {
            stdout: read_all(job_dir, "stdout").concat(),
            stderr: read_all(job_dir, "stderr").concat(),
        }
    }

    /// Whether either stream holds `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr)
    }
}

/// The texts of the files in `directory` that have this extension, in order of name.
pub(crate) fn read_all(directory: &Path, extension: &str) -> Vec<String> {
    let entries = fs::read_dir(directory).expect("the job has a directory");
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths.iter().map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into()).collect()
}

/// Runs `mpiexec` with its output in `job_dir`. `None` means that it ran out of time.
pub(crate) fn run(mut mpiexec: Command, job_dir: &Path, timeout: Duration) -> Option<ExitStatus> {
    let _slot = wait_for_slot();
    let log = |name| File::create(job_dir.join(name)).expect("the job's directory is writable");
    mpiexec.stdin(Stdio::null()).stdout(log("mpiexec.stdout")).stderr(log("mpiexec.stderr"));
    let mut child = mpiexec.spawn().expect("scripts/mpiexec starts");
    let status = wait(&mut child, timeout);
    if status.is_none() {
        // Unlike `Child::kill`, this lets mpiexec end its ranks.
        // SAFETY: `kill` touches no memory, and the id is our child's until we have reaped it.
        unsafe { libc::kill(child.id().cast_signed(), libc::SIGTERM) };
        if wait(&mut child, TIME_TO_END_RANKS).is_none() {
            _ = child.kill();
            _ = child.wait();
        }
    }
    status
}

fn wait(child: &mut Child, timeout: Duration) -> Option<ExitStatus> {
    let deadline = Instant::now() + timeout;
    loop {
        let status = child.try_wait().expect("mpiexec is our child");
        if status.is_some() || Instant::now() > deadline {
            return status;
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Admits one job per two cores. File locks also hold where each test is a process of its own.
fn wait_for_slot() -> File {
    let slots = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    loop {
        for slot in 0..slots {
            let path = profile_dir().join(format!("launcher/slot{slot}.lock"));
            let file = File::create(path).expect("the target directory is writable");
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) => {}
                // A file system without locks only loses the queue.
                Ok(()) | Err(fs::TryLockError::Error(_)) => return file,
            }
        }
        thread::sleep(POLL_INTERVAL);
    }
}
