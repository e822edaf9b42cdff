//! The registry through MPI's life, and at every threading level.

use std::sync::Barrier;
use std::{ptr, thread};

use launcher::{Job, on_ranks, panic_message};
use mpi::datatype::DynBuffer;
use mpi::traits::*;
use mpi::{Threading, ffi};
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, datatype_of, registered_types};

use crate::inspect::size_and_extent;

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct W<T> {
    value: T,
    flag: u8,
}

fn names() -> Vec<String> {
    registered_types().into_iter().map(|entry| entry.name).collect()
}

#[test]
fn each_instance_has_one_handle_and_one_entry() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct SameLayout {
        value: f32,
        flag: u8,
    }

    on_ranks(1, |_| {
        for _ in 0..3 {
            let values = [W { value: 1f32, flag: 2 }];
            let erased = DynBuffer::new(&values);
            assert!(!erased.is::<W<f64>>() && !erased.is::<SameLayout>() && !erased.is::<f32>());
            assert_eq!(erased.downcast(), Some(&values[..]));
        }
        assert_eq!(names(), ["W<f32>", "W<f64>", "SameLayout"]);
        let entry = &registered_types()[1];
        assert_eq!(
            (entry.size, entry.wire_size, entry.fingerprint),
            (16, 9, W::<f64>::LAYOUT.fingerprint())
        );
    });
}

#[test]
fn use_outside_mpis_life_is_an_error_that_poisons_nothing() {
    Job::ranks(1).run_uninitialized(|| {
        let early = datatype_of::<W<f32>>().unwrap_err();
        assert!(matches!(early, Error::NotInitialized { .. }));
        assert!(early.to_string().contains("`W<f32>` was used before MPI was initialised"));
        assert_eq!(panic_message(W::<f32>::equivalent_datatype), early.to_string());

        let universe = mpi::initialize().unwrap();
        assert_eq!(size_and_extent::<W<f32>>(), (5, 8));
        drop(universe);

        assert!(registered_types().is_empty());
        let late = datatype_of::<W<f32>>().unwrap_err();
        assert!(late.to_string().contains("`W<f32>` was used after MPI was finalized"));
        assert_eq!(panic_message(W::<f32>::equivalent_datatype), late.to_string());
        assert!(matches!(datatype_of::<W<u8>>(), Err(Error::Finalized { .. })));
    });
}

#[test]
fn first_use_after_finalize_is_an_error() {
    Job::ranks(1).run_uninitialized(|| {
        drop(mpi::initialize());
        assert!(matches!(datatype_of::<W<u8>>(), Err(Error::Finalized { .. })));
    });
}

#[test]
fn mpi_may_be_started_by_another_library() {
    Job::ranks(2).run_uninitialized(|| {
        // SAFETY: MPI has not been started.
        unsafe { ffi::MPI_Init(ptr::null_mut(), ptr::null_mut()) };
        let world = mpi::topology::SimpleCommunicator::world();
        assert_eq!(world.size(), 2);
        let mut value = W { value: f64::from(world.rank()), flag: 1 };
        world.process_at_rank(1).broadcast_into(&mut value);
        assert_eq!(value.value, 1.0);
        // SAFETY: MPI is running.
        unsafe { ffi::MPI_Finalize() };
        assert!(matches!(datatype_of::<W<f64>>(), Err(Error::Finalized { .. })));
    });
}

#[test]
fn only_the_main_thread_commits_below_serialized() {
    for threading in [Threading::Single, Threading::Funneled] {
        Job::ranks(1).threading(threading).run(|_| {
            let elsewhere = || thread::spawn(|| datatype_of::<W<f32>>().map(drop)).join().unwrap();
            assert!(matches!(elsewhere(), Err(Error::WrongThread { .. })));
            datatype_of::<W<u8>>().unwrap();
            assert!(elsewhere().unwrap_err().to_string().contains("`W<f32>` needs an MPI call"));
            datatype_of::<W<f32>>().unwrap();
            assert_eq!(elsewhere(), Ok(()));
        });
    }
}

#[test]
fn racing_first_uses_commit_once() {
    for threading in [Threading::Serialized, Threading::Multiple] {
        Job::ranks(1).threading(threading).run(|_| {
            let start = Barrier::new(8);
            let handles = || {
                start.wait();
                format!(
                    "{:?} {:?}",
                    datatype_of::<W<f32>>().unwrap(),
                    datatype_of::<W<f64>>().unwrap()
                )
            };
            let seen: Vec<String> = thread::scope(|scope| {
                let threads: Vec<_> = (0..8).map(|_| scope.spawn(handles)).collect();
                threads.into_iter().map(|thread| thread.join().unwrap()).collect()
            });
            assert!(seen.iter().all(|handles| *handles == seen[0]));
            assert_eq!(names(), ["W<f32>", "W<f64>"]);
        });
    }
}

#[test]
fn many_types_share_the_table() {
    macro_rules! each {
        ($($n:literal)+) => { each!(@ [$($n)+] $($n)+) };
        (@ $columns:tt $($row:literal)+) => { $(each!(@row $row $columns);)+ };
        (@row $row:literal [$($column:literal)+]) => {
            $(assert_eq!(size_and_extent::<[[u8; $column]; $row]>().0, $row * $column);)+
        };
    }
    on_ranks(1, |_| {
        for _ in 0..2 {
            each!(2 3 4 5 6 7 8 9 10 11);
        }
        assert_eq!(registered_types().len(), 100);
    });
}
