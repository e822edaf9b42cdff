//! Threads that share a communicator, or outlive MPI.

use std::sync::{Arc, Barrier};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use launcher::mpi_family;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{ArgumentKind, Error, Result, run_with_threading};

use crate::job;

const LENGTHS: [usize; 2] = [100, 20_000];
const ROUNDS: usize = 100;

type Call = fn(&SimpleCommunicator, Vec<u64>) -> Result<Vec<Vec<u64>>>;

/// Two threads loop over `call`, which returns every vector that it received. Which threads meet
/// is up to chance, but a result must be one that some thread sent.
fn race(call: Call) {
    job(2).threading(Threading::Multiple).run(|world| {
        let repeat = |len| {
            for _ in 0..ROUNDS {
                match call(&SimpleCommunicator::world(), vec![7; len]) {
                    Ok(received) => received.iter().for_each(|words| {
                        assert!(LENGTHS.contains(&words.len()), "{} words", words.len());
                        assert!(words.iter().all(|word| *word == 7), "a word that nobody sent");
                    }),
                    Err(error) => {
                        let kinds =
                            [ArgumentKind::OverlappingCollectives, ArgumentKind::RanksDiffer];
                        assert!(kinds.map(Some).contains(&error.argument_kind()), "{error}");
                        assert!(error.to_string().contains("thread"), "{error}");
                    }
                }
            }
        };
        thread::scope(|threads| _ = LENGTHS.map(|len| threads.spawn(move || repeat(len))));
        call(world, vec![7; 100]).expect("the communicator is still usable");
    });
}

#[test]
fn reductions_take_turns() {
    race(|world, words| Ok(vec![world.all_reduce_with(&words, |a, b| *a.max(b))?]));
}

#[test]
fn gathers_take_turns() {
    race(|world, words| Ok(world.process_at_rank(0).gather_messages(&words)?.unwrap_or_default()));
}

#[test]
fn broadcasts_take_turns() {
    race(|world, mut words| {
        world.process_at_rank(0).broadcast_message(&mut words)?;
        Ok(vec![words])
    });
}

#[test]
fn exchanges_take_turns() {
    race(|world, words| {
        let received = world.exchange_messages(&[(1 - world.rank(), words)])?;
        assert_eq!(received.len(), 1);
        Ok(received.into_iter().map(|(_, words)| words).collect())
    });
}

#[test]
fn all_to_alls_take_turns() {
    race(|world, words| world.all_to_all_messages(&[words.clone(), words]));
}

/// Threads that build selections until that fails.
fn start_builders() -> [JoinHandle<Error>; 3] {
    let started = Arc::new(Barrier::new(4));
    let builders = [(); 3].map(|()| {
        let started = Arc::clone(&started);
        thread::spawn(move || {
            let mut kept = vec![Selection::<f64>::vector(3, 1, 2).unwrap()];
            started.wait();
            loop {
                match Selection::vector(kept.len() + 1, 1, 2) {
                    Ok(selection) => kept.push(selection),
                    Err(error) => return error,
                }
                kept.truncate(50);
            }
        })
    });
    started.wait();
    thread::sleep(Duration::from_millis(5));
    builders
}

fn assert_finalized(builders: [JoinHandle<Error>; 3]) {
    for error in builders.map(|builder| builder.join().unwrap()) {
        assert!(matches!(error, Error::Finalized { .. }), "{error}");
    }
}

#[test]
fn finalizing_under_a_thread_that_builds_selections_is_an_error_there() {
    for _ in 0..3 {
        job(1).run_uninitialized(|| {
            assert_finalized(run_with_threading(Threading::Multiple, |_| Ok(start_builders())));
        });
        // The MPICH family stops locking before it tells anyone that it is finalizing.
        if mpi_family() == "openmpi" {
            job(1).run_uninitialized(|| {
                let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
                let builders = start_builders();
                drop(universe);
                assert_finalized(builders);
            });
        }
    }
}
