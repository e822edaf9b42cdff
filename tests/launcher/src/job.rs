//! One run of `mpiexec`, and the verdict on it.

use std::env;
use std::time::Duration;

use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use mpi_datatype::testing::{self, Ending, Outcome, is_rank};

use crate::program::Program;
use crate::rank;
use crate::workspace::{is_open_mpi, scratch_dir, script, transport};

const STALL_VARIABLE: &str = "MPI_DATATYPE_STALL_SECONDS";

/// Ranks of the calling test, followed by ranks of other programs.
#[must_use]
pub struct Job {
    job: testing::Job,
    world_size: usize,
    threading: Threading,
    abort_text: Option<String>,
}

impl Job {
    /// A job in which the first `ranks` ranks run the calling test.
    pub fn ranks(ranks: usize) -> Self {
        let job = testing::Job::new(ranks).launcher(script("mpiexec"));
        Self { job, world_size: ranks, threading: Threading::Single, abort_text: None }
            // A wrapper such as valgrind slows every rank.
            .timeout_secs(env::var_os("MPI_WRAPPER").map_or(120, |_| 1200))
            // Programs run unwatched by default, so that is what is tested unless somebody asks.
            .env(STALL_VARIABLE, &env::var(STALL_VARIABLE).unwrap_or_default())
    }

    /// Adds `ranks` ranks that run `program`.
    pub fn beside(mut self, ranks: usize, program: Program) -> Self {
        self.job = self.job.beside(ranks, program.words);
        self.world_size += ranks;
        self
    }

    /// The level that MPI must provide. The default is `Single`.
    pub fn threading(mut self, threading: Threading) -> Self {
        self.threading = threading;
        self
    }

    /// The default is 120. Waiting for other tests' jobs does not count.
    pub fn timeout_secs(mut self, seconds: u64) -> Self {
        self.job = self.job.timeout(Duration::from_secs(seconds));
        self
    }

    /// The job must fail in time, having printed `text`.
    pub fn expect_abort(mut self, text: &str) -> Self {
        self.abort_text = Some(text.to_owned());
        self
    }

    /// Sets an environment variable for `scripts/mpiexec` and every rank.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.job = self.job.env(name, value);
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
    pub fn run(self, body: impl FnOnce(&SimpleCommunicator)) -> Outcome {
        let Self { threading, world_size, .. } = self;
        self.launch(|| {
            let (universe, provided) =
                mpi::initialize_with_threading(threading).expect("MPI is not yet initialised");
            rank::exit_on_panic(|| {
                assert_eq!(provided, threading, "the threading level");
                assert_eq!(universe.world().size() as usize, world_size, "the world's size");
                body(&universe.world());
            });
        })
    }

    /// Runs a `body` that initialises and finalizes MPI itself. While MPI is running, a panic
    /// outside [`panic_message`](crate::panic_message) ends the job without unwinding.
    #[track_caller]
    pub fn run_uninitialized(self, body: impl FnOnce()) -> Outcome {
        self.launch(|| {
            rank::exit_before_unwinding();
            body();
        })
    }

    /// Runs a job that has only other programs: `Job::ranks(0).beside(..)`.
    #[track_caller]
    pub fn run_programs(self) -> Outcome {
        self.launch(|| panic!("ranks of this test need a body"))
    }

    #[track_caller]
    fn launch(self, body: impl FnOnce()) -> Outcome {
        let Self { job, world_size, abort_text, .. } = self;
        // The ranks may be the first to use it, and only the test makes it.
        scratch_dir();
        let outcome = job.launch(|| {
            rank::check_launcher(world_size);
            body();
        });
        if !is_rank() {
            if let Some(fault) = fault(&outcome, abort_text.as_deref()) {
                panic!("the job on {world_size} ranks {fault}; it {outcome}");
            }
            println!("the job on {world_size} ranks {outcome}");
        }
        outcome
    }
}

fn fault(outcome: &Outcome, abort_text: Option<&str>) -> Option<String> {
    Some(match (outcome.ending, abort_text) {
        (Ending::Failed, Some(text)) if outcome.contains(text) => return None,
        (_, Some(text)) => format!("should have aborted, and printed {text:?}"),
        (Ending::Passed, None) if outcome.contains("leaked handle") => "leaked MPI handles".into(),
        (Ending::Passed, None) => return None,
        (_, None) => "should have passed".to_owned(),
    })
}
