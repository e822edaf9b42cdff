//! A communicator for each thread.

use std::thread;

use launcher::Job;
use mpi::Threading;
use mpi::traits::*;
use mpi_datatype::Error;
use mpi_datatype::prelude::*;

use crate::{RING_LEN, ring};

#[test]
fn threads_keep_their_messages_collectives_and_plans_apart() {
    Job::ranks(2).threading(Threading::Multiple).run(|world| {
        let comms = [(); 3].map(|()| ThreadCommunicator::duplicate(world).unwrap());
        thread::scope(|scope| {
            for (number, comm) in (0_u32..).zip(comms) {
                scope.spawn(move || {
                    let other = comm.process_at_rank(1 - comm.rank());
                    let mut plan = ring(&comm, true);
                    for _ in 0..30 {
                        assert_eq!(comm.all_gather_messages(&number), Ok(vec![number; 2]));
                        let (echo, _) = other.send_receive_message::<u32>(&number, &other).unwrap();
                        let mut cells = [f64::from(echo); RING_LEN];
                        plan.update(&mut cells).unwrap();
                        assert_eq!(cells, [f64::from(number); RING_LEN]);
                    }
                });
            }
        });
    });
}

#[test]
fn a_lesser_level_of_threading_is_refused() {
    for threading in [Threading::Single, Threading::Serialized] {
        Job::ranks(2).threading(threading).run(|world| {
            let error = ThreadCommunicator::duplicate(world).unwrap_err();
            assert!(error.to_string().contains("Threading::Multiple"), "{error}");
        });
    }
}

#[test]
fn one_that_outlives_mpi_only_refuses() {
    Job::ranks(2).run_uninitialized(|| {
        let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
        let world = universe.world();
        let comm = ThreadCommunicator::duplicate(&world).unwrap();
        drop(universe);
        let late = comm.all_gather_messages(&1);
        assert!(matches!(late, Err(Error::Finalized { .. })), "{late:?}");
    });
}
