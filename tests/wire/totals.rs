//! An uneven collective leaves MPI's `v` calls only when some rank's real total is too large.

use launcher::Job;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::spy::{Call, calls_in};

const RANKS: usize = 16;
/// So many bytes from every rank would be past the 2 GiB of those calls.
const LONG: usize = 129 << 20;
/// The rank that has or gets them.
const BUSY: usize = 3;

/// The calls that may move the counts.
const COUNTS: [&str; 4] = ["MPI_Gather", "MPI_Scatter", "MPI_Allgather", "MPI_Alltoall"];

fn share_of(rank: usize) -> usize {
    if rank == BUSY { LONG } else { 2 }
}

#[track_caller]
fn assert_calls(calls: &[Call], reductions: usize, mover: &str) {
    let calls =
        Vec::from_iter(calls.iter().map(|call| call.name).filter(|name| !COUNTS.contains(name)));
    assert_eq!(calls, [vec!["MPI_Allreduce"; reductions], vec![mover]].concat());
}

#[test]
fn one_long_share_keeps_the_ordinary_route() {
    Job::ranks(RANKS).run(|world| {
        let rank = world.rank() as usize;
        let root = world.process_at_rank(0);
        world.verify::<u8>().unwrap();
        let mine = vec![rank as u8; share_of(rank)];
        let shares = Vec::from_iter((0..RANKS).map(share_of));

        let (gathered, calls) = calls_in(|| root.gather_slices(&mine).unwrap());
        assert_calls(&calls, 2, "MPI_Gatherv");
        assert!(gathered.as_ref().is_none_or(|(_, counts)| *counts == shares));

        let all = gathered.as_ref().map(|(all, counts)| (&all[..], &counts[..]));
        let (own, calls) = calls_in(|| root.scatter_slices(all).unwrap());
        assert_calls(&calls, 1, "MPI_Scatterv");
        assert!(own == mine);
        drop((own, gathered));

        let mut counts = [0; RANKS];
        counts[(rank + 1) % RANKS] = mine.len();
        let ((got, _), calls) = calls_in(|| world.all_to_all_slices(&mine, &counts).unwrap());
        assert_calls(&calls, 2, "MPI_Alltoallv");
        let previous = (rank + RANKS - 1) % RANKS;
        assert!(got == vec![previous as u8; share_of(previous)]);
        drop(got);

        let counts = [mine.len() / RANKS; RANKS];
        let spread = &mine[..counts.iter().sum()];
        let ((got, _), calls) = calls_in(|| world.all_to_all_slices(spread, &counts).unwrap());
        assert_calls(&calls, 1, "MPI_Alltoallv");
        assert!(got == vec![BUSY as u8; LONG / RANKS]);
    });
}

#[test]
fn ordinary_sizes_take_no_further_round() {
    Job::ranks(4).run(|world| {
        let mine = vec![0.5; 4000 * (1 + world.rank() as usize)];
        let root = world.process_at_rank(0);
        world.verify::<u8>().unwrap();
        assert_calls(&calls_in(|| root.gather_slices(&mine).unwrap()).1, 1, "MPI_Gatherv");
        assert_calls(&calls_in(|| world.all_gather_slices(&mine).unwrap()).1, 1, "MPI_Allgatherv");
        let counts = [mine.len() / 4; 4];
        let (_, calls) = calls_in(|| world.all_to_all_slices(&mine, &counts).unwrap());
        assert_calls(&calls, 1, "MPI_Alltoallv");
    });
}

#[test]
fn one_longer_message_keeps_the_ordinary_route() {
    // Just short of what travels as a parcel.
    let len_of = |rank| if rank == BUSY { 32_000 } else { 2 };
    Job::ranks(4).run(|world| {
        let mine = vec![world.rank() as u8; len_of(world.rank() as usize)];
        let root = world.process_at_rank(0);
        world.verify::<u8>().unwrap();
        let (all, calls) = calls_in(|| root.gather_messages::<Vec<u8>>(&mine).unwrap());
        assert_calls(&calls, 1, "MPI_Gatherv");
        for (rank, got) in all.into_iter().flatten().enumerate() {
            assert!(got == vec![rank as u8; len_of(rank)]);
        }
    });
}
