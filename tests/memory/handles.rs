//! Every MPI object that the library creates is freed: at once, or at finalize if it is cached.

use std::thread;

use launcher::Job;
use mpi::Threading;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::ledger::{self, COMMUNICATORS, DATATYPES, OPERATIONS};
use crate::workloads::WORKLOADS;

#[test]
fn creations_equal_frees() {
    Job::ranks(3).run_uninitialized(|| {
        let universe = mpi::initialize().unwrap();
        let world = universe.world();
        assert_eq!(world.size(), 3);
        for (name, workload) in WORKLOADS {
            workload(&world);
            let cached = ledger::live();
            workload(&world);
            assert_eq!(ledger::live(), cached, "{name} left objects behind");
        }
        assert!(DATATYPES.live() < 10, "datatypes are cached only for each Rust type");
        assert_eq!(OPERATIONS.live(), 2, "the world's, in rank order and commutative");
        assert_eq!(COMMUNICATORS.live(), 1, "the world's twin");

        drop(universe);
        let created = [&DATATYPES, &OPERATIONS, &COMMUNICATORS].map(|account| account.created());
        println!("created and freed: {created:?}");
        assert!(created[0] > 50 && created[1] >= 3 && created[2] >= 5);
        assert_eq!(ledger::live(), [0; 4]);
    });
}

#[test]
fn what_outlives_its_use_is_freed_once_at_finalize() {
    for threading in [Threading::Funneled, Threading::Serialized, Threading::Multiple] {
        Job::ranks(1).run_uninitialized(|| {
            let (universe, provided) = mpi::initialize_with_threading(threading).unwrap();
            assert_eq!(provided, threading);
            let selection = || Selection::<(u8, f64)>::vector(3, 1, 2).unwrap();
            let (late, flexible) = (selection(), Flexible::new(1u8, [2.0, 3.0]));
            let datatype = flexible.as_datatype();
            assert_eq!(universe.world().all_reduce_with(&1, |a: &u8, b| a + b), Ok(1));
            let elsewhere = selection();
            thread::spawn(move || drop(elsewhere)).join().unwrap();
            assert!(DATATYPES.live() >= 2);

            drop(universe);
            assert_eq!(ledger::live(), [0; 4]);
            drop((late, flexible, datatype));
            assert_eq!(ledger::live(), [0; 4]);
        });
    }
}
