//! What happens inside a rank.

use std::fs::{self, File};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, process};

/// Holds the directory of the job that this process is a rank of.
pub(super) const JOB_VARIABLE: &str = "MPI_DATATYPE_TEST_JOB";

/// In that directory: the size of the job, and the line that has started it.
pub(super) const IDENTITY_FILE: &str = "identity";

/// By this long after its time limit, the test has ended a job, unless it has been killed itself.
const GRACE: Duration = Duration::from_secs(30);

/// Whether this process is a rank, rather than the test that starts ranks.
///
/// Every rank runs the test function from its top, so do what must happen once, such as writing an
/// input file, only if this is `false`.
pub fn is_rank() -> bool {
    own_job().is_some()
}

pub(super) fn own_job() -> Option<PathBuf> {
    env::var_os(JOB_VARIABLE).map(PathBuf::from)
}

/// Runs `body`, leaves a `.done` file in the job's `directory` if it has returned, and exits.
/// `identity` is that of the job which this process has come to.
pub(super) fn run(directory: &Path, identity: &str, timeout: Duration, body: impl FnOnce()) -> ! {
    let seconds = timeout.saturating_add(GRACE).as_secs().try_into().unwrap_or(u32::MAX);
    // SAFETY: the call only sets a timer, whose signal ends the process.
    unsafe { libc::alarm(seconds) };
    // Ranks on two hosts may have one process id.
    let own_file = |suffix| {
        let prefix = format!("{:010}-", process::id());
        let file = tempfile::Builder::new().prefix(&prefix).suffix(suffix).tempfile_in(directory);
        file.and_then(|file| Ok(file.keep()?))
    };
    // The launcher may drop the last words of a rank that aborts; a file does not.
    let (stderr, path): (File, _) = own_file(".stderr").expect("the job's directory is writable");
    rustix::stdio::dup2_stderr(stderr).expect("standard error can be redirected");
    let started =
        fs::read_to_string(directory.join(IDENTITY_FILE)).expect("the test has written it");
    let body = || {
        assert!(
            started == identity,
            "the test has started {started}, but this rank has come to {identity}; every process \
             must reach the same jobs in the same order"
        );
        body();
    };
    // Exiting makes the launcher end the other ranks.
    if panic::catch_unwind(AssertUnwindSafe(body)).is_err() {
        process::exit(101);
    }
    fs::write(path.with_extension("done"), "").expect("the job's directory is writable");
    process::exit(0)
}
