//! Starts the launcher, and sees that it ends.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const TIME_TO_END_RANKS: Duration = Duration::from_secs(10);

/// Runs `launcher` with its output in the job's `directory`. `None` means that it ran out of time.
pub(super) fn run(
    launcher: &mut Command,
    directory: &Path,
    timeout: Duration,
) -> io::Result<Option<ExitStatus>> {
    // The names sort after those of the ranks' files.
    launcher.stdout(File::create(directory.join("launcher.stdout"))?);
    launcher.stderr(File::create(directory.join("launcher.stderr"))?);
    let mut child = launcher.stdin(Stdio::null()).spawn()?;
    let status = wait(&mut child, timeout)?;
    if status.is_none() {
        // Unlike `Child::kill`, this lets the launcher end its ranks.
        kill_process(Pid::from_child(&child), Signal::TERM)?;
        if wait(&mut child, TIME_TO_END_RANKS)?.is_none() {
            child.kill()?;
            child.wait()?;
        }
    }
    Ok(status)
}

fn wait(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || start.elapsed() > timeout {
            return Ok(status);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Admits one job for every two cores, until the file is dropped. Locks on files in `directory` also
/// hold where each test is a process of its own.
pub(super) fn wait_for_slot(directory: &Path) -> io::Result<File> {
    let slots = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    loop {
        for slot in 0..slots {
            let file = File::create(directory.join(format!("mpi-datatype-job-{slot}.lock")))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {}
                // A file system without locks only loses the queue.
                Ok(()) | Err(TryLockError::Error(_)) => return Ok(file),
            }
        }
        thread::sleep(POLL_INTERVAL);
    }
}
