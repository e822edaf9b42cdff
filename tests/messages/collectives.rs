//! Collectives on messages, and how they fail on every rank together.

use launcher::{on_ranks, panic_message};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, Result};

use crate::samples::*;

/// `of(from, to)` is what one rank has for another.
fn run_every_collective<T: MpiMessage + PartialEq>(
    comm: &SimpleCommunicator,
    of: impl Fn(i32, i32) -> T,
) {
    let (me, last) = (comm.rank(), comm.size() - 1);
    let root = comm.process_at_rank(last);
    let from_each = |to| (0..=last).map(|from| of(from, to)).collect::<Vec<_>>();
    let for_each: Vec<T> = (0..=last).map(|to| of(me, to)).collect();

    for mut value in [of(me, 0), of(last, 0)] {
        root.broadcast_message(&mut value).unwrap();
        assert!(value == of(last, 0));
    }
    assert!(root.gather_messages(&of(me, 0)).unwrap() == (me == last).then(|| from_each(0)));
    assert!(root.scatter_messages((me == last).then_some(&for_each[..])).unwrap() == of(last, me));
    for mut own in [of(me, last), of(last, me)] {
        root.scatter_messages_into((me == last).then_some(&for_each[..]), &mut own).unwrap();
        assert!(own == of(last, me));
    }
    assert!(comm.all_gather_messages(&of(me, 1)).unwrap() == from_each(1));
    assert!(comm.all_to_all_messages(&for_each).unwrap() == from_each(me));
    for len in [0, last, last + 3] {
        let mut target: Vec<T> = (0..len).map(|to| of(last, to)).collect();
        comm.all_to_all_messages_into(&for_each, &mut target).unwrap();
        assert!(target == from_each(me));
        comm.all_gather_messages_into(&of(me, 1), &mut target).unwrap();
        assert!(target == from_each(1));
        root.gather_messages_into(&of(me, 0), &mut target).unwrap();
        assert!(target == if me == last { from_each(0) } else { Vec::new() });
    }

    let (next, previous) = ((me + 1) % comm.size(), (me + last) % comm.size());
    assert!(
        comm.exchange_messages(&[(next, of(me, next))]).unwrap() == [(previous, of(previous, me))]
    );
    let sent = [(next, of(me, next)), (next, of(me, 0))];
    for len in [0, 1, 4] {
        let mut target = Vec::from_iter((0..len).map(|nth| (previous - nth, of(previous, me))));
        comm.exchange_messages_into(&sent, &mut target).unwrap();
        assert!(target == [(previous, of(previous, me)), (previous, of(previous, 0))]);
    }
}

#[test]
fn large_vectors_of_a_target_stay_where_they_are() {
    type Pair = (Vec<u64>, Vec<f32>);
    on_ranks(5, |world| {
        let (me, root) = (world.rank(), world.process_at_rank(0));
        let of = |rank: i32, step: i32| -> Pair {
            let len = 20_000 + 1000 * rank as usize;
            (vec![(rank + step) as u64; len], vec![step as f32; 2 * len])
        };
        let place = |pair: &Pair| (pair.0.as_ptr(), pair.1.as_ptr());
        let (mut all, mut own, mut arrived) = (Vec::new(), Pair::default(), Vec::new());
        let places = [0, 1].map(|step| {
            let each = Vec::from_iter((0..5).map(|rank| of(rank, step)));
            world.all_gather_messages_into(&of(me, step), &mut all).unwrap();
            root.scatter_messages_into(Some(&each), &mut own).unwrap();
            let sent = Vec::from_iter((0..5).map(|rank| (rank, of(me, step))));
            world.exchange_messages_into(&sent, &mut arrived).unwrap();
            assert!(all == each && own == of(me, step));
            assert!(arrived.iter().map(|(_, pair)| pair).eq(&each));
            let values = all.iter().chain([&own]).chain(arrived.iter().map(|(_, pair)| pair));
            Vec::from_iter(values.map(place))
        });
        assert_eq!(places[0], places[1]);
    });
}

fn run_at_every_size(comm: &SimpleCommunicator) {
    for len in LENGTHS {
        run_every_collective(comm, |from, to| {
            tile(100 * from + to, len * ((from + to + 1) % 3) as usize)
        });
    }
    // Too long to be padded if their sizes differed more.
    run_every_collective(comm, |from, to| tile(100 * from + to, 3000 + (from + 2 * to) as usize));
    for len in [3, 20_000] {
        run_every_collective(comm, |from, to| {
            road(len * from as u64, len + to as u64, 2 * len as usize)
        });
    }
    run_every_collective(comm, |_, _| ());
}

#[test]
fn on_one_rank() {
    on_ranks(1, |world| {
        run_at_every_size(world);
        run_at_every_size(&SimpleCommunicator::self_comm());
    });
}

#[test]
fn on_five_ranks_and_their_halves() {
    on_ranks(5, |world| {
        run_at_every_size(world);
        run_at_every_size(&world.split_by_color(Color::with_value(world.rank() % 2)).unwrap());
    });
}

#[test]
fn on_sixteen_ranks() {
    on_ranks(16, |world| {
        for len in [10, 40_000] {
            run_every_collective(world, |from, to| tile(100 * from + to, len + from as usize));
        }
    });
}

#[test]
fn sparse_rounds_match_neither_each_other_nor_the_user() {
    on_ranks(4, |world| {
        let me = world.rank();
        let users = world.any_process().immediate_receive::<u8>();
        let plan = |from: i32, round: u64| -> Vec<(i32, (u64, usize))> {
            let mut random = fastrand::Rng::with_seed(round * 4 + from as u64);
            (0..random.usize(..4)).map(|order| (random.i32(0..4), (round, order))).collect()
        };
        for round in 0..200 {
            let to_me = |from| {
                plan(from, round)
                    .into_iter()
                    .filter(|(to, _)| *to == me)
                    .map(move |(_, value)| (from, value))
            };
            assert_eq!(
                world.exchange_messages(&plan(me, round)).unwrap(),
                (0..4).flat_map(to_me).collect::<Vec<_>>()
            );
        }
        world.this_process().send(&42u8);
        assert_eq!(users.get().0, 42);
    });
}

#[track_caller]
fn assert_fails_everywhere<T>(
    world: &SimpleCommunicator,
    culprit: i32,
    result: Result<T>,
    text: &str,
) {
    let blamed = match result.as_ref().err() {
        Some(Error::PeerFailed { rank, .. }) => Some(*rank),
        _ => None,
    };
    assert_eq!(blamed, (world.rank() != culprit).then_some(culprit));
    assert_fails(result, text);
}

#[test]
fn a_bad_argument_is_an_error_on_every_rank() {
    on_ranks(3, |world| {
        let (me, root) = (world.rank(), world.process_at_rank(1));
        let parts = vec![tile(me, 50_000); if me == 1 { 2 } else { 3 }];
        let too_few = "was given 2 parts on rank 1; pass one `Tile` for each of the 3 ranks";
        assert_fails_everywhere(
            world,
            1,
            root.scatter_messages((me == 1).then_some(&parts[..])),
            too_few,
        );
        assert_fails_everywhere(world, 1, world.all_to_all_messages(&parts), too_few);
        assert_fails_everywhere(
            world,
            1,
            root.scatter_messages::<Tile>(None),
            "`None` on its root, rank 1",
        );
        let stray = [(0, tile(me, 50_000)), (me + 1, tile(me, 1))];
        assert_fails_everywhere(
            world,
            2,
            world.exchange_messages(&stray),
            "the destination is rank 3",
        );

        let mut endless = vec![(); if me == 1 { usize::MAX } else { 1 }];
        assert_fails_everywhere(world, 1, root.broadcast_message(&mut endless), "exceed the limit");
        assert_fails_everywhere(
            world,
            1,
            world.process_at_rank(0).gather_messages(&endless),
            "exceed the limit",
        );
        run_every_collective(world, |from, to| tile(from, to as usize));
    });
}

#[test]
fn ranks_that_disagree_all_hear_of_it() {
    on_ranks(3, |world| {
        let (odd_one, root) = (world.rank() == 2, world.process_at_rank(0));
        assert_fails(
            world.this_process().broadcast_message(&mut 1u8),
            "different roots, from rank 0 to rank 2",
        );
        let other_call = if odd_one {
            root.gather_messages(&1u8).map(drop)
        } else {
            root.broadcast_message(&mut 1u8)
        };
        assert_fails(other_call, "another collective call");
        let other_type = if odd_one {
            world.all_to_all_messages(&[1u8; 3]).map(drop)
        } else {
            world.all_to_all_messages(&[true; 3]).map(drop)
        };
        assert_fails(other_type, "a different type");
        let other_type = if odd_one {
            world.exchange_messages(&[(0, 1u8)]).map(drop)
        } else {
            world.exchange_messages(&[(2, true)]).map(drop)
        };
        assert_fails(other_type, "a different type");
        run_every_collective(world, |from, to| tile(from, to as usize));
    });
}

#[test]
fn a_panic_while_encoding_leaves_nobody_waiting() {
    #[derive(serde::Deserialize)]
    struct Touchy(bool);

    impl serde::Serialize for Touchy {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            assert!(!self.0, "touched");
            serializer.serialize_bool(self.0)
        }
    }

    #[derive(MpiMessage)]
    struct Holder(#[mpi(serde)] Touchy);

    on_ranks(3, |world| {
        let gather = || world.all_gather_messages(&Holder(Touchy(world.rank() == 1)));
        if world.rank() == 1 {
            assert_eq!(panic_message(gather), "touched");
        } else {
            assert_fails(gather(), "on rank 1: cannot send `Holder`: encoding it panicked");
        }
    });
}

/// Bare elements may land in place and boxed ones cannot, so the ranks would cut it differently.
#[test]
fn boxed_elements_do_not_pass_for_bare_ones() {
    on_ranks(2, |world| {
        let (root, len) = (world.process_at_rank(0), 100_000);
        let result = if world.rank() == 0 {
            root.broadcast_message(&mut vec![Box::new(7u32); len])
        } else {
            root.broadcast_message(&mut vec![0u32; len])
        };
        assert!(result.unwrap_err().to_string().contains("a different type"));
    });
}

#[test]
fn a_panic_while_dropping_the_old_value_leaves_nobody_waiting() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Fuse(u64);

    impl Drop for Fuse {
        fn drop(&mut self) {
            assert!(self.0 == 0, "lit");
        }
    }

    on_ranks(2, |world| {
        let fresh = || Vec::from_iter((0..100_000).map(|_| Fuse(0)));
        let root = world.process_at_rank(0);
        if world.rank() == 0 {
            root.broadcast_message(&mut fresh()).unwrap();
            world.all_to_all_messages(&[fresh(), fresh()]).unwrap();
        } else {
            let lit = launcher::panic_message(|| root.broadcast_message(&mut vec![Fuse(1)]));
            let mut surplus = vec![vec![], vec![], vec![Fuse(1)]];
            let all_to_all = || world.all_to_all_messages_into(&[fresh(), fresh()], &mut surplus);
            assert_eq!([lit, launcher::panic_message(all_to_all)], ["lit"; 2]);
        }
    });
}
