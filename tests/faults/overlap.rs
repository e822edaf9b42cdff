//! Two threads' collectives that overlap on one communicator.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::Result;
use mpi_datatype::prelude::*;

use crate::mismatch::COLLECTIVES;
use crate::{assert_fails, job};

const OVERLAP: &str = "two threads of rank 0";

/// Long enough for a thread that has been started to get into its call.
const HEAD_START: Duration = Duration::from_millis(100);

/// The launcher finds a test's files by the name of its thread.
fn test_thread() -> thread::Builder {
    thread::Builder::new().name(thread::current().name().unwrap().to_owned())
}

fn sum(number: u64) -> Result<u64> {
    SimpleCommunicator::world().all_reduce_with(&number, |a, b| a + b)
}

/// Runs `first` and `second` at once on rank 0. The other ranks see no overlap: they join only
/// then, and run them one after the other, in the opposite order.
fn overlap_on_rank_0<T: Send>(
    first: impl FnOnce() -> T + Send,
    second: impl FnOnce() -> T + Send,
) -> [T; 2] {
    let world = SimpleCommunicator::world();
    if world.rank() > 0 {
        world.process_at_rank(0).receive_message::<()>().unwrap();
        return [second(), first()];
    }
    let others = Vec::from_iter((1..world.size()).map(|rank| world.process_at_rank(rank)));
    thread::scope(|threads| {
        let first = test_thread().spawn_scoped(threads, first).unwrap();
        thread::sleep(HEAD_START);
        let second = test_thread().spawn_scoped(threads, second).unwrap();
        thread::sleep(HEAD_START);
        others.iter().for_each(|other| other.send_message(&()).unwrap());
        [first, second].map(|thread| thread.join().unwrap())
    })
}

#[test]
fn sums_that_overlap_on_one_rank_fail_on_all() {
    for threading in [Threading::Multiple, Threading::Serialized] {
        job(3).threading(threading).run(|_| {
            for _first_and_later in 0..2 {
                for outcome in overlap_on_rank_0(|| sum(1), || sum(100)) {
                    assert_fails(outcome, OVERLAP);
                }
                assert_eq!(sum(1), Ok(3));
            }
        });
    }
}

#[test]
fn every_collective_that_overlaps_fails_on_all_ranks() {
    job(2).threading(Threading::Multiple).run(|world| {
        for (name, call) in COLLECTIVES {
            let on_world = || call(&SimpleCommunicator::world());
            for outcome in overlap_on_rank_0(on_world, on_world) {
                let error = outcome.expect_err(name).to_string();
                assert!(error.contains(OVERLAP), "{name}: {error}");
            }
            call(world).unwrap();
        }
    });
}

#[test]
fn an_overlap_that_begins_after_the_ranks_have_agreed_fails_both_calls() {
    job(2).threading(Threading::Multiple).run(|world| {
        if world.rank() == 1 {
            return [sum(100), sum(1)].into_iter().for_each(|sum| assert_fails(sum, OVERLAP));
        }
        let (tell, hear) = mpsc::channel();
        let second = thread::spawn(move || hear.recv().map(|()| sum(100)).unwrap());
        let first = world.all_reduce_with(&1_u64, |a, b| {
            _ = tell.send(());
            thread::sleep(HEAD_START);
            a + b
        });
        assert_fails(first, OVERLAP);
        assert_fails(second.join().unwrap(), OVERLAP);
    });
}

#[test]
fn threads_may_use_a_communicator_one_after_another() {
    job(2).threading(Threading::Multiple).run(|world| {
        for (round, (name, call)) in (0..).zip(COLLECTIVES) {
            let on_world = || call(&SimpleCommunicator::world());
            let is_on_main = round % 3 == world.rank();
            let outcome = if is_on_main {
                on_world()
            } else {
                test_thread().spawn(on_world).unwrap().join().unwrap()
            };
            assert_eq!(outcome, Ok(()), "{name}");
        }
    });
}
