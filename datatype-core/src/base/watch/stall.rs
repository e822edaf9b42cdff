//! Reports a call that has lasted too long. A thread of its own does that, since the caller may be blocked
//! inside MPI. It makes no MPI call.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use mpi::{Rank, Tag};

use super::activity::Activity;

/// Whom a call waits for. Ranks are those of its communicator.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// `None` stands for any.
    Message {
        source: Option<Rank>,
        tag: Option<Tag>,
    },
    Receiver(Rank),
    Neighbour(Rank),
    /// The size of the communicator.
    AllRanks(usize),
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Message { source, tag } => {
                match source {
                    Some(rank) => write!(f, "a message from rank {rank}")?,
                    None => write!(f, "a message from any rank")?,
                }
                tag.map_or(Ok(()), |tag| write!(f, " with tag {tag}"))
            }
            Self::Receiver(rank) => write!(f, "rank {rank} to receive"),
            Self::Neighbour(rank) => write!(f, "rank {rank} to take the same step"),
            Self::AllRanks(size) => write!(f, "all {size} ranks to make the same call"),
        }
    }
}

/// A call that is under way, and has not been reported.
struct Watched {
    activity: Activity,
    start: Instant,
    awaited: Option<Awaited>,
}

type Slot = Mutex<Option<Watched>>;

static WORLD_RANK: OnceLock<Rank> = OnceLock::new();
static SLOTS: Mutex<Vec<Weak<Slot>>> = Mutex::new(Vec::new());

thread_local! {
    static OWN_SLOT: Arc<Slot> = {
        let slot = Arc::default();
        lock(&SLOTS).push(Arc::downgrade(&slot));
        slot
    };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does nothing while the thread is ending.
fn with_own_slot(change: impl FnOnce(&mut Option<Watched>)) {
    _ = OWN_SLOT.try_with(|slot| change(&mut lock(slot)));
}

pub(crate) fn note_rank(world_rank: Rank) {
    WORLD_RANK.get_or_init(|| world_rank);
}

/// The `limit` is the same for every call.
pub(super) fn begin(activity: Activity, start: Instant, limit: Duration) {
    static WATCHDOG: Once = Once::new();
    WATCHDOG.call_once(|| {
        let watchdog = thread::Builder::new().name("mpi-datatype watchdog".to_owned());
        if let Err(error) = watchdog.spawn(move || keep_watch(limit)) {
            report(&format!("cannot report calls that stall: {error}"));
        }
    });
    with_own_slot(|slot| *slot = Some(Watched { activity, start, awaited: None }));
}

#[cold]
pub(super) fn note_awaited(awaited: Awaited) {
    with_own_slot(|slot| slot.iter_mut().for_each(|call| call.awaited = Some(awaited)));
}

pub(super) fn end() {
    with_own_slot(|slot| *slot = None);
}

fn keep_watch(limit: Duration) {
    let interval = (limit / 8).clamp(Duration::from_millis(10), Duration::from_secs(1));
    loop {
        thread::sleep(interval);
        lock(&SLOTS).retain(|slot| {
            let Some(slot) = slot.upgrade() else { return false };
            let stalled = lock(&slot).take_if(|call| call.start.elapsed() >= limit);
            if let Some(Watched { activity, awaited, .. }) = stalled {
                let whom = awaited.map(|awaited| format!("; it waits for {awaited}"));
                report(&format!("has spent {limit:?} in {activity}{}", whom.unwrap_or_default()));
            }
            true
        });
    }
}

/// In one write, so that the lines of several ranks stay whole.
fn report(news: &str) {
    let who = WORLD_RANK.get().map_or("a rank".to_owned(), |rank| format!("rank {rank}"));
    _ = io::stderr().write_all(format!("mpi-datatype: {who} {news}\n").as_bytes());
}
