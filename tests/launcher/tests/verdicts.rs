//! The launcher passes good jobs, and fails each kind of bad one.

use launcher::{Job, Peer, on_ranks, panic_message};
use mpi::traits::*;

fn assert_fails(verdict: &str, job: impl FnOnce() -> launcher::Outcome) {
    let message = panic_message(job);
    assert!(message.contains(verdict), "{message}");
}

#[test]
fn one_test_runs_jobs_of_several_sizes() {
    for ranks in [1, 6] {
        let output = Job::ranks(ranks).over_tcp().run(|world| {
            (0..500).for_each(|_| world.barrier());
            eprintln!("rank {} of {}", world.rank(), world.size());
        });
        assert!((0..ranks).all(|rank| output.contains(&format!("rank {rank} of {ranks}"))));
    }
}

#[test]
fn a_panic_ends_the_ranks_that_wait() {
    assert_fails("it failed", || {
        on_ranks(2, |world| {
            assert_eq!(world.rank(), 0);
            world.barrier();
        })
    });
}

#[test]
fn a_panic_does_not_unwind_into_finalize() {
    Job::ranks(2).expect_abort("no luck").run_uninitialized(|| {
        let universe = mpi::initialize().unwrap();
        assert_eq!(panic_message(|| panic!("expected")), "expected");
        assert_eq!(universe.world().rank(), 0, "no luck");
        universe.world().barrier();
    });
}

#[test]
fn a_hang_times_out() {
    assert_fails("timed out", || {
        Job::ranks(2).timeout_secs(2).run(|world| _ = world.any_process().receive::<u8>())
    });
}

#[test]
fn a_rank_must_reach_the_end() {
    assert_fails("exited before the end", || {
        Job::ranks(1).run_uninitialized(|| {
            drop(mpi::initialize());
            std::process::exit(0);
        })
    });
}

#[test]
fn an_expected_abort_must_happen() {
    assert_fails("should have aborted", || Job::ranks(1).expect_abort("").run(|_| {}));
}

#[test]
fn a_leak_report_fails_the_job() {
    assert_fails("leaked MPI handles", || {
        on_ranks(1, |_| eprintln!("1 leaked handle pool objects"))
    });
}

#[test]
fn a_c_peer_joins_the_world() {
    let source = "#include <mpi.h>
        int main(void) {
            int answer = 42;
            MPI_Init(0, 0);
            MPI_Send(&answer, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            return MPI_Finalize();
        }";
    Job::ranks(1)
        .beside(1, Peer::from_source("answer.c", source).build())
        .run(|world| assert_eq!(world.process_at_rank(1).receive::<i32>().0, 42));
}
