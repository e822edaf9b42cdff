//! Watches the user's calls: where one has stalled, and where the time goes.
//!
//! Every public call that can wait is `#[track_caller]`, and starts with [`Watch::begin`]. Unless a
//! setting is on, that is one load and a branch.

mod activity;
mod call;
mod settings;
mod stall;
mod tally;
mod totals;

pub(crate) use call::{Watch, awaiting, last_call};
pub(crate) use settings::{PROFILE_VARIABLE, Settings};
pub(crate) use stall::{Awaited, note_rank};
pub use tally::Counters;
pub(crate) use tally::{Tally, count_received, count_sent, count_wait, timed};
pub(crate) use totals::{table, totals};
