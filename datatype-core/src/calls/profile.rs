//! The table of calls that `run` prints at its end, if it is asked to.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{process, thread};

use mpi::topology::{Communicator, SimpleCommunicator};

use super::message::MessageRoot;
use crate::base::error::{ArgumentKind, Result};
use crate::base::watch::{self, PROFILE_VARIABLE, Settings, Watch};
use crate::engine::collective::{Collective, Terms};

/// The ranks have just left `MPI_Init`, so one that has not come by then never will.
const TIME_TO_JOIN: Duration = Duration::from_secs(60);

/// A user who expects no long waits hears of it sooner.
const LEAST_TIME_TO_JOIN: Duration = Duration::from_secs(5);

pub(crate) struct Profile<'w> {
    world: &'w SimpleCommunicator,
    start: Instant,
}

impl<'w> Profile<'w> {
    /// Collective if the setting is on.
    pub(crate) fn begin(world: &'w SimpleCommunicator) -> Result<Option<Self>> {
        let settings = Settings::current()?;
        if !settings.is_profiling {
            return Ok(None);
        }
        let patience = settings.stall.map_or(TIME_TO_JOIN, |stall| stall.max(LEAST_TIME_TO_JOIN));
        call_the_roll(world, patience)?;
        Ok(Some(Self { world, start: Instant::now() }))
    }

    /// Collective. Rank 0 prints the table.
    pub(crate) fn finish(self) -> Result<()> {
        let elapsed = self.start.elapsed();
        let _watch = Watch::implicit("the profile at the end of `run`");
        if let Some(ranks) = self.world.process_at_rank(0).gather_messages(&watch::totals())? {
            _ = io::stderr().write_all(watch::table(&ranks, elapsed).as_bytes());
        }
        Ok(())
    }
}

/// A launcher may pass the setting to some hosts only. The job then ends here, where it would otherwise
/// hang once all its work is done.
fn call_the_roll(world: &SimpleCommunicator, patience: Duration) -> Result<()> {
    let advice = format!(
        "{PROFILE_VARIABLE} is set on rank {}, but not all ranks have joined in; every rank must call \
         `run` and have it set, which on Open MPI takes `mpiexec -x {PROFILE_VARIABLE}`",
        world.rank()
    );
    let (waiting, has_ended) = mpsc::channel::<()>();
    let advice = &advice;
    thread::scope(|scope| {
        // This thread may not call MPI. The launcher ends the other ranks.
        scope.spawn(move || {
            if has_ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                _ = io::stderr().write_all(format!("mpi-datatype: {advice}\n").as_bytes());
                process::exit(101);
            }
        });
        let terms = Terms { call: PROFILE_VARIABLE, fingerprint: 0, root: 0, len: 0 };
        let agreed = Collective::run::<(), _>(world, |all| all.agree::<(), _>(terms, Ok(())));
        drop(waiting);
        agreed.map_err(|error| ArgumentKind::Setting.error(format!("{advice}: {error}")))
    })
}
