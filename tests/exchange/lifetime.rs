//! Plans and pending exchanges that are dropped, forgotten, interleaved or kept too long.

use std::panic::AssertUnwindSafe;

use launcher::{Job, panic_message};
use mpi::Threading;
use mpi::traits::*;
use mpi_datatype::{Block, Error, Exchange, Route, Stencil, Transport};

use crate::spy::{ALLOCATIONS, HEAP_BYTES, LIVE_WINDOWS, REDUCTIONS, REFUSES_WINDOWS};
use crate::{Ring, WAYS, WIDTHS, Way, on_one_host};

fn each_way_and_width(world: &mpi::topology::SimpleCommunicator, mut test: impl FnMut(&Ring, Way)) {
    for width in WIDTHS {
        let ring = Ring::new(world, width);
        for way in [Way::Shared, Way::Mixed, Way::Messages(Route::Auto)] {
            test(&ring, way);
        }
    }
}

#[test]
#[expect(clippy::forget_non_drop, reason = "that the two are alike is what is tested")]
fn a_dropped_or_forgotten_exchange_spoils_no_later_step() {
    launcher::on_ranks(3, |world| {
        each_way_and_width(world, |ring, way| {
            let mut plan = ring.plan(world, way);
            for (salt, forgets) in [(10, false), (20, true)] {
                if world.rank() == 1 {
                    let pending = plan.start(&ring.unfilled(salt)).unwrap();
                    if forgets { std::mem::forget(pending) } else { drop(pending) }
                } else {
                    ring.check_update(&mut plan, salt);
                }
                world.barrier();
                ring.check_update(&mut plan, salt + 1);
            }
            // Only one rank takes this step, and a new plan follows.
            if world.rank() == 0 {
                drop(plan.start(&ring.unfilled(30)).unwrap());
            }
            drop(plan);
            let mut plan = ring.plan(world, way);
            ring.check_update(&mut plan, 40);
            // This one is never dropped, and is still pending at finalize.
            if world.rank() == 2 {
                drop(plan.start(&ring.unfilled(50)).unwrap());
            }
            std::mem::forget(plan);
        });
    });
}

#[test]
fn plans_finish_in_any_order_beside_the_users_messages() {
    launcher::on_ranks(3, |world| {
        let (rank, ranks) = (world.rank(), world.size());
        each_way_and_width(world, |ring, way| {
            let mut plans = [(); 3].map(|()| ring.plan::<u64>(world, way));
            let mut token = -1;
            mpi::request::scope(|scope| {
                let wildcard = world.any_process().immediate_receive_into(scope, &mut token);
                let mut pending: Vec<_> = (0..).zip(&mut plans).collect();
                pending.rotate_left(rank as usize);
                let start = |(salt, plan)| (salt, Exchange::start(plan, &ring.unfilled(salt)));
                for (salt, pending) in Vec::from_iter(pending.into_iter().map(start)) {
                    let mut data = ring.unfilled(salt);
                    pending.unwrap().finish(&mut data).unwrap();
                    assert!(data == ring.filled(salt));
                }
                world.process_at_rank((rank + 1) % ranks).send(&rank);
                wildcard.wait();
            });
            assert_eq!(token, (rank + ranks - 1) % ranks);

            // Rank 0 must not need the others to finish, since they wait for it first.
            let mut data = ring.unfilled(7);
            if rank == 0 {
                plans[0].update(&mut data).unwrap();
                world.barrier();
            } else {
                let pending = plans[0].start(&data).unwrap();
                world.barrier();
                pending.finish(&mut data).unwrap();
            }
            assert!(data == ring.filled(7));
        });
    });
}

#[test]
fn a_rank_that_waits_keeps_mpi_moving() {
    Job::ranks(2).over_tcp().run(|world| {
        let ring = Ring::new(world, 1);
        let (mut plan, mut long) = (ring.plan(world, Way::Shared), vec![0_u8; 8 << 20]);
        if world.rank() == 0 {
            mpi::request::scope(|scope| {
                let request = world.process_at_rank(1).immediate_receive_into(scope, &mut long[..]);
                ring.check_update(&mut plan, 1);
                request.wait();
            });
        } else {
            world.process_at_rank(0).send(&long[..]);
            ring.check_update(&mut plan, 1);
        }
    });
}

#[test]
fn a_sender_may_run_far_ahead() {
    launcher::on_ranks(2, |world| {
        for (way, len) in WAYS.into_iter().flat_map(|way| [(way, 1), (way, 5000)]) {
            let wanted: Vec<_> = (0..len * world.rank() as usize).collect();
            let mut plan = way.builder::<u32>(world).ghosts(world, len, &wanted).unwrap();
            for step in 0..300 {
                let mut data = vec![step * (1 - world.rank() as u32); len + wanted.len()];
                plan.start(&data).unwrap().finish(&mut data).unwrap();
                assert!(data[len..].iter().all(|&ghost| ghost == step));
            }
        }
    });
}

/// A sender tries writing past its cache within its first 20 steps.
#[test]
fn every_step_of_many_brings_its_own_values() {
    launcher::on_ranks(2, |world| {
        // Columns that are staged, that are whole units of such a write, and that are not.
        for (rows, width) in [(300, 1), (700, 3), (70, 64), (70, 65), (5, 30_000)] {
            let block = Block::split(&[rows, 2 * width], &[1, 2], world.rank()).unwrap();
            let block = block.with_ghosts(&[0, width]).unwrap();
            let mut plan = Exchange::halo(world, &block, &[false, true], Stencil::Box).unwrap();
            let mut data = vec![0_u32; block.len()];
            for step in 0..if width > 100 { 12 } else { 280 } {
                let value = |rank, row, column| (2 * (row * width + column + step) + rank) as u32;
                let rank = world.rank() as usize;
                for (row, cells) in data.chunks_mut(3 * width).enumerate() {
                    (0..width).for_each(|column| cells[width + column] = value(rank, row, column));
                }
                plan.update(&mut data).unwrap();
                for (row, cells) in data.chunks(3 * width).enumerate() {
                    assert!((0..width).all(|column| cells[column] == value(1 - rank, row, column)));
                    assert!(cells[..width] == cells[2 * width..]);
                }
            }
        }
    });
}

#[test]
fn a_step_neither_allocates_nor_reduces() {
    launcher::on_ranks(3, |world| {
        each_way_and_width(world, |ring, way| {
            let (mut plan, mut data) = (ring.plan::<u64>(world, way), ring.unfilled(0));
            let before = (ALLOCATIONS.get(), REDUCTIONS.get());
            for _ in 0..if ring.width > 5000 { 2 } else { 40 } {
                plan.update(&mut data).unwrap();
                plan.start(&data).unwrap().finish(&mut data).unwrap();
                plan.accumulate(&mut data, |owner, ghost| *owner ^= ghost).unwrap();
            }
            assert_eq!((ALLOCATIONS.get(), REDUCTIONS.get()), before, "{way:?}");
        });
    });
}

#[test]
fn plans_in_a_loop_reuse_their_memory_and_outlive_their_communicators() {
    Job::ranks(2).timeout_secs(400).run(|world| {
        let mut settled = 0;
        for round in 0..2500 {
            let comm = world.duplicate();
            let ring = Ring::new(&comm, if round % 500 == 250 { 20_000 + round } else { 3 });
            let mut plan = ring.plan(&comm, WAYS[round % 5]);
            drop(comm);
            ring.check_update(&mut plan, round as u64);
            assert!(LIVE_WINDOWS.get() <= 2, "{} windows", LIVE_WINDOWS.get());
            if round % 500 == 499 {
                settled = if round == 499 { HEAP_BYTES.get() } else { settled };
                assert!(HEAP_BYTES.get() < settled + 20_000, "the heap grows");
            }
        }
    });
}

#[test]
fn thousands_of_plans_live_at_once() {
    on_one_host(2).timeout_secs(400).run(|world| {
        let ring = Ring::new(world, 2);
        let mut plans: Vec<_> = (0..2500).map(|nth| ring.plan(world, WAYS[nth % 3])).collect();
        (0..).zip(&mut plans).for_each(|(salt, plan)| ring.check_update(plan, salt));
        assert!(LIVE_WINDOWS.get() == 1, "{} windows", LIVE_WINDOWS.get());
        assert!(plans[2499].neighbours().all(|one| one.transport == Transport::SharedMemory));
    });
}

#[test]
fn without_a_window_plans_send_messages() {
    let shares = |world: &mpi::topology::SimpleCommunicator| {
        let ring = Ring::new(world, 10);
        let mut plan = ring.plan(world, Way::Shared);
        ring.check_update(&mut plan, 1);
        plan.neighbours().any(|one| one.transport == Transport::SharedMemory)
    };
    on_one_host(2).run(|world| {
        REFUSES_WINDOWS.set(true);
        assert!(!shares(world));
        REFUSES_WINDOWS.set(false);
        assert!(!shares(world), "a communicator asks only once");
        assert!(shares(&world.duplicate()));
    });
    Job::ranks(2).env("MPI_DATATYPE_SHARED_MEMORY", "0").run(|world| {
        assert!(!shares(world) && LIVE_WINDOWS.get() == 0);
    });
}

#[test]
fn a_plan_that_outlives_mpi_only_refuses() {
    Job::ranks(2).run_uninitialized(|| {
        let universe = mpi::initialize().unwrap();
        let (world, ring) = (universe.world(), Ring::new(&universe.world(), 5000));
        let [mut plans, mut started] = [(); 2].map(|()| WAYS.map(|way| ring.plan(&world, way)));
        let pending = started.each_mut().map(|plan| plan.start(&ring.unfilled(1)).unwrap());
        drop(universe);
        assert_eq!(LIVE_WINDOWS.get(), 0);
        let mut data = ring.unfilled(1);
        for (plan, pending) in plans.iter_mut().zip(pending) {
            assert!(matches!(plan.update(&mut data), Err(Error::Finalized { .. })));
            assert!(matches!(pending.finish(&mut data), Err(Error::Finalized { .. })));
        }
    });
}

#[test]
fn a_closure_that_panics_leaves_nobody_waiting() {
    launcher::on_ranks(3, |world| {
        each_way_and_width(world, |ring, way| {
            let (mut plan, mut data) = (ring.plan::<u64>(world, way), ring.filled(0));
            if world.rank() == 1 {
                let step = || drop(plan.accumulate(&mut data, |_, _| panic!("no luck")));
                assert_eq!(panic_message(AssertUnwindSafe(step)), "no luck");
            } else {
                plan.accumulate(&mut data, |owner, ghost| *owner += ghost).unwrap();
            }
            ring.check_update(&mut plan, 1);
        });
    });
}

#[test]
fn a_closure_may_not_finalize_mpi() {
    Job::ranks(1).expect_abort("finalized during a step").run_uninitialized(|| {
        let mut universe = mpi::initialize();
        let world = universe.as_ref().unwrap().world();
        let mut plan = Exchange::<u8>::ghosts(&world, 1, &[0]).unwrap();
        _ = plan.accumulate(&mut [1, 2], |_, _| drop(universe.take()));
    });
}

#[test]
fn threads_build_and_use_plans_at_once() {
    Job::ranks(2).threading(Threading::Multiple).run(|world| {
        let comms = [(); 3].map(|()| Box::leak(Box::new(world.duplicate())).as_raw().0 as usize);
        let ring = &Ring::new(world, 3000);
        std::thread::scope(|scope| {
            for (nth, raw) in comms.into_iter().enumerate() {
                let mut moved = ring.plan(world, WAYS[nth]);
                scope.spawn(move || {
                    // SAFETY: the duplicate was leaked, so this is its only owner.
                    let comm = unsafe { FromRaw::from_raw(mpi::ffi::MPI_Comm(raw as _)) };
                    for salt in 0..20 {
                        ring.check_update(&mut ring.plan(&comm, WAYS[salt % 3]), salt as u64);
                        ring.check_update(&mut moved, salt as u64);
                    }
                });
            }
        });
    });
}
