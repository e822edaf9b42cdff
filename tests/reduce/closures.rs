//! What a closure may hold and do.

use std::cell::Cell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::thread;

use launcher::{Job, on_ranks};
use mpi::Threading;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::intercept::REDUCE_ON_ANOTHER_THREAD;

#[test]
fn a_value_with_drop_is_dropped_only_by_its_owner() {
    thread_local!(static DROPS: Cell<usize> = const { Cell::new(0) });

    /// Neither `Clone`, `Send` nor `'static`.
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Ticket<'a>(u32, PhantomData<&'a Rc<u8>>);

    impl Drop for Ticket<'_> {
        fn drop(&mut self) {
            DROPS.set(DROPS.get() + 1);
        }
    }

    fn ticket(number: u32, _: &Rc<u8>) -> Ticket<'_> {
        Ticket(number, PhantomData)
    }

    on_ranks(3, |world| {
        let (local, mut calls) = (Rc::new(0), 0);
        let mine = vec![ticket(1, &local), ticket(10, &local)];
        let sums = world.all_reduce_with(&mine, |a, b| {
            calls += 1;
            ticket(a.0 + b.0, &local)
        });
        let sums = sums.unwrap();
        assert_eq!((sums[0].0, sums[1].0, DROPS.get()), (3, 30, 0));
        drop((mine, sums));
        assert_eq!(DROPS.get(), 4);
        assert!(world.all_reduce_with(&calls, |a: &u32, b| a + b).unwrap() >= 4);
    });
}

#[test]
fn concurrent_reductions_keep_their_own_closures() {
    Job::ranks(2).threading(Threading::Multiple).run(|world| {
        let comms: Vec<_> = (0..4).map(|_| ThreadCommunicator::duplicate(world).unwrap()).collect();
        thread::scope(|scope| {
            for (bonus, comm) in (1u64..).zip(comms) {
                scope.spawn(move || {
                    for round in 0..100 {
                        let sums = comm.all_reduce_with(&vec![round; 100], |a, b| a + b + bonus);
                        assert_eq!(sums, Ok(vec![2 * round + bonus; 100]));
                    }
                });
            }
        });
    });
}

#[test]
fn nested_reductions_keep_their_own_closures() {
    for threading in [Threading::Single, Threading::Multiple] {
        Job::ranks(4).threading(threading).run(|world| {
            let split = |color| world.split_by_color(Color::with_value(color)).unwrap();
            let (row, column) = (split(world.rank() / 2), split(world.rank() % 2));
            // Both rows run the same algorithm, so the ranks of a column call the closure in step.
            let mine = vec![world.rank() + 1, 10];
            let outer = row.all_reduce_with(&mine, |a, b| {
                a + b + column.all_reduce_with(&100, |c: &i32, d| c * d).unwrap()
            });
            let first = if world.rank() < 2 { 10_003 } else { 10_007 };
            assert_eq!(outer, Ok(vec![first, 10_020]));
        });
    }
}

#[test]
fn nesting_on_the_same_communicator_is_refused() {
    on_ranks(2, |world| {
        let outer = world.all_reduce_with(&1u8, |a, b| {
            let error = world.scan_with(a, |c, _| *c).unwrap_err().to_string();
            assert!(error.contains("on the same communicator"), "{error}");
            a + b
        });
        assert_eq!(outer, Ok(2));
    });
}

#[test]
fn a_panic_aborts_the_job_with_its_message() {
    Job::ranks(3).expect_abort("a reduction's closure panicked: 7 is unlucky").run(|world| {
        _ = world.process_at_rank(0).reduce_with(&7, |a: &i32, _| panic!("{a} is unlucky"));
        world.barrier();
    });
}

#[test]
fn a_closure_never_runs_on_a_hidden_thread_of_the_library() {
    let job = Job::ranks(2).threading(Threading::Serialized).expect_abort("on another thread");
    let output = job.run(|world| {
        REDUCE_ON_ANOTHER_THREAD.set(true);
        _ = world.all_reduce_with(&7, |_: &i32, _| panic!("the closure ran"));
    });
    assert!(!output.contains("the closure ran"));
}

#[test]
fn finalizing_inside_a_key_aborts_the_job() {
    Job::ranks(2).expect_abort("finalized during a collective").run_uninitialized(|| {
        let mut universe = mpi::initialize();
        _ = SimpleCommunicator::world().sort_by_key(&mut vec![1_u8], |_| universe.take().is_some());
    });
}

#[test]
fn finalizing_inside_a_closure_aborts_the_job() {
    Job::ranks(2).expect_abort("a reduction's closure finalized MPI").run_uninitialized(|| {
        let mut universe = mpi::initialize();
        _ = SimpleCommunicator::world().all_reduce_with(&1, |a: &i32, b| {
            drop(universe.take());
            a + b
        });
    });
}
