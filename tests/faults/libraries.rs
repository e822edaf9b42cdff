//! Faults of particular MPI libraries.

use std::ffi::{c_char, c_int};
use std::time::Duration;
use std::{env, thread};

use launcher::mpi_family;
use mpi::collective::SystemOperation;
use mpi::ffi;
use mpi::request::StaticScope;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::{ROUTES, job};

pub(crate) const NAME_VARIABLE: &str = "FAULTS_LIBRARY_NAME";

/// Lets a job's library go by another name, as its derivatives do.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Get_library_version(text: *mut c_char, len: *mut c_int) -> c_int {
    // SAFETY: the caller passes room for MPI's longest name, and a place for its length.
    unsafe {
        let Ok(name) = env::var(NAME_VARIABLE) else {
            return ffi::PMPI_Get_library_version(text, len);
        };
        text.copy_from(name.as_ptr().cast(), name.len());
        text.add(name.len()).write(0);
        len.write(name.len() as c_int);
    }
    0
}

/// Open MPI 4 changes its all-to-all at 16 ranks, to one that mixes up the two datatypes.
#[test]
fn a_library_of_unknown_name_keeps_every_guard() {
    let names = match mpi_family() {
        "openmpi" => &["Open MPI v10.3", "FUJITSU MPI Library 4.0.0"][..],
        _ => &["FUJITSU MPI Library 4.0.0"],
    };
    for name in names {
        job(16).env(NAME_VARIABLE, name).run(|world| {
            assert_eq!(mpi::environment::library_version().unwrap(), *name);
            let rank = world.rank() as usize;
            let spread = Selection::<usize>::contiguous(1).unwrap().tiled(16, 10).unwrap();
            let sent = Vec::from_iter((0..160).map(|at| 1000 * rank + at));
            for route in ROUTES {
                let mut got = [0; 160];
                let view = spread.view(&sent).unwrap().with_route(route);
                world.all_to_all_view(&view, &mut got[..16]).unwrap();
                let expected = |at| if at < 16 { 1000 * at + 10 * rank } else { 0 };
                assert_eq!(got, std::array::from_fn(expected));
            }
        });
    }
}

/// The senders are away while rank 0 receives, so MPICH 5 has no room to acknowledge all their messages.
#[test]
fn a_receiver_that_finalizes_at_once_leaves_no_sender_waiting() {
    const EACH: usize = 50;
    job(4).run(|world| {
        let (root, long) = (world.process_at_rank(0), vec![7_u8; 33_000]);
        assert_eq!(world.duplicate().all_reduce_with(&1, |a, b| a + b), Ok(4));
        if world.rank() == 0 {
            thread::sleep(Duration::from_millis(200));
            for _ in 0..3 * EACH {
                assert_eq!(world.any_process().receive_message::<Vec<u8>>().unwrap().0, long);
            }
            return;
        }
        let start = |_| root.start_send_message(StaticScope, long.clone(), 0).unwrap();
        let sends = Vec::from_iter((0..EACH).map(start));
        thread::sleep(Duration::from_secs(1));
        sends.into_iter().for_each(|send| drop(send.wait().unwrap()));
    });
}

/// On Intel MPI, a reduction of more than 32 bytes overwrites the broadcast before it on the same
/// communicator, for the ranks that are still reading that.
#[test]
fn a_reduction_does_not_spoil_the_broadcast_before_it() {
    job(5).run(|world| {
        for round in 0..40 {
            let root = world.process_at_rank(round % 5);
            let sent = Vec::from_iter((0..18_000).map(|at| at * 41 + round));
            let mut got = if root.is_self() { sent.clone() } else { vec![0; sent.len()] };
            let (words, mut sums) = ([1_u64; 16], [0_u64; 16]);
            match round % 4 {
                0 | 1 => root.broadcast_message(&mut got).unwrap(),
                _ => root.broadcast_into(&mut got[..]),
            }
            match round % 4 {
                0 => world.all_reduce_into(&words, &mut sums, SystemOperation::sum()),
                1 | 2 => _ = world.all_reduce_commutative_with(&words[..], |a, b| a + b).unwrap(),
                _ => root.broadcast_message(&mut 0).unwrap(),
            }
            assert!(got == sent, "round {round}");
        }
    });
}
