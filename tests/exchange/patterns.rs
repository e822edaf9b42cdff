//! Plans that are made on a pattern: how they meet, what they cost, and what goes wrong.

use launcher::Job;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::ArgumentKind::{Length, Overlap, RanksDiffer};
use mpi_datatype::{Boundary, Error, Exchange, Pattern, Route, Shape, Stencil, Transport};

use crate::refusals::refused;
use crate::spy::{
    ALLOCATIONS, HEAP_BYTES, MOST_TABLE_BYTES, OTHER_COLLECTIVES, REDUCTIONS, SPLITS, TABLE_BYTES,
    WINDOWS_MADE,
};
use crate::{Ring, WAYS, WIDTHS, Way, on_one_host};

const SOME_WAYS: [Way; 2] = [Way::Shared, Way::Messages(Route::Auto)];

fn pattern_of(world: &SimpleCommunicator, ring: &Ring) -> Pattern {
    Pattern::halo(world, ring.block.as_ref(), &[Boundary::Periodic], Stencil::Box).unwrap()
}

fn each_way_and_width(world: &SimpleCommunicator, mut test: impl FnMut(&Ring, Pattern, Way)) {
    for ring in WIDTHS.map(|width| Ring::new(world, width)) {
        SOME_WAYS.into_iter().for_each(|way| test(&ring, pattern_of(world, &ring), way));
    }
}

#[test]
fn a_list_takes_two_collectives_and_a_plan_on_it_none() {
    on_one_host(3).run(|world| {
        let list = [((world.rank() + 1) % 3, 0)];
        drop(Pattern::from_owners(world, 1, &list).unwrap());
        let collectives = || REDUCTIONS.get() + OTHER_COLLECTIVES.get();
        for build in [Pattern::from_owners, Pattern::from_sends] {
            let before = collectives();
            let pattern = build(world, 1, &list).unwrap();
            assert_eq!(collectives() - before, 2);
            let mut plan = Exchange::<u8>::on(&pattern).unwrap();
            plan.update(&mut [1, 2]).unwrap();
            assert!(plan.neighbours().all(|one| one.transport == Transport::SharedMemory));
            let allocations = ALLOCATIONS.get();
            plan.start_accumulate(&[1, 2]).unwrap().finish(&mut [1, 2], |_, _| {}).unwrap();
            assert_eq!(ALLOCATIONS.get(), allocations);
            drop((pattern.expand(&[2]).unwrap(), plan, pattern));
            assert_eq!(collectives() - before, 2);
        }
        assert_eq!((SPLITS.get(), WINDOWS_MADE.get()), (1, 1));
    });
}

#[test]
fn making_a_plan_waits_for_nobody_and_two_may_be_in_flight() {
    launcher::on_ranks(2, |world| {
        each_way_and_width(world, |ring, pattern, way| {
            let make = || way.builder::<u64>(world).on(&pattern).unwrap();
            if world.rank() == 1 {
                world.barrier();
            }
            let mut plans = [(1, make()), (2, make())];
            if world.rank() == 0 {
                world.barrier();
            }
            drop(pattern);
            plans.rotate_left(world.rank() as usize);
            let pending = plans
                .each_mut()
                .map(|(salt, plan)| (*salt, plan.start(&ring.unfilled(*salt)).unwrap()));
            for (salt, pending) in pending {
                let mut data = ring.unfilled(salt);
                pending.finish(&mut data).unwrap();
                assert!(data == ring.filled(salt));
            }
        });
    });
}

#[test]
fn a_test_tells_whether_the_neighbour_has_sent() {
    launcher::on_ranks(2, |world| {
        each_way_and_width(world, |ring, pattern, way| {
            let mut plan = way.builder::<u64>(world).on(&pattern).unwrap();
            for salt in 0..2 {
                let mut data = ring.unfilled(salt);
                if world.rank() == 1 {
                    world.barrier();
                }
                let mut pending = plan.start(&data).unwrap();
                if world.rank() == 0 {
                    assert_eq!(pending.test(), Ok(false));
                    world.barrier();
                }
                while !pending.test().unwrap() {}
                pending.finish(&mut data).unwrap();
                assert!(data == ring.filled(salt));
            }
            // One that is dropped spoils no later step.
            let mut pending = plan.start_accumulate(&ring.filled(1)).unwrap();
            while world.rank() == 0 && !pending.test().unwrap() {}
            ring.check_update(&mut plan, 3);
        });
    });
}

#[test]
fn ends_that_differ_fail_at_the_first_step_and_write_nothing() {
    launcher::on_ranks(4, |world| {
        each_way_and_width(world, |ring, pattern, way| {
            if world.rank() == 1 {
                let mut data = vec![0.5; pattern.len()];
                let mut plan = way.builder::<f64>(world).on(&pattern).unwrap();
                refused(
                    plan.start(&data).unwrap().finish(&mut data),
                    RanksDiffer,
                    "rank 1 has `1 x f64`",
                );
                refused(plan.accumulate(&mut data, |a, b| *a += b), RanksDiffer, "`1 x u64`");
                assert!(data.iter().all(|&cell| cell == 0.5));
            } else {
                let mut data = ring.unfilled(1);
                let mut plan = way.builder::<u64>(world).on(&pattern).unwrap();
                for outcome in [plan.update(&mut data), plan.accumulate(&mut data, |_, _| {})] {
                    match world.rank() {
                        3 => outcome.unwrap(),
                        _ => refused(outcome, RanksDiffer, "rank 1 has `1 x f64`"),
                    }
                }
                assert!(data == if world.rank() == 3 { ring.filled(1) } else { ring.unfilled(1) });
            }
            ring.check_update(&mut way.builder(world).on(&pattern).unwrap(), 2);
        });

        let other = world.rank() ^ 1;
        let narrow = Pattern::from_owners(world, 1, &[(other, 0)]).unwrap();
        let (wide, _) = narrow.expand(&[9000]).unwrap();
        for (unlike, text) in [(wide, "9000"), (narrow.reversed(), "reversed")] {
            let pattern = if other < world.rank() { &unlike } else { &narrow };
            let mut plan = Exchange::<u8>::on(pattern).unwrap();
            refused(plan.update(&mut vec![0; pattern.len()]), RanksDiffer, text);
        }
    });
}

#[test]
fn a_plan_that_is_never_made_or_never_used_leaves_no_neighbour_waiting() {
    Job::ranks(2).timeout_secs(60).run(|world| {
        for (fate, starts) in ["dropped its plan", "dropped the pattern", "not 0"]
            .into_iter()
            .flat_map(|fate| [(fate, false), (fate, true)])
        {
            each_way_and_width(world, |ring, pattern, way| {
                let builder = way.builder::<u64>(world);
                if world.rank() == 1 {
                    match fate {
                        "dropped its plan" => drop(builder.on(&pattern).unwrap()),
                        "dropped the pattern" => drop(pattern),
                        _ => refused(builder.arrays(0).on(&pattern), Length, fate),
                    }
                    // It has not seen rank 0's plan, and does nothing more for it.
                    world.barrier();
                    return world.barrier();
                }
                world.barrier();
                let mut plan = builder.on(&pattern).unwrap();
                let mut data = ring.unfilled(1);
                for _ in 0..3 {
                    let outcome = match starts {
                        true => plan.start(&data).and_then(|pending| pending.finish(&mut data)),
                        false => plan.update(&mut data),
                    };
                    let error = outcome.unwrap_err();
                    assert!(matches!(error, Error::PeerFailed { rank: 1, .. }), "{error}");
                    assert!(error.to_string().contains(fate), "{error}");
                }
                world.barrier();
            });
        }
        // Finalize clears up after these.
        let ring = Ring::new(world, 5000);
        let pattern = pattern_of(world, &ring);
        let mut plans = WAYS.map(|way| way.builder::<u64>(world).on(&pattern).unwrap());
        if world.rank() == 0 {
            plans.iter_mut().for_each(|plan| _ = plan.start(&ring.filled(1)).unwrap());
            std::mem::forget(Exchange::<u8>::on(&pattern));
        }
        std::mem::forget((plans, pattern));
    });
}

#[test]
fn a_plan_that_is_refused_under_serialized_threading_leaves_no_neighbour_waiting() {
    Job::ranks(2).threading(Threading::Serialized).timeout_secs(30).run(|world| {
        let ring = Ring::new(world, 3);
        let pattern = pattern_of(world, &ring);
        if world.rank() == 1 {
            refused(Exchange::<u64>::builder().arrays(0).on(&pattern), Length, "not 0");
        } else {
            let error = Exchange::on(&pattern).unwrap().update(&mut ring.unfilled(1)).unwrap_err();
            assert!(matches!(error, Error::PeerFailed { rank: 1, .. }), "{error}");
        }
        world.barrier();
    });
}

#[test]
fn a_reverse_that_would_write_an_element_twice_is_refused() {
    launcher::on_ranks(2, |world| {
        let pattern = Pattern::from_owners(world, 1, &[(0, 0)]).unwrap().reversed();
        let outcome = Exchange::<u8>::on(&pattern).and_then(|mut plan| plan.update(&mut [1, 2]));
        refused(outcome, Overlap, "element 0 would be received twice");
    });
}

#[test]
fn patterns_and_plans_in_a_loop_reuse_their_memory() {
    launcher::on_ranks(2, |world| {
        let ring = Ring::new(world, 3);
        let mut settled = 0;
        for round in 0..600 {
            let comm = world.duplicate();
            let pattern = pattern_of(&comm, &ring);
            let builders = [0, 1].map(|nth| WAYS[(round + nth) % 5].builder::<u64>(&comm));
            drop(comm);
            let [mut used, _unused] = builders.map(|builder| builder.on(&pattern).unwrap());
            ring.check_update(&mut used, round as u64);
            settled = if round == 99 { HEAP_BYTES.get() } else { settled };
        }
        assert!(HEAP_BYTES.get() < settled + 30_000, "the heap grows");
    });
}

#[test]
fn threads_use_plans_on_one_pattern_at_once() {
    for threading in [Threading::Multiple, Threading::Serialized] {
        Job::ranks(2).threading(threading).timeout_secs(60).run(|world| {
            let ring = &Ring::new(world, 3000);
            for salt in 0..10 {
                let pattern = pattern_of(world, ring);
                let plans = WAYS.map(|way| way.builder(world).on(&pattern).unwrap());
                drop(pattern);
                std::thread::scope(|scope| {
                    for mut plan in plans {
                        scope.spawn(move || ring.check_update(&mut plan, salt));
                    }
                });
            }
        });
    }
}

#[test]
fn a_strided_shape_takes_no_memory_for_its_runs() {
    launcher::on_ranks(2, |world| {
        drop(Ring::new(world, 1).plan::<f64>(world, Way::Shared));
        for axes in [&[(10_000_000, 2)][..], &[(2, 20_000_000), (5_000_000, 2)]] {
            let shape = |first| [(1 - world.rank(), Shape::strided(first, axes).unwrap())];
            let before = TABLE_BYTES.get();
            MOST_TABLE_BYTES.set(before);
            drop(Exchange::<f64>::new(world, &shape(0), &shape(1)).unwrap());
            let taken = MOST_TABLE_BYTES.get() - before;
            assert!(taken < 100_000, "{taken} bytes for {axes:?}");
        }
    });
}
