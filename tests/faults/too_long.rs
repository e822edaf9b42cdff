//! A posted receive whose peer sends too much.

use launcher::{mpi_family, transports};
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{AnyViewMut, Error};

use crate::{ROUTES, job};

/// Elements expected and sent: within one fragment, past the eager limit, and far past any buffer.
const LENGTHS: [(usize, usize); 7] =
    [(0, 600), (1, 600), (30, 31), (300, 600), (3000, 3001), (30_000, 60_000), (300, 200_000)];
const GUARD: usize = 64;

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Padded {
    flag: bool,
    mass: f64,
}

fn refuse(world: &SimpleCommunicator, target: &mut (impl AnyViewMut + ?Sized)) {
    let outcome = mpi::request::scope(|scope| {
        let request = world.process_at_rank(0).immediate_receive_view(scope, target).unwrap();
        world.barrier();
        request.wait()
    });
    let error = outcome.unwrap_err();
    assert!(matches!(error, Error::Receive { source_rank: 0, .. }), "{error}");
    assert!(error.to_string().contains("too long"), "{error}");
}

fn overfill<T: MpiDatatype + Equivalence + Copy + PartialEq>(
    world: &SimpleCommunicator,
    old: T,
    new: T,
) {
    for ((expected, sent), route) in LENGTHS.into_iter().flat_map(|l| ROUTES.map(|r| (l, r))) {
        for (stride, joined) in [(1, false), (2, false), (1, true)] {
            if world.rank() == 0 {
                let items = vec![new; sent];
                world.barrier();
                world.process_at_rank(1).send(&items[..]);
                continue;
            }
            let strided = |start, len| Selection::<T>::strided(start, &[(len, stride)]).unwrap();
            let mut memory = vec![old; 2 * (GUARD + sent)];
            if joined {
                let half = expected / 2;
                let (front, back) = (strided(GUARD, half), strided(GUARD + half, expected - half));
                let ([], [front, back]) = split_views(&mut memory, [], [&front, &back]).unwrap();
                refuse(world, &mut front.join(back).with_route(route));
            } else if stride == 1 && route == Route::Auto {
                refuse(world, &mut memory[GUARD..][..expected]);
            } else {
                let selection = strided(GUARD, expected);
                refuse(world, &mut selection.view_mut(&mut memory).unwrap().with_route(route));
            }
            (0..expected).for_each(|nth| memory[GUARD + nth * stride as usize] = old);
            let strays = memory.iter().filter(|item| **item != old).count();
            assert_eq!(strays, 0, "{sent} into {expected}, stride {stride}, {route:?}");
        }
    }
}

fn let_errors_return(world: &SimpleCommunicator) {
    // SAFETY: both handles are predefined.
    unsafe { ffi::MPI_Comm_set_errhandler(world.as_raw(), ffi::RSMPI_ERRORS_RETURN) };
}

fn overfill_every_kind(world: &SimpleCommunicator) {
    if mpi_family() != "openmpi" {
        let_errors_return(world);
    }
    overfill(world, -1.0, 7.0);
    overfill(world, 0_u8, 7);
    overfill(world, Padded { flag: false, mass: -1.0 }, Padded { flag: true, mass: 7.0 });

    let mut next = [world.rank(); 3];
    if world.rank() == 0 {
        world.process_at_rank(1).send_view(&next).unwrap();
    } else {
        world.process_at_rank(0).receive_view(&mut next).unwrap();
    }
    assert_eq!(next, [0; 3], "every refused message was consumed");
}

#[test]
fn nothing_outside_the_view_is_written() {
    for transport in transports().iter().filter(|&&transport| transport != "ofi") {
        job(2).over(transport).run(overfill_every_kind);
    }
}

/// libfabric may drop the connection afterwards, so each case is a job of its own.
#[test]
fn where_mpi_cannot_go_on_it_aborts_unless_its_errors_return() {
    let transport = if mpi_family() == "openmpi" { "ofi" } else { "shm" };
    let overfill = |world: &SimpleCommunicator, stride| {
        if world.rank() == 0 {
            world.barrier();
            world.process_at_rank(1).send(&[7.0; 600][..]);
            return;
        }
        let mut memory = [-1.0; 1000];
        let selection = Selection::<f64>::strided(0, &[(30, stride)]).unwrap();
        refuse(world, &mut selection.view_mut(&mut memory).unwrap().with_route(Route::Datatype));
        (0..30).for_each(|nth| memory[nth * stride as usize] = -1.0);
        assert_eq!(memory, [-1.0; 1000]);
    };
    let outcome = job(2).over(transport).expect_abort("").run(|world| overfill(world, 1));
    // Open MPI 4 sometimes loses its own last words on their way to the launcher, and says so.
    assert!(outcome.contains("truncated") || outcome.contains("show_help.c"), "{outcome}");
    for stride in [1, 2] {
        job(2).over(transport).run(|world| {
            let_errors_return(world);
            overfill(world, stride);
        });
    }
}
