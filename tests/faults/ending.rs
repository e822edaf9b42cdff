//! `run`: a rank that fails ends the job, and says why.

use std::error::Error;

use mpi::Threading;
use mpi::environment::{is_finalized, threading_support};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::job;

/// Rank 1 calls `fail` while the others wait for it.
fn one_rank_fails(text: &str, fail: fn(&SimpleCommunicator) -> Result<(), Box<dyn Error>>) {
    let output = job(3).expect_abort(text).run_uninitialized(|| {
        // The launcher's own hook would end the job before `run` could.
        drop(std::panic::take_hook());
        mpi_datatype::run(|world| {
            if world.rank() == 1 {
                fail(world)?;
            }
            world.process_at_rank(1).receive_message::<u8>()?;
            Ok(())
        });
    });
    let names_the_rank = |line: &str| line.contains("rank 1") && line.contains(text);
    assert!(output.stderr.lines().any(names_the_rank), "{output}");
}

#[test]
fn an_error_ends_the_job() {
    one_rank_fails("invalid digit", |_| Ok("seven".parse::<u8>().map(drop)?));
}

#[test]
fn one_of_our_errors_ends_it_with_its_text() {
    one_rank_fails("reaches index 8", |_| {
        Ok(Selection::<f64>::contiguous(9)?.view(&[0.0]).map(drop)?)
    });
}

#[test]
fn a_panic_ends_the_job() {
    one_rank_fails("7 is unlucky", |_| panic!("{} is unlucky", 7));
}

#[test]
fn the_value_is_returned_after_finalizing() {
    job(2).run_uninitialized(|| {
        let sum = mpi_datatype::run(|world| Ok(world.all_reduce_with(&21, |a: &u8, b| a + b)?));
        assert!(sum == 42 && is_finalized());
    });
}

#[test]
fn a_threading_level_can_be_asked_for() {
    job(1).run_uninitialized(|| {
        let level =
            mpi_datatype::run_with_threading(Threading::Multiple, |_| Ok(threading_support()));
        assert_eq!(level, Threading::Multiple);
    });
}

#[test]
fn debug_shows_the_readable_text() {
    let error = Shape::vector(usize::MAX, 2, 4).unwrap_err();
    assert_eq!(format!("{error:?}"), error.to_string());
}
