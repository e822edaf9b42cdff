//! One run of `mpiexec`, and the verdict on it.

use std::cell::Cell;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, fs};

use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;

use crate::process::{self, Output};
use crate::program::Program;
use crate::rank;
use crate::workspace::{
    JOB_VARIABLE, is_open_mpi, scratch_dir, script, test_binary, test_name, transport,
};

thread_local!(static JOBS_STARTED: Cell<usize> = const { Cell::new(0) });

/// Ranks of the calling test, followed by ranks of other programs.
#[must_use]
pub struct Job {
    ranks: usize,
    others: Vec<(usize, Program)>,
    threading: Threading,
    timeout: Duration,
    abort_text: Option<String>,
    variables: Vec<(String, String)>,
}

impl Job {
    /// A job in which the first `ranks` ranks run the calling test.
    pub fn ranks(ranks: usize) -> Self {
        Self {
            ranks,
            others: Vec::new(),
            threading: Threading::Single,
            // A wrapper such as valgrind slows every rank.
            timeout: Duration::from_secs(env::var_os("MPI_WRAPPER").map_or(120, |_| 1200)),
            abort_text: None,
            variables: Vec::new(),
        }
    }

    /// Adds `ranks` ranks that run `program`.
    pub fn beside(mut self, ranks: usize, program: Program) -> Self {
        self.others.push((ranks, program));
        self
    }

    /// The level that MPI must provide. The default is `Single`.
    pub fn threading(mut self, threading: Threading) -> Self {
        self.threading = threading;
        self
    }

    /// The default is 120. Waiting for other tests' jobs does not count.
    pub fn timeout_secs(mut self, seconds: u64) -> Self {
        self.timeout = Duration::from_secs(seconds);
        self
    }

    /// The job must fail in time, having printed `text`.
    pub fn expect_abort(mut self, text: &str) -> Self {
        self.abort_text = Some(text.to_owned());
        self
    }

    /// Sets an environment variable for `scripts/mpiexec` and every rank.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sets these thresholds and no others, whatever the tests are run with.
    pub fn tuned(self, settings: &str) -> Self {
        self.env("MPI_DATATYPE_TUNING", settings)
    }

    /// Keeps the default thresholds, for a test of what they choose.
    pub fn untuned(self) -> Self {
        self.tuned("")
    }

    /// Uses loopback TCP under Open MPI. The others stay on shared memory.
    pub fn over_tcp(self) -> Self {
        if is_open_mpi() { self.env("MPI_TRANSPORT", "tcp") } else { self }
    }

    /// Uses one of the library's [`transports`](crate::transports), whatever the tests are run with.
    pub fn over(self, transport: &str) -> Self {
        self.env("MPI_TRANSPORT", transport)
    }

    /// For a test that data move where they lie. libfabric cannot do that for a message in pieces,
    /// so shared memory stands in for it.
    pub fn in_place(self) -> Self {
        if transport() == "ofi" { self.over("shm") } else { self }
    }

    /// Runs `body` between `MPI_Init_thread` and `MPI_Finalize`.
    #[track_caller]
    pub fn run(self, body: impl FnOnce(&SimpleCommunicator)) -> Output {
        self.launch(|| {
            let (universe, provided) =
                mpi::initialize_with_threading(self.threading).expect("MPI is not yet initialised");
            rank::exit_on_panic(|| {
                assert_eq!(provided, self.threading, "the threading level");
                assert_eq!(universe.world().size() as usize, self.world_size(), "the world's size");
                body(&universe.world());
            });
        })
    }

    /// Runs a `body` that initialises and finalizes MPI itself. While MPI is running, a panic
    /// outside [`panic_message`](crate::panic_message) ends the job without unwinding.
    #[track_caller]
    pub fn run_uninitialized(self, body: impl FnOnce()) -> Output {
        self.launch(|| {
            rank::exit_before_unwinding();
            body();
        })
    }

    /// Runs a job that has only other programs: `Job::ranks(0).beside(..)`.
    #[track_caller]
    pub fn run_programs(self) -> Output {
        assert_eq!(self.ranks, 0, "ranks of this test need a body");
        self.launch(|| {})
    }

    fn world_size(&self) -> usize {
        self.ranks + self.others.iter().map(|(ranks, _)| ranks).sum::<usize>()
    }

    #[track_caller]
    fn launch(&self, body: impl FnOnce()) -> Output {
        let number = JOBS_STARTED.replace(JOBS_STARTED.get() + 1).to_string();
        let job_dir = scratch_dir().join(format!("job{number}"));
        match env::var(JOB_VARIABLE) {
            Ok(own) if own == number => rank::run(&job_dir, self.world_size(), body),
            Ok(_) => Output::read(&job_dir),
            Err(_) => {
                fs::create_dir(&job_dir).expect("the target directory is writable");
                let status = process::run(self.command(&number), &job_dir, self.timeout);
                let output = Output::read(&job_dir);
                if let Some(fault) = self.fault(status, &output, &job_dir) {
                    panic!("the job on {} ranks {fault}\n{output}", self.world_size());
                }
                print!("{output}");
                output
            }
        }
    }

    fn command(&self, number: &str) -> Command {
        let this_test = Program::new(test_binary()).args(["--exact", &test_name()]).args([
            "--include-ignored",
            "--nocapture",
            "--quiet",
            // Otherwise the harness allocates to warn of a slow test, which a leak check would count.
            "--test-threads=1",
        ]);
        let others = self.others.iter().map(|(ranks, program)| (*ranks, program));
        let parts = [(self.ranks, &this_test)].into_iter().chain(others);
        let mut mpiexec = script("mpiexec");
        mpiexec.env(JOB_VARIABLE, number).envs(self.variables.iter().cloned());
        for (index, (ranks, program)) in parts.filter(|(ranks, _)| *ranks > 0).enumerate() {
            mpiexec.args((index > 0).then_some(":"));
            mpiexec.args(["-n", &ranks.to_string()]).args(&program.words);
        }
        mpiexec
    }

    fn fault(&self, status: Option<ExitStatus>, output: &Output, job_dir: &Path) -> Option<String> {
        let Some(status) = status else {
            return Some(format!("timed out after {:?}", self.timeout));
        };
        let finished = process::read_all(job_dir, "done").len();
        Some(match &self.abort_text {
            Some(_) if status.success() => "should have aborted".to_owned(),
            Some(text) if !output.contains(text) => format!("aborted without printing {text:?}"),
            None if !status.success() => format!("failed with {status}"),
            None if finished != self.ranks => {
                format!("ran the body to its end on only {finished} of {}", self.ranks)
            }
            None if output.contains("leaked handle") => "leaked MPI handles".to_owned(),
            _ => return None,
        })
    }
}
