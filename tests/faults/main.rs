//! Inputs from safe code that tempt MPI into a wrong byte or a silent hang.

mod arrays;
mod duplicates;
mod ending;
mod held;
mod libraries;
mod mismatch;
mod nesting;
mod outer_types;
mod overlap;
mod periods;
mod scopes;
mod serialized;
mod sizes;
mod threads;
mod too_long;
mod transports;

use std::fmt::Debug;

use launcher::Job;
use mpi_datatype::prelude::*;

const ROUTES: [Route; 3] = [Route::Auto, Route::Datatype, Route::Packed];

/// The fault is often a hang, so these jobs get less time than others.
fn job(ranks: usize) -> Job {
    Job::ranks(ranks).timeout_secs(60)
}

#[track_caller]
fn assert_fails<T: Debug>(result: mpi_datatype::Result<T>, phrase: &str) {
    let text = result.unwrap_err().to_string();
    assert!(text.contains(phrase), "`{phrase}` is not in: {text}");
}
