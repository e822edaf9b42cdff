//! A rank that drops its plan and goes on to other things never leaves a neighbour waiting.

use launcher::Job;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, Exchange, Neighbour, Result, Route, Shape, Transport};

use crate::{Ring, WAYS, Way, on_one_host};

/// Around the sizes at which MPI libraries stop sending eagerly, and past those of rings.
const LENS: [usize; 5] = [1, 600, 5000, 40_000, 100_000];

type Step = fn(&mut Exchange<u64>, &mut [u64]) -> Result<()>;

const STEPS: [Step; 3] = [
    |plan, data| plan.update(data),
    |plan, data| plan.start(data)?.finish(data),
    |plan, data| plan.accumulate(data, |_, _| {}),
];

/// Rank 1 takes some steps, perhaps starts one more, drops its plan and waits in a barrier.
fn rank_1_deserts(world: &SimpleCommunicator, slice_len: usize, build: impl Fn() -> Exchange<u64>) {
    let mut data = vec![7; slice_len];
    for (step, steps_before) in STEPS.into_iter().flat_map(|step| [(step, 0), (step, 3)]) {
        for starts_another in [false, true] {
            let mut plan = build();
            (0..steps_before).for_each(|_| step(&mut plan, &mut data).unwrap());
            if world.rank() == 1 {
                if starts_another {
                    drop(plan.start(&data).unwrap());
                }
                drop(plan);
                world.barrier();
                continue;
            }
            let first = (0..100).find_map(|_| step(&mut plan, &mut data).err());
            let later = [(); 3].map(|()| step(&mut plan, &mut data).err());
            for error in later.into_iter().chain([first]) {
                let error = error.expect("the drop was never reported");
                assert!(matches!(error, Error::PeerFailed { rank: 1, .. }), "{error}");
                assert!(error.to_string().contains("dropped"), "{error}");
            }
            world.barrier();
        }
    }
}

#[test]
fn the_neighbour_in_a_halo_is_told() {
    Job::ranks(2).timeout_secs(60).run(|world| {
        for (way, width) in WAYS.into_iter().flat_map(|way| LENS.map(|len| (way, len))) {
            let ring = Ring::new(world, width);
            rank_1_deserts(world, 3 * width, || ring.plan(world, way));
        }
    });
}

#[test]
fn both_ends_of_a_one_way_plan_are_told() {
    launcher::on_ranks(2, |world| {
        let short = WAYS.into_iter().flat_map(|way| [1, 600, 5000].map(|len| (way, len)));
        let long = [Way::Shared, Way::Messages(Route::Auto)].map(|way| (way, 70_000));
        for (way, len) in short.chain(long) {
            // The sender learns only after dozens of steps, which take long if they are strided.
            for (sender, stride) in [(0, 1), (0, if len > 600 { 1 } else { 2 }), (1, 1)] {
                let link = [(1 - world.rank(), Shape::strided(0, &[(len, stride)]).unwrap())];
                let (sends, receives) = if world.rank() == sender {
                    (&link[..], &[][..])
                } else {
                    (&[][..], &link[..])
                };
                let build = || way.builder(world).build(world, sends, receives).unwrap();
                rank_1_deserts(world, 2 * len, build);
            }
        }
    });
}

/// One rank has no room left in shared memory, so the link has a ring one way and messages the other.
#[test]
fn the_neighbour_is_told_when_the_two_directions_differ() {
    on_one_host(2).untuned().timeout_secs(100).run(|world| {
        let is_shared = |one: Neighbour| one.transport == Transport::SharedMemory;
        for full_rank in [0, 1] {
            let fill = |len| {
                let link = [(1 - world.rank(), Shape::contiguous(len).unwrap())];
                let (sends, receives) = if world.rank() == full_rank {
                    (&link[..], &[][..])
                } else {
                    (&[][..], &link[..])
                };
                Exchange::<u8>::new(world, sends, receives).unwrap()
            };
            let hoard = Vec::from_iter([512 << 10; 40].into_iter().chain([20_000; 30]).map(fill));
            for width in [5000, 100_000] {
                let ring = Ring::new(world, width);
                let shares = ring.plan::<u64>(world, Way::Shared).neighbours().any(is_shared);
                assert_eq!(shares, world.rank() != full_rank);
                rank_1_deserts(world, 3 * width, || ring.plan(world, Way::Shared));
            }
            drop(hoard);
            world.barrier();
        }
    });
}

/// Each drop posts receives that nothing will match, and libfabric has room for only so many.
#[test]
fn many_one_way_plans_may_be_dropped_before_their_other_ends() {
    launcher::on_ranks(2, |world| {
        let link = [(1 - world.rank(), Shape::contiguous(1).unwrap())];
        let (sends, receives) = link.split_at(world.rank() as usize);
        let build =
            |_| Exchange::<u8>::builder().shared_memory(false).build(world, sends, receives);
        let plans: Vec<_> = (0..700).map(build).collect::<Result<_>>().unwrap();
        let of_sender = (world.rank() == 1).then_some(plans);
        world.barrier();
        if let Some(mut plans) = of_sender {
            for plan in &mut plans {
                let error = (0..100).find_map(|_| plan.update(&mut [0]).err());
                assert!(matches!(error, Some(Error::PeerFailed { rank: 0, .. })), "{error:?}");
            }
        }
        world.barrier();
    });
}

/// A drop may not call MPI here, since another thread might be inside it.
#[test]
fn a_drop_under_serialized_threading_is_reported() {
    Job::ranks(2).threading(Threading::Serialized).timeout_secs(60).run(|world| {
        for (way, width) in WAYS.into_iter().flat_map(|way| LENS.map(|len| (way, len))) {
            let ring = Ring::new(world, width);
            let (mut plan, mut other) = (ring.plan::<u64>(world, way), ring.plan(world, way));
            if world.rank() == 1 {
                drop(plan);
            } else {
                let error = plan.update(&mut ring.unfilled(1)).unwrap_err();
                assert!(matches!(error, Error::PeerFailed { rank: 1, .. }), "{error}");
            }
            ring.check_update(&mut other, 2);
        }
    });
}

/// Rank 1 takes no further step of any plan, and waits for rank 0 in another call.
#[test]
fn a_drop_under_serialized_threading_is_reported_by_any_call_that_waits() {
    Job::ranks(2).threading(Threading::Serialized).timeout_secs(30).run(|world| {
        let ring = Ring::new(world, 1);
        let other = world.process_at_rank(1 - world.rank());
        let long = vec![1_u8; 1 << 20];
        for call in ["reduction", "receive", "send", "request"] {
            let mut plan = ring.plan::<u64>(world, Way::Messages(Route::Auto));
            if world.rank() == 0 {
                let error = plan.update(&mut ring.unfilled(1)).unwrap_err();
                assert!(matches!(error, Error::PeerFailed { rank: 1, .. }), "{error}");
                match call {
                    "reduction" => assert_eq!(world.all_reduce_with(&1, |a, b| a + b), Ok(2)),
                    "send" => _ = other.receive_view(&mut long.clone()).unwrap(),
                    _ => other.send_view(&[7]).unwrap(),
                }
            } else if call == "request" {
                let mut received = [0];
                let waited = mpi_datatype::scope(|scope| {
                    let request = other.immediate_receive_view(scope, &mut received)?;
                    drop(plan);
                    request.wait()
                });
                waited.unwrap();
            } else {
                drop(plan);
                match call {
                    "reduction" => assert_eq!(world.all_reduce_with(&1, |a, b| a + b), Ok(2)),
                    "send" => other.send_view(&long).unwrap(),
                    _ => _ = other.receive_view(&mut [0]).unwrap(),
                }
            }
        }
    });
}
