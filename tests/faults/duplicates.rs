//! Collectives run on a hidden duplicate of their communicator.

use std::thread;
use std::time::Duration;

use launcher::mpi_family;
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::ArgumentKind;
use mpi_datatype::prelude::*;

use crate::job;

/// Rank 1 is inside our collective when rank 0 makes the `mpi` crate's. A second thread then makes
/// the call that rank 0 waits for, so that the job can end.
#[test]
fn a_plain_reduction_never_meets_one_of_our_collectives() {
    job(2).threading(Threading::Multiple).timeout_secs(20).run(|world| {
        let ours = || assert_eq!(world.all_gather_messages(&7_u8), Ok(vec![7, 7]));
        for len in [4, 4, 50_000] {
            let plain = || {
                let (mine, mut most) = (vec![-5_i64; len], vec![0; len]);
                let world = SimpleCommunicator::world();
                world.all_reduce_into(&mine[..], &mut most[..], SystemOperation::max());
                assert!(most == mine, "{:?}", &most[..4]);
            };
            if world.rank() == 0 {
                plain();
                ours();
                continue;
            }
            thread::scope(|threads| {
                threads.spawn(|| {
                    thread::sleep(Duration::from_millis(200));
                    plain();
                });
                ours();
            });
        }
    });
}

/// MPICH has room for 2,048 communicators.
#[test]
fn a_duplicate_is_freed_with_its_communicator() {
    for threading in [Threading::Single, Threading::Serialized] {
        job(1).threading(threading).run(|world| {
            for _ in 0..5000 {
                assert_eq!(world.duplicate().all_gather_messages(&7_u8), Ok(vec![7]));
            }
        });
    }
}

#[test]
fn running_out_of_communicators_is_an_error_on_every_rank() {
    job(2).timeout_secs(120).run(|world| {
        let mut comms = Vec::from_iter((0..1100).map(|_| world.duplicate()));
        let failure = comms.iter().find_map(|comm| Some((comm, comm.verify::<u8>().err()?)));
        assert!(failure.is_some() || mpi_family() != "mpich");
        assert!(failure.is_none() || mpi_family() != "openmpi");
        if let Some((_, error)) = failure {
            assert_eq!(error.argument_kind(), Some(ArgumentKind::Communicator));
            assert!(error.to_string().contains("drop those that"), "{error}");
        }
        comms.drain(..200);
        comms.iter().for_each(|comm| comm.verify::<u8>().unwrap());
    });
}
