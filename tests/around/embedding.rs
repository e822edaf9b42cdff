//! Inside a program that has started MPI itself, and owns its communicators.

use std::ptr;

use launcher::{Job, Peer, Program};
use mpi::ffi;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{BorrowedCommunicator, Error};

use crate::{RING_LEN, ring};

#[test]
fn mpi4py_calls_the_example() {
    let host = Peer::from_source("host.py", include_str!("../../examples/embedded/host.py"));
    let host = host.build().args([Program::example_library("embedded")]);
    assert!(Job::ranks(0).beside(3, host).run_programs().contains("on 3 ranks"));
}

#[test]
fn a_borrow_leaves_the_communicator_to_its_host() {
    // SAFETY: these are the calls of a C program, and each handle is live while it is used.
    Job::ranks(2).run_uninitialized(|| unsafe {
        let early = BorrowedCommunicator::from_fortran(0);
        assert!(matches!(early, Err(Error::NotInitialized { .. })));
        ffi::MPI_Init(ptr::null_mut(), ptr::null_mut());
        let (world, alone) = (ffi::RSMPI_COMM_WORLD, ffi::RSMPI_COMM_SELF);
        let mut own = ffi::RSMPI_COMM_NULL;
        let refusal = |raw| BorrowedCommunicator::from_raw(raw).map(drop).unwrap_err().to_string();
        assert!(refusal(own).contains("MPI_COMM_NULL"));

        let rank = BorrowedCommunicator::from_raw(world).unwrap().rank();
        ffi::MPI_Intercomm_create(alone, 0, world, 1 - rank, 0, &mut own);
        assert!(refusal(own).contains("MPI_Intercomm_merge"));
        ffi::MPI_Comm_free(&mut own);

        ffi::MPI_Comm_split(world, 0, 1 - rank, &mut own);
        for (raw, ranks) in [(world, vec![0, 1]), (own, vec![1, 0]), (alone, vec![rank])] {
            let fortran = BorrowedCommunicator::from_fortran(ffi::RSMPI_Comm_c2f(raw));
            for comm in [BorrowedCommunicator::from_raw(raw), fortran] {
                assert_eq!(comm.unwrap().all_gather_messages(&rank).unwrap(), ranks);
            }
        }
        let mut plan = ring(&BorrowedCommunicator::from_raw(own).unwrap(), true);
        ffi::MPI_Comm_free(&mut own);
        let mut cells = [f64::from(rank); RING_LEN];
        plan.update(&mut cells).unwrap();
        assert_eq!(cells[0], f64::from(1 - rank));
        ffi::MPI_Finalize();
    });
}
