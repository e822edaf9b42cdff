//! One run of the launcher.

use std::cell::RefCell;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io, iter, thread};

use mpi::Threading;
use mpi::topology::{Communicator, SimpleCommunicator};
use tempfile::TempDir;

use super::outcome::{Ending, Outcome, files};
use super::rank::{self, IDENTITY_FILE, JOB_VARIABLE};
use super::{launcher, process};
use crate::run::run_with_threading;

/// After this long in one call, a rank says where it waits.
const STALL: Duration = Duration::from_secs(10);

/// The jobs of the test on this thread.
#[derive(Default)]
struct Jobs {
    started: usize,
    /// Holds a directory for each, named by its number. It goes when the test ends.
    directory: Option<TempDir>,
}

thread_local!(static JOBS: RefCell<Jobs> = RefCell::default());

/// Some ranks that run one program.
#[derive(Debug)]
struct Part {
    ranks: usize,
    /// The executable and its arguments.
    words: Vec<OsString>,
}

/// Ranks of the calling test, with options.
///
/// ```no_run
/// use std::time::Duration;
///
/// use mpi_datatype::mpi::Threading;
/// use mpi_datatype::testing::{Ending, Job};
///
/// // In a function marked #[test]:
/// Job::new(4).threading(Threading::Multiple).timeout(Duration::from_secs(600)).run(|_world| Ok(()));
///
/// let outcome = Job::new(2).launch(|| mpi_datatype::run(|_world| Err("no input".into())));
/// assert!(outcome.ending == Ending::Failed && outcome.contains("no input"));
/// ```
#[derive(Debug)]
#[must_use = "a job starts only by `run` or `launch`"]
pub struct Job {
    ranks: usize,
    others: Vec<Part>,
    threading: Threading,
    timeout: Duration,
    variables: Vec<(OsString, OsString)>,
    launcher: Option<Command>,
}

impl Job {
    /// A job in which so many ranks run the calling test. They may outnumber the cores.
    pub fn new(ranks: usize) -> Self {
        Self {
            ranks,
            others: Vec::new(),
            threading: Threading::Single,
            timeout: Duration::from_secs(120),
            variables: Vec::new(),
            launcher: None,
        }
    }

    /// The level with which [`run`](Self::run) starts MPI. The default is `Single`.
    pub fn threading(mut self, threading: Threading) -> Self {
        self.threading = threading;
        self
    }

    /// The default is 120 seconds. Jobs queue, one for every two cores, and that wait does not count.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets an environment variable for the launcher and every rank.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Adds ranks, after those so far, that run another program: an executable and its arguments.
    pub fn beside(
        mut self,
        ranks: usize,
        program: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        let words = program.into_iter().map(|word| word.as_ref().to_owned()).collect();
        self.others.push(Part { ranks, words });
        self
    }

    /// Starts the job with this command in place of the `mpiexec` that is found. It gets only `-n`, the
    /// number of ranks and the program, and must pass its environment on.
    pub fn launcher(mut self, launcher: Command) -> Self {
        self.launcher = Some(launcher);
        self
    }

    /// Runs `body` on the ranks, as [`run`](crate::run) would.
    ///
    /// # Panics
    /// Unless the job has [passed](Ending::Passed).
    #[track_caller]
    pub fn run(
        self,
        body: impl FnOnce(&SimpleCommunicator) -> Result<(), Box<dyn Error>>,
    ) -> Outcome {
        assert!(self.ranks > 0, "a job needs at least one rank that runs the closure");
        let size = self.world_size();
        let threading = self.threading;
        let checked_body = |world: &SimpleCommunicator| match world.size() as usize {
            found if found == size => body(world),
            found => Err(format!(
                "the world has {found} ranks instead of {size}, so the launcher belongs to another \
                 MPI than the one that is linked; name the right one in MPIEXEC"
            ))?,
        };
        let outcome = self.launch(|| run_with_threading(threading, checked_body));
        assert!(outcome.ending == Ending::Passed, "the job on {size} ranks {outcome}");
        if !rank::is_rank() {
            println!("the job on {size} ranks {outcome}");
        }
        outcome
    }

    /// Runs a `body` that starts and finalizes MPI itself, and tells how the job has ended, even if it
    /// has failed.
    ///
    /// # Panics
    /// If the job cannot be started, or this is not the thread of a `#[test]`.
    #[track_caller]
    pub fn launch(self, body: impl FnOnce()) -> Outcome {
        assert!(self.world_size() > 0, "a job needs at least one rank");
        let number = JOBS.with_borrow_mut(|jobs| {
            jobs.started += 1;
            jobs.started.to_string()
        });
        let identity = format!("{} ranks from {}", self.ranks, Location::caller());
        match rank::own_job() {
            Some(own) if own.ends_with(&number) => rank::run(&own, &identity, self.timeout, body),
            Some(own) => Outcome::read(&own.with_file_name(number)),
            None => match self.start(&number, &identity) {
                Ok(directory) => Outcome::read(&directory),
                Err(error) => panic!("the job cannot be started: {error}"),
            },
        }
    }

    fn world_size(&self) -> usize {
        self.ranks + self.others.iter().map(|part| part.ranks).sum::<usize>()
    }

    /// Gives the job's directory, once it is over.
    fn start(self, number: &str, identity: &str) -> Result<PathBuf, Box<dyn Error>> {
        // Every host that can run the test binary sees the directory that holds it.
        let binary = env::current_exe()?;
        let home = binary.parent().ok_or("the test binary is in no directory")?;
        let directory = directory_of_test(home)?.join(number);
        fs::create_dir(&directory)?;
        fs::write(directory.join(IDENTITY_FILE), identity)?;

        let (ranks, timeout) = (self.ranks, self.timeout);
        let mut command = self.into_command(&binary, &directory)?;
        let _slot = process::wait_for_slot(home)?;
        let status = process::run(&mut command, &directory, timeout)
            .map_err(|error| format!("{}: {error}", command.get_program().display()))?;
        let ending = match status {
            None => Ending::TimedOut,
            Some(status) if !status.success() => Ending::Failed,
            Some(_) if files(&directory, "done").len() != ranks => Ending::LeftEarly,
            Some(_) => Ending::Passed,
        };
        ending.record(&directory);
        Ok(directory)
    }

    fn into_command(self, binary: &Path, directory: &Path) -> Result<Command, Box<dyn Error>> {
        let stall = "MPI_DATATYPE_STALL_SECONDS";
        let seconds = STALL.min(self.timeout / 2).as_secs_f64().to_string();
        let mut variables = vec![
            (JOB_VARIABLE.into(), directory.into()),
            (stall.into(), env::var_os(stall).unwrap_or(seconds.into())),
        ];
        variables.extend(self.variables);

        let mut command = match self.launcher {
            Some(given) => given,
            None => launcher::command(variables.iter().map(|(name, _)| name.as_os_str()))?,
        };
        command.envs(variables);
        // Another test of this process may have left the directory that Cargo starts it in.
        if let (None, Some(package)) =
            (command.get_current_dir(), env::var_os("CARGO_MANIFEST_DIR"))
        {
            command.current_dir(package);
        }
        let this_test = Part { ranks: self.ranks, words: words_of_this_test(binary)? };
        let parts = iter::once(this_test).chain(self.others).filter(|part| part.ranks > 0);
        for (nth, Part { ranks, words }) in parts.enumerate() {
            command.args((nth > 0).then_some(":")).args(["-n", &ranks.to_string()]).args(words);
        }
        Ok(command)
    }
}

fn directory_of_test(home: &Path) -> io::Result<PathBuf> {
    JOBS.with_borrow_mut(|jobs| {
        let directory = match jobs.directory.take() {
            Some(directory) => directory,
            None => TempDir::with_prefix_in("mpi-datatype-jobs-", home)?,
        };
        Ok(jobs.directory.insert(directory).path().to_owned())
    })
}

/// The command that runs only the calling test. The harness names a test's thread after it.
fn words_of_this_test(binary: &Path) -> Result<Vec<OsString>, &'static str> {
    let thread = thread::current();
    let name = thread.name().filter(|name| *name != "main");
    let name = name.ok_or("this is not the thread of a #[test]; in a program, call `run`")?;
    // With more threads the harness allocates to warn of a slow test, which a leak check would count.
    let options =
        ["--exact", name, "--include-ignored", "--nocapture", "--quiet", "--test-threads=1"];
    Ok(iter::once(binary.into()).chain(options.map(OsString::from)).collect())
}
