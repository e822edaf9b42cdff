//! How many collective calls of MPI each of ours takes, and how many bytes a rank gives to them. These
//! are the formulas of docs/collectives.md.

use launcher::Job;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::spy::{Call, calls_in};

/// A ballot's words, without its hold.
const WORDS: usize = 32;
const AGREEMENT: Call = reduction(WORDS + 96);

const fn reduction(bytes: usize) -> Call {
    call("MPI_Allreduce", bytes)
}

const fn call(name: &'static str, bytes: usize) -> Call {
    Call { name, bytes }
}

fn once<R>(body: impl FnOnce() -> R) -> Vec<Call> {
    calls_in(body).1
}

/// The calls of `body` once it has been repeated. The loop then ends.
fn in_a_loop<R>(comm: &SimpleCommunicator, body: impl Fn() -> R) -> Vec<Call> {
    (0..16).for_each(|_| drop(body()));
    let calls = once(body);
    comm.verify::<u8>().unwrap();
    calls
}

fn check_reductions(comm: &SimpleCommunicator) {
    let add = |a: &u64, b: &u64| a + b;
    let sum = |len| {
        let sums = comm.all_reduce_with(&vec![1; len], add).unwrap();
        assert!(sums == vec![comm.size() as u64; len]);
    };
    assert_eq!(once(|| sum(1)), [AGREEMENT]);
    assert_eq!(once(|| sum(12)), [AGREEMENT]);
    assert_eq!(once(|| comm.process_at_rank(1).reduce_with(&1, add).unwrap()), [AGREEMENT]);
    assert_eq!(once(|| sum(128)), [AGREEMENT, reduction(WORDS + 1024)]);
    assert_eq!(in_a_loop(comm, || sum(128)), [reduction(WORDS + 1024)]);
    assert_eq!(once(|| sum(4096)), [AGREEMENT, reduction(8 * 4096)]);
    assert_eq!(once(|| comm.scan_with(&1, add).unwrap()), [AGREEMENT, call("MPI_Scan", 8)]);

    let scale = if comm.rank() == 0 { 1e60 } else { 1e-70 };
    assert_eq!(once(|| comm.exact_sum([scale / 3.0; 2000]).unwrap()), [AGREEMENT]);
    assert_eq!(once(|| comm.exact_sum([1e300, 1e-300]).unwrap()), [AGREEMENT, reduction(280)]);
}

fn check_all_gathers(comm: &SimpleCommunicator) {
    let (rank, ranks) = (comm.rank() as u8, comm.size() as usize);
    let gather = |len| {
        let (all, _) = comm.all_gather_slices(&vec![rank; len]).unwrap();
        assert!(all.chunks(len).eq((0..ranks as u8).map(|rank| vec![rank; len])));
    };
    let values = call("MPI_Allgatherv", 9000);
    if ranks <= 23 {
        assert_eq!(once(|| gather(1)), [AGREEMENT]);
        assert_eq!(once(|| gather(9000)), [AGREEMENT, values]);
        let len = (1024 - 4) / ranks - 4;
        assert_eq!(in_a_loop(comm, || gather(len)), [reduction(WORDS + 1024)]);
    } else {
        assert_eq!(once(|| gather(100)), [AGREEMENT, call("MPI_Allgather", 8 + 100)]);
        assert_eq!(once(|| gather(9000)), [AGREEMENT, call("MPI_Allgather", 8), values]);
        let in_loop = in_a_loop(comm, || gather(600));
        assert_eq!(in_loop, [reduction(WORDS + 192), call("MPI_Allgatherv", 600)]);
    }
}

fn check_all_to_alls(comm: &SimpleCommunicator) {
    let (rank, ranks) = (comm.rank() as u8, comm.size() as usize);
    let swap = |len| {
        let (all, _) = comm.all_to_all_slices(&vec![rank; len * ranks], &vec![len; ranks]).unwrap();
        assert!(all.chunks(len).eq((0..ranks as u8).map(|rank| vec![rank; len])));
    };
    let values = call("MPI_Alltoallv", 9000 * ranks);
    if ranks <= 4 {
        assert_eq!(once(|| swap(1)), [AGREEMENT]);
        assert_eq!(once(|| swap(9000)), [AGREEMENT, values]);
    } else {
        assert_eq!(once(|| swap(100)), [AGREEMENT, call("MPI_Alltoall", (8 + 100) * ranks)]);
        assert_eq!(once(|| swap(9000)), [AGREEMENT, call("MPI_Alltoall", 8 * ranks), values]);
    }
    if ranks == 7 {
        assert_eq!(in_a_loop(comm, || swap(9000)), [reduction(WORDS + 256), values]);
    }
}

fn check_exchanges(comm: &SimpleCommunicator) {
    let next = (comm.rank() + 1) % comm.size();
    let pass_on = |to, len| comm.exchange_messages(&vec![(to, 7_u8); len]).unwrap().len();
    assert_eq!(calls_in(|| pass_on(next, 2)), (2, vec![AGREEMENT]));
    // One rank gets too many for a count.
    let len = if comm.rank() == 0 { 255 } else { 0 };
    let received = if comm.rank() == 1 { 255 } else { 0 };
    assert_eq!(
        calls_in(|| pass_on(1, len)),
        (received, vec![AGREEMENT, call("MPI_Iallreduce", 8)])
    );
}

fn check_sorts(comm: &SimpleCommunicator) {
    let ranks = comm.size() as usize;
    let mut rng = fastrand::Rng::with_seed(comm.rank() as u64);
    let mut items = Vec::from_iter((0..3000).map(|_| rng.u64(..)));
    let calls = once(|| comm.sort_by_key(&mut items, |item| *item).unwrap());
    let (last, before) = calls.split_last().unwrap();
    assert_eq!(*last, call("MPI_Alltoallv", 8 * 3000));
    assert!(calls.len() <= 8, "{calls:?}");
    // The longest is a count for each sample.
    let bytes: usize = before.iter().map(|call| call.bytes).sum();
    assert!(bytes <= 1600 + 200 * ranks, "{calls:?}");
}

#[test]
fn only_a_network_gets_the_largest_holds() {
    for job in [Job::ranks(2).over("shm"), Job::ranks(2).over_tcp()] {
        job.run(|world| {
            let sum = || {
                assert!(
                    world.all_reduce_with(&vec![1_u8; 16384], |a, b| a + b) == Ok(vec![2; 16384])
                )
            };
            match launcher::transport().as_str() {
                "tcp" => assert_eq!(in_a_loop(world, sum), [reduction(WORDS + 16384)]),
                _ => assert_eq!(in_a_loop(world, sum), [AGREEMENT, reduction(16384)]),
            }
        });
    }
}

#[test]
fn rounds_and_bytes_follow_the_formulas_from_2_to_32_ranks() {
    Job::ranks(32).timeout_secs(300).run(|world| {
        // The smaller ones run side by side.
        let part = [2, 6, 13, 29].partition_point(|&end| end <= world.rank());
        let part = world.split_by_color(Color::with_value(part as i32)).unwrap();
        assert!([2, 3, 4, 7, 16].contains(&part.size()));
        for comm in [&part, world] {
            comm.verify::<u8>().unwrap();
            check_reductions(comm);
            check_all_gathers(comm);
            check_all_to_alls(comm);
            check_exchanges(comm);
            check_sorts(comm);
        }
    });
}
