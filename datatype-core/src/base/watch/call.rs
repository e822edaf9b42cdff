//! The user's call that a thread is in.

use std::cell::Cell;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::activity::{Activity, Site};
use super::settings::Settings;
use super::stall::{self, Awaited};
use super::tally::Tally;
use super::totals;

/// Until the first call has read the settings, it may be.
static IS_WATCHING: AtomicBool = AtomicBool::new(true);

#[derive(Clone, Copy)]
struct Running {
    name: &'static str,
    start: Instant,
    tally_at_start: Tally,
}

thread_local! {
    static RUNNING: Cell<Option<Running>> = const { Cell::new(None) };
    static LAST: Cell<Option<Site>> = const { Cell::new(None) };
}

/// Lasts as long as a call does. One that is made inside another counts as part of that.
#[must_use]
pub(crate) struct Watch {
    is_watched: bool,
}

impl Watch {
    #[track_caller]
    #[inline(always)]
    pub(crate) fn begin(name: &'static str) -> Self {
        let location = Location::caller();
        Self { is_watched: IS_WATCHING.load(Relaxed) && enter_call(name, location) }
    }

    /// For a wait that the user's source does not spell out. `name` is a phrase.
    pub(crate) fn implicit(name: &'static str) -> Self {
        let activity = || Activity::Aftermath { name, after: last_call() };
        Self { is_watched: IS_WATCHING.load(Relaxed) && enter(activity()) }
    }
}

impl Drop for Watch {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_watched {
            leave();
        }
    }
}

/// This thread's latest call, if calls are watched.
pub(crate) fn last_call() -> Option<Site> {
    LAST.get()
}

/// Says whom this thread's call is about to wait for.
#[inline(always)]
pub(crate) fn awaiting(awaited: impl FnOnce() -> Awaited) {
    if IS_WATCHING.load(Relaxed) {
        stall::note_awaited(awaited());
    }
}

#[cold]
fn enter_call(name: &'static str, location: &'static Location<'static>) -> bool {
    let site = Site { name, location };
    let is_watched = enter(Activity::Call(site));
    if is_watched {
        LAST.set(Some(site));
    }
    is_watched
}

/// Tells whether the activity is watched.
fn enter(activity: Activity) -> bool {
    // The call's permit reports a bad setting.
    let Settings { stall, is_profiling } = Settings::current().unwrap_or_default();
    if stall.is_none() && !is_profiling {
        IS_WATCHING.store(false, Relaxed);
        return false;
    }
    if RUNNING.get().is_some() {
        return false;
    }
    let start = Instant::now();
    if let Some(limit) = stall {
        stall::begin(activity, start, limit);
    }
    let tally_at_start = Tally::of_this_thread();
    RUNNING.set(Some(Running { name: activity.name(), start, tally_at_start }));
    true
}

#[cold]
fn leave() {
    let Some(Running { name, start, tally_at_start }) = RUNNING.take() else { return };
    stall::end();
    if Settings::current().is_ok_and(|settings| settings.is_profiling) {
        totals::add(name, start.elapsed(), Tally::since(tally_at_start).bytes_sent);
    }
}
