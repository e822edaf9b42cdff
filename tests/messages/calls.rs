//! The point-to-point calls.

use std::thread;
use std::time::Duration;

use launcher::{Job, on_ranks};
use mpi::Threading;
use mpi::request::scope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::samples::*;

#[test]
fn a_ring_sends_at_once() {
    on_ranks(4, |world| {
        let [next, previous] = [1, 3].map(|step| world.process_at_rank((world.rank() + step) % 4));
        let of = |rank| tile(rank, rank as usize * 200_000);
        let (got, status): (Tile, _) =
            next.send_receive_message(&of(world.rank()), &previous).unwrap();
        assert!(got == of(previous.rank()) && status.source_rank() == previous.rank());

        let mut back = got;
        let status = previous
            .send_receive_message_into_with_tags(&of(world.rank()), 5, &next, &mut back, 5)
            .unwrap();
        assert!(back == of(next.rank()) && status.tag() == 5);
    });
}

#[test]
fn tags_select_among_pending_sends() {
    on_ranks(2, |world| {
        let (other, tiles) =
            (world.process_at_rank(1 - world.rank()), LENGTHS.map(|len| tile(len as i32, len)));
        scope(|scope| {
            let start =
                |(tag, tile)| other.immediate_send_message_with_tag(scope, tile, tag).unwrap();
            let requests: Vec<_> = (40_000..).zip(&tiles).map(start).collect();
            for (index, expected) in tiles.iter().enumerate().rev() {
                assert!(
                    other.receive_message_with_tag::<Tile>(40_000 + index as i32).unwrap().0
                        == *expected
                );
            }
            requests.into_iter().for_each(|request| _ = request.wait().unwrap());
        });
    });
}

#[test]
fn polling_finds_nothing_and_then_the_message() {
    on_ranks(2, |world| {
        let (other, mine) = (world.process_at_rank(1 - world.rank()), tile(world.rank(), 100_000));
        let mut target = tile(9, 9);
        let poll = || other.try_receive_message::<Tile>(None, Duration::ZERO).unwrap();
        let poll_into = |target: &mut Tile, tag: Option<i32>| {
            other.try_receive_message_into(target, tag, Duration::ZERO).unwrap()
        };
        assert!(poll().is_none());
        assert!(poll_into(&mut target, None).is_none());
        assert_eq!(target, tile(9, 9));
        world.barrier();
        scope(|scope| {
            let mut requests =
                [1, 2].map(|tag| other.immediate_send_message_with_tag(scope, &mine, tag).unwrap());
            while poll_into(&mut target, Some(2)).is_none() {}
            let (first, status) = std::iter::repeat_with(poll).flatten().next().unwrap();
            assert!(first == target && target == tile(other.rank(), 100_000) && status.tag() == 1);
            while !requests.iter_mut().all(|request| request.test().unwrap().is_some()) {}
        });
    });
}

#[test]
fn threads_share_a_wildcard_source() {
    const EACH: i32 = 12;
    let of = |id: i32| tile(id, LENGTHS[id as usize % 5]);
    Job::ranks(3).threading(Threading::Multiple).run(|world| {
        let first = (world.rank() - 1) * 2 * EACH;
        let work = |thread: i32| -> Vec<i32> {
            let world = SimpleCommunicator::world();
            if world.rank() > 0 {
                let ids = first + thread * EACH..first + (thread + 1) * EACH;
                ids.for_each(|id| world.process_at_rank(0).send_message(&of(id)).unwrap());
                return Vec::new();
            }
            let tiles =
                (0..2 * EACH).map(|_| world.any_process().receive_message::<Tile>().unwrap().0);
            tiles
                .inspect(|tile| assert!(*tile == of(tile.header.x)))
                .map(|tile| tile.header.x)
                .collect()
        };
        let mut ids = thread::scope(|scope| {
            [0, 1]
                .map(|thread| scope.spawn(move || work(thread)))
                .map(|thread| thread.join().unwrap())
        })
        .concat();
        ids.sort_unstable();
        assert!(ids.into_iter().eq(0..if world.rank() == 0 { 4 * EACH } else { 0 }));
    });
}
