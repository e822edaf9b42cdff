//! What each thread has sent, received and waited for. It is always counted. A plan, or a call that is
//! watched, takes the difference between its start and its end.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// What a plan or a domain has done on this rank, since it was made.
///
/// ```
/// # use mpi_datatype::{Exchange, Pattern};
/// # mpi_datatype::run(|world| {
/// # let mut plan = Exchange::<f64>::on(&Pattern::from_owners(world, 1, &[(0, 0)])?)?;
/// plan.update(&mut [1.0, 0.0])?;
/// let counters = plan.counters();
/// println!("{} bytes, and {:?} of waiting", counters.bytes_sent, counters.waited);
/// assert_eq!(counters.steps, 1);
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// The calls that have moved cells or particles. A step in two halves counts once.
    pub steps: u64,
    /// The bytes of those that went to other ranks, through shared memory or by messages.
    pub bytes_sent: u64,
    /// The same from other ranks.
    pub bytes_received: u64,
    /// The time in which a step could do nothing but wait, for other ranks or for MPI. The clock is
    /// read only once a wait has lasted about a microsecond.
    pub waited: Duration,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(super) bytes_sent: u64,
    bytes_received: u64,
    waited_nanos: u64,
}

thread_local! {
    static BYTES_SENT: Cell<u64> = const { Cell::new(0) };
    static BYTES_RECEIVED: Cell<u64> = const { Cell::new(0) };
    static WAITED_NANOS: Cell<u64> = const { Cell::new(0) };
}

impl Tally {
    #[inline(always)]
    pub(crate) fn of_this_thread() -> Self {
        Self {
            bytes_sent: BYTES_SENT.get(),
            bytes_received: BYTES_RECEIVED.get(),
            waited_nanos: WAITED_NANOS.get(),
        }
    }

    /// What this thread has counted since its tally was `start`.
    #[inline(always)]
    pub(super) fn since(start: Self) -> Self {
        let now = Self::of_this_thread();
        Self {
            bytes_sent: now.bytes_sent - start.bytes_sent,
            bytes_received: now.bytes_received - start.bytes_received,
            waited_nanos: now.waited_nanos - start.waited_nanos,
        }
    }

    /// Adds what this thread has counted since its tally was `start`.
    #[inline(always)]
    pub(crate) fn add_since(&mut self, start: Self) {
        let more = Self::since(start);
        self.bytes_sent += more.bytes_sent;
        self.bytes_received += more.bytes_received;
        self.waited_nanos += more.waited_nanos;
    }

    pub(crate) fn counters(self, steps: u64) -> Counters {
        let Self { bytes_sent, bytes_received, waited_nanos } = self;
        Counters { steps, bytes_sent, bytes_received, waited: Duration::from_nanos(waited_nanos) }
    }
}

#[inline(always)]
pub(crate) fn count_sent(bytes: usize) {
    BYTES_SENT.set(BYTES_SENT.get() + bytes as u64);
}

#[inline(always)]
pub(crate) fn count_received(bytes: usize) {
    BYTES_RECEIVED.set(BYTES_RECEIVED.get() + bytes as u64);
}

#[inline]
pub(crate) fn count_wait(time: Duration) {
    WAITED_NANOS.set(WAITED_NANOS.get() + time.as_nanos() as u64);
}

/// Counts all the time that `wait` takes.
#[inline]
pub(crate) fn timed<V>(wait: impl FnOnce() -> V) -> V {
    let start = Instant::now();
    let value = wait();
    count_wait(start.elapsed());
    value
}
