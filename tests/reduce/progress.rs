//! MPI may run an operation on any thread that drives its progress, as Open MPI 5's `han` does.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use launcher::Job;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::intercept::{Call, REDUCE_ON_ANOTHER_THREAD, calls_in};
use crate::results::check_affine_maps;

/// A commutative sum whose closure is not `Send`, and knows its thread.
fn check_sums(world: &SimpleCommunicator) {
    let caller = Rc::new(thread::current().id());
    let add = |a: &u64, b: &u64| {
        assert_eq!(thread::current().id(), *caller);
        a + b
    };
    let ranks = world.size() as u64;
    for len in [1, 50_001] {
        let mine = Vec::from_iter(0..len);
        let sums = Vec::from_iter((0..len).map(|index| index * ranks));
        assert!(world.all_reduce_commutative_with(&mine, add).unwrap() == sums);
        let root = world.process_at_rank(1);
        let rooted = root.reduce_commutative_with(&mine, add).unwrap();
        assert!(rooted == root.is_self().then_some(sums));
    }
}

#[test]
fn closures_stay_on_their_thread_when_mpi_reduces_on_another() {
    Job::ranks(3).threading(Threading::Multiple).run(|world| {
        REDUCE_ON_ANOTHER_THREAD.set(true);
        check_sums(world);
    });
}

/// These settings have each library run a blocking reduction as a non-blocking one.
#[test]
fn closures_stay_on_their_thread_while_another_drives_progress() {
    let job = Job::ranks(2)
        .env("OMPI_MCA_coll_adapt_priority", "100")
        .env("MPIR_CVAR_DEVICE_COLLECTIVES", "none")
        .env("MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM", "nb")
        .env("MPIR_CVAR_REDUCE_INTRA_ALGORITHM", "nb");
    job.threading(Threading::Multiple).run(|world| {
        let is_done = AtomicBool::new(false);
        thread::scope(|threads| {
            threads.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    SimpleCommunicator::world().any_process().immediate_probe();
                    thread::yield_now();
                }
            });
            (0..20).for_each(|_| check_sums(world));
            is_done.store(true, Ordering::Relaxed);
        });
    });
}

#[test]
fn every_form_keeps_rank_order_where_threads_may_overlap() {
    for ranks in [1, 2, 4, 7] {
        Job::ranks(ranks).threading(Threading::Multiple).run(check_affine_maps);
    }
}

#[test]
fn ranks_at_different_threading_levels_reduce_together() {
    Job::ranks(3).run_uninitialized(|| {
        let rank = ["OMPI_COMM_WORLD_RANK", "PMI_RANK"].map(std::env::var);
        let rank: usize = rank.into_iter().flatten().next().unwrap().parse().unwrap();
        let level = [Threading::Single, Threading::Serialized, Threading::Multiple][rank];
        let (universe, _) = mpi::initialize_with_threading(level).unwrap();
        check_sums(&universe.world());
    });
}

#[test]
fn mpi_reduces_where_no_other_thread_can_be_inside_it() {
    for threading in [Threading::Funneled, Threading::Serialized] {
        Job::ranks(2).threading(threading).run(|world| {
            let calls = calls_in(|| check_sums(world));
            assert!(calls.contains(&Call::CreateOperation { commutative: true }));
            assert!(calls.contains(&Call::AllReduce { bytes: 8 * 50_001 }));
        });
    }
}

#[test]
fn a_panic_aborts_the_job_where_threads_may_overlap() {
    let job = Job::ranks(3).threading(Threading::Multiple);
    job.expect_abort("a reduction's closure panicked: 7 is unlucky").run(|world| {
        _ = world.all_reduce_with(&7, |a: &i32, _| panic!("{a} is unlucky"));
    });
}
