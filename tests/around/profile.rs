//! The table that `run` prints.

use std::env;

use launcher::Job;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::{RING_LEN, ring};

const VARIABLE: &str = "MPI_DATATYPE_PROFILE";

fn program() {
    mpi_datatype::run(|world| {
        let mut plan = ring(world, true);
        for _ in 0..100 {
            plan.update(&mut [0.0; RING_LEN])?;
        }
        if world.rank() == 0 {
            (0..6).try_for_each(|_| world.process_at_rank(2).send_view(&[0_u8; 500]))?;
        } else if world.rank() == 2 {
            (0..6)
                .try_for_each(|_| world.any_process().receive_view(&mut [0_u8; 500]).map(drop))?;
        }
        Ok(())
    })
}

#[test]
fn each_call_has_its_least_mean_and_most() {
    let outcome = Job::ranks(3).env(VARIABLE, "1").run_uninitialized(program);
    let figures = |call: &str| {
        let line = outcome.stderr.lines().find_map(|line| line.strip_prefix(&format!("{call} ")));
        Vec::from_iter(line.expect(call).split_whitespace().filter_map(|word| word.parse().ok()))
    };
    for (call, calls, bytes) in [
        ("Exchange::update", [100.0; 3], [1600.0; 3]),
        ("send_view", [0.0, 2.0, 6.0], [0.0, 1000.0, 3000.0]),
        ("receive_view", [0.0, 2.0, 6.0], [0.0; 3]),
    ] {
        let figures: Vec<f64> = figures(call);
        assert_eq!((&figures[..3], &figures[6..]), (&calls[..], &bytes[..]), "{call}");
        assert!(figures[3..6].is_sorted() && figures[5] > 0.0, "{call}");
    }
    assert_eq!(outcome.stderr.matches("over 3 ranks").count(), 1);
    assert!(!outcome.contains("update_arrays"), "a call inside another has no line");
}

#[test]
fn nothing_is_printed_by_default() {
    assert_eq!(Job::ranks(3).run_uninitialized(program).stderr, "");
}

#[test]
fn a_setting_on_some_ranks_only_ends_the_job_at_its_start() {
    // The other ranks may come to a collective of ours, or not.
    let barrier = || {
        mpi_datatype::run(|world| {
            world.barrier();
            Ok(())
        })
    };
    for (program, text) in
        [(program as fn(), "rank 0 has `MPI_DATATYPE_PROFILE`"), (barrier, "mpiexec -x")]
    {
        let job = Job::ranks(3).env("MPI_DATATYPE_STALL_SECONDS", "3").timeout_secs(60);
        job.expect_abort(text).run_uninitialized(|| {
            if env::var("OMPI_COMM_WORLD_RANK").or_else(|_| env::var("PMI_RANK")).unwrap() == "0" {
                // SAFETY: the harness's other thread only waits for this one.
                unsafe { env::set_var(VARIABLE, "1") };
            }
            program();
        });
    }
}
