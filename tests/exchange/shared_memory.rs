//! How much shared memory plans take, and what they do when there is little.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use launcher::Job;
use mpi::collective::SystemOperation;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::{Block, Exchange, Order, Route, Stencil, Transport};

use crate::spy::{HOST, LIVE_WINDOWS, REFUSES_DUPLICATES, SPLITS, WINDOWS_MADE};
use crate::{Ring, Way, on_one_host};

const MIB: usize = 1 << 20;
const BY_MESSAGES: Way = Way::Messages(Route::Packed);

/// A job that has a `/dev/shm` of its own, of this size.
fn in_container(ranks: usize, shm_size: &str) -> Job {
    on_one_host(ranks)
        .untuned()
        .timeout_secs(300)
        .env("OUTER_MPIEXEC", &std::env::var("MPIEXEC").unwrap_or_default())
        .env("MPIEXEC", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exchange/container"))
        .env("SHM_SIZE", shm_size)
        // Otherwise UCX takes 4 MiB on each rank, and cannot even start 16 of them in 64 MiB.
        .env("UCX_MM_RX_BUFS_GROW", "128")
        .env("UCX_MM_FIFO_SIZE", "64")
}

/// What the whole job has in its `/dev/shm`, while no rank does anything else.
fn shm_used(world: &SimpleCommunicator) -> usize {
    world.barrier();
    // SAFETY: the struct is plain integers, and the call fills it.
    let status = unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        assert_eq!(libc::statvfs(c"/dev/shm".as_ptr(), &mut status), 0);
        status
    };
    world.barrier();
    (status.f_blocks - status.f_bfree) as usize * status.f_frsize as usize
}

/// What all ranks have of memory that they do not share.
fn private_used(world: &SimpleCommunicator) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("RssAnon:")).unwrap();
    let kib: usize = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    let mut all = 0;
    world.all_reduce_into(&(kib << 10), &mut all, SystemOperation::sum());
    all
}

fn shares_memory<T>(plan: &Exchange<T>) -> bool {
    plan.neighbours().any(|one| one.transport == Transport::SharedMemory)
}

/// Plans that would together take 60 MiB on each rank, and that have each taken a step.
fn greedy_plans(comm: &SimpleCommunicator) -> Vec<Exchange<u64>> {
    let ring = Ring::new(comm, 16_384);
    let mut plans = Vec::from_iter((0..60).map(|_| ring.plan(comm, Way::Shared)));
    plans.iter_mut().for_each(|plan| ring.check_update(plan, 1));
    plans
}

#[test]
fn messages_take_over_in_a_small_dev_shm() {
    in_container(16, "64m").run(|world| {
        let grid = [4, 2, 2];
        let mut plans = Vec::new();
        for side in (0..60).map(|nth| 64 - nth * 62 / 59) {
            let block = Block::split(&grid.map(|along| along * side), &grid, world.rank()).unwrap();
            let block = block.with_ghosts(&[1; 3]).unwrap();
            let plan = Exchange::<f64>::halo(world, &block, &[true; 3], Stencil::Box).unwrap();
            plans.push((block, plan));
        }
        for (block, plan) in &mut plans {
            let mut data = vec![0.0; block.len()];
            block.interior().indices().for_each(|index| data[index] = 1.0);
            plan.update(&mut data).unwrap();
            assert!(data.iter().all(|&cell| cell == 1.0));
        }
        assert!(shares_memory(&plans[0].1));
        assert!(shm_used(world) < 56 * MIB, "MPI has no room left");
    });
}

#[test]
fn communicators_that_do_not_know_of_each_other_keep_to_one_budget() {
    in_container(8, "256m").run(|world| {
        let before = shm_used(world);
        let mut kept = Vec::new();
        // Each rank is in three pairs.
        for bit in [1, 2, 4] {
            let pair = world.split_by_color(Color::with_value(world.rank() & !bit)).unwrap();
            kept.push(greedy_plans(&pair));
        }
        assert!(!shares_memory(&kept[2][59]));
        let taken = shm_used(world) - before;
        assert!(taken < 96 * MIB, "{taken} bytes");
    });
}

#[test]
fn plans_keep_within_a_memory_cgroup() {
    in_container(4, "4g").env("MEMORY_LIMIT", &(128 * MIB).to_string()).run(|world| {
        let before = shm_used(world);
        let plans = greedy_plans(world);
        assert!(shares_memory(&plans[0]));
        let taken = shm_used(world) - before;
        assert!(taken < 16 * MIB, "{taken} bytes");
    });
}

#[test]
fn pages_that_another_program_has_taken_meanwhile_are_never_touched() {
    // Covering the full file system with an empty one stands for filling it just after we have asked.
    for seems_empty in [false, true] {
        // Where it can, MPI itself keeps out of the full file system.
        let job = in_container(2, "256m");
        let job = if launcher::mpi_family() == "mpich" { job } else { job.over("tcp") };
        job.run(|world| {
            let small = Ring::new(world, 1);
            let mut first = small.plan(world, Way::Shared);
            // Has MPI touch what it needs itself for long messages.
            let large = Ring::new(world, 30_000);
            let mut by_messages = large.plan(world, BY_MESSAGES);
            (0..200).for_each(|salt| large.check_update(&mut by_messages, salt));
            world.barrier();
            if world.rank() == 0 {
                let mut file = File::create("/dev/shm/another program").unwrap();
                while file.write_all(&[1; 4096]).is_ok() {}
                let mut cover = Command::new("mount");
                cover.args(["-t", "tmpfs", "tmpfs", "/dev/shm"]);
                assert!(!seems_empty || cover.status().unwrap().success());
            }
            world.barrier();
            let mut plans = [(); 4].map(|()| large.plan(world, Way::Shared));
            assert!(!shares_memory(&plans[3]));
            plans.iter_mut().for_each(|plan| large.check_update(plan, 1));
            small.check_update(&mut first, 2);
        });
    }
}

#[test]
fn a_transpose_takes_far_less_than_its_array() {
    in_container(16, "4g").run(|world| {
        // Each rank sends 512 KiB to every other.
        let global = [4096, 4096];
        let rows = Block::split(&global, &[16, 1], world.rank()).unwrap();
        let columns = Block::split(&global, &[1, 16], world.rank()).unwrap();
        let columns = columns.with_order(Order::ColumnMajor);
        let (from, mut to) = (vec![1.0; rows.len()], vec![2.0; columns.len()]);
        // Some transports take megabytes for each rank that they first talk to.
        let mut greeting =
            BY_MESSAGES.builder::<u8>(world).ghosts(world, 1, &Vec::from_iter(0..16));
        greeting.as_mut().unwrap().update(&mut [0; 17]).unwrap();
        let before = [shm_used(world), private_used(world)];
        let mut plan = Exchange::<f64>::redistribute(world, &rows, &columns).unwrap();
        (0..2).for_each(|_| plan.copy(&from, &mut to).unwrap());
        assert!(to == from);
        let share = |bytes: usize| bytes as f64 / (128 * MIB) as f64;
        let shared = share(shm_used(world) - before[0]);
        let private = share(private_used(world) - before[1]);
        if world.rank() == 0 {
            println!("of the array: {shared:.2} shared, and {private:.2} private");
        }
        assert!(shared + private < 1.0, "{shared} and {private}");
    });
}

#[test]
fn only_the_first_plan_of_a_communicator_splits_it_or_makes_a_window() {
    on_one_host(2).untuned().run(|world| {
        drop(Ring::new(world, 1).plan::<u64>(world, BY_MESSAGES));
        assert_eq!((SPLITS.get(), WINDOWS_MADE.get()), (0, 0), "messages need neither");
        drop(Ring::new(world, 1).plan::<u64>(world, Way::Shared));
        assert_eq!((SPLITS.get(), WINDOWS_MADE.get()), (1, 1));
        // The room of dropped plans is used again, many times over.
        for width in (1..200).map(|nth| 300 * nth) {
            let ring = Ring::new(world, width);
            let mut plan = ring.plan(world, Way::Shared);
            ring.check_update(&mut plan, 1);
            assert!(shares_memory(&plan));
        }
        assert_eq!((SPLITS.get(), WINDOWS_MADE.get()), (1, 1));

        let copy = world.duplicate();
        assert!(shares_memory(&Ring::new(&copy, 1).plan::<u64>(&copy, Way::Shared)));
        assert_eq!(WINDOWS_MADE.get(), 1, "the same ranks share a window");
    });
}

#[test]
fn windows_stay_few_however_many_communicators_there_are() {
    on_one_host(7).run(|world| {
        let ring_on = |comm: &SimpleCommunicator| {
            let ring = Ring::new(comm, 2);
            let mut plan = ring.plan(comm, Way::Shared);
            ring.check_update(&mut plan, 1);
            (ring, plan)
        };
        // Rank 0 with each three of the others. No window serves two of these.
        let mut kept = Vec::new();
        for members in (1..128_u32).filter(|set| set & 1 == 1 && set.count_ones() == 4) {
            let is_member = members >> world.rank() & 1 == 1;
            let colour = if is_member { Color::with_value(0) } else { Color::undefined() };
            kept.extend(world.split_by_color(colour).map(|comm| ring_on(&comm)));
            assert!(LIVE_WINDOWS.get() <= 8, "{} windows", LIVE_WINDOWS.get());
        }
        // These plans have outlived their communicators, and keep their windows.
        let first = world.split_by_color(Color::with_value((world.rank() < 6).into())).unwrap();
        drop((ring_on(&first), first));
        kept.iter_mut().for_each(|(ring, plan)| ring.check_update(plan, 2));

        drop(kept);
        world.barrier();
        let (_, plan) = ring_on(world);
        assert!(shares_memory(&plan));
        assert_eq!(LIVE_WINDOWS.get(), 1, "unused windows are freed");
    });
}

#[test]
fn a_host_that_runs_out_of_communicators_leaves_no_other_waiting() {
    on_one_host(4).timeout_secs(30).run(|world| {
        HOST.set(Some(world.rank() / 2));
        let ring = Ring::new(world, 1);
        ring.check_update(&mut ring.plan(world, BY_MESSAGES), 1);

        REFUSES_DUPLICATES.set(world.rank() >= 2);
        let error = Exchange::<u64>::halo(world, &ring.block, &[true], Stencil::Box).unwrap_err();
        assert!(error.to_string().contains("so many communicators"), "{error}");

        // No host has kept what it found, so all try again together.
        REFUSES_DUPLICATES.set(false);
        let mut plan = ring.plan(world, Way::Shared);
        ring.check_update(&mut plan, 2);
        assert!(shares_memory(&plan));
    });
}
