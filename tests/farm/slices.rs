//! Collectives on slices and counts.

use launcher::{Job, on_ranks, panic_message};
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{ArgumentKind, Error, Field, Layout};

use crate::assert_refused;

#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C)]
struct Rgb(u8, u8, u8);

fn redistribute<T: MpiDatatype>(
    world: &SimpleCommunicator,
    items: &[T],
    counts: &[usize],
) -> Vec<T> {
    world.all_to_all_slices(items, counts).unwrap().0
}

/// `count(from, to)` values of `of(from, to, nth)` go from one rank to another.
fn run_every_collective<T: MpiDatatype + PartialEq>(
    world: &SimpleCommunicator,
    count: impl Fn(usize, usize) -> usize,
    of: impl Fn(usize, usize, usize) -> T,
) {
    let (me, ranks) = (world.rank() as usize, world.size() as usize);
    let join = |pairs: Vec<(usize, usize)>| -> (Vec<T>, Vec<usize>) {
        let each = |&(from, to): &(usize, usize)| {
            Vec::from_iter((0..count(from, to)).map(|nth| of(from, to, nth)))
        };
        (
            pairs.iter().flat_map(each).collect(),
            pairs.iter().map(|&(from, to)| count(from, to)).collect(),
        )
    };
    let from_each = |to| join((0..ranks).map(|from| (from, to)).collect());
    let (items, counts) = join((0..ranks).map(|to| (me, to)).collect());
    let (mine, root) = (join(vec![(me, 0)]).0, world.process_at_rank(world.size() - 1));

    assert!(world.all_gather_slices(&mine).unwrap() == from_each(0));
    assert!(world.all_to_all_slices(&items, &counts).unwrap() == from_each(me));
    assert!(redistribute(world, &items, &counts) == from_each(me).0);
    assert!(root.gather_slices(&mine).unwrap() == root.is_self().then(|| from_each(0)));
    let own = if root.is_self() {
        root.scatter_slices(Some((&items, &counts)))
    } else {
        root.scatter_slices(None)
    };
    assert!(own.unwrap() == join(vec![(ranks - 1, me)]).0);

    let mut target = Vec::with_capacity(from_each(0).0.len() + from_each(me).0.len());
    let memory = target.as_ptr();
    assert!(
        (world.all_gather_slices_into(&mine, &mut target).unwrap(), &target)
            == (from_each(0).1, &from_each(0).0)
    );
    world.all_to_all_slices_into(&items, &counts, &mut target).unwrap();
    root.gather_slices_into(&mine, &mut target).unwrap();
    assert!(target == from_each(if root.is_self() { 0 } else { me }).0);
    root.scatter_slices_into(Some((&items, &counts)), &mut target).unwrap();
    assert!(target == join(vec![(ranks - 1, me)]).0 && target.as_ptr() == memory);
}

#[test]
fn every_value_arrives_in_rank_order() {
    for ranks in [1, 3, 5] {
        on_ranks(ranks, |world| {
            let rgb = |from, to, nth| Rgb(from as u8, to as u8, nth as u8);
            run_every_collective(world, |from, _| [3, 0, 2][from % 3], rgb);
            run_every_collective(world, |_, _| 0, rgb);
            run_every_collective(
                world,
                |from, to| (from + 2 * to + 1) % 4 * 5000,
                |from, to, nth| (nth % 2 == 0, (from + 7 * to + nth) as f64),
            );
            run_every_collective(world, |from, to| from + to, |_, _, _| ());
        });
    }
}

/// Values and counts in the agreement, padded shares, and counts in a round of their own, with the
/// hold of a loop and without any.
#[test]
fn every_size_arrives_by_its_own_route() {
    for (ranks, threading) in
        [(2, Threading::Single), (6, Threading::Multiple), (3, Threading::Serialized)]
    {
        Job::ranks(ranks).threading(threading).run(|world| {
            let padded = |from, to, nth| (nth as u8, (100 * from + to) as u16);
            for most in [1, 2, 3, 5, 10, 11, 22, 600, 1500] {
                run_every_collective(world, |from, to| most - (from + to) % 2, padded);
            }
            let (me, counts) = (world.rank() as usize, Vec::from_iter(0..ranks));
            let items = Vec::from_iter((0..ranks).flat_map(|to| vec![padded(me, to, 1); to]));
            let expected =
                Vec::from_iter((0..ranks).flat_map(|from| vec![padded(from, me, 1); me]));
            (0..18).for_each(|_| assert_eq!(redistribute(world, &items, &counts), expected));
        });
    }
}

#[test]
fn a_bad_argument_fails_on_every_rank_and_keeps_the_target() {
    on_ranks(3, |world| {
        let (is_culprit, root, mut target) = (world.rank() == 1, world.process_at_rank(1), vec![9]);
        for (counts, text) in [
            (&[1, 2][..], "2 counts on rank 1"),
            (&[1, 1, 2], "add up to 4 on rank 1, but 3 values of `i32`"),
            (&[usize::MAX, 2, 2], "add up to 18446744073709551619"),
        ] {
            let result = world.all_to_all_slices_into(
                &[1, 2, 3],
                if is_culprit { counts } else { &[1; 3] },
                &mut target,
            );
            match result.as_ref().unwrap_err() {
                Error::PeerFailed { rank: 1, .. } => assert!(!is_culprit),
                own => assert!(is_culprit && own.argument_kind() == Some(ArgumentKind::Length)),
            }
            assert_refused(result, text);
        }
        assert_refused(root.scatter_slices_into(None, &mut target), "`None` on its root, rank 1");
        assert_eq!(target, [9]);
        assert_refused(world.this_process().gather_slices(&[1]), "different roots");
        assert_refused(world.all_gather_slices(&[(); usize::MAX]), "may overflow");
        let other_type = if is_culprit {
            world.all_gather_slices(&[1f32]).map(drop)
        } else {
            world.all_gather_slices(&[1u32]).map(drop)
        };
        assert_refused(other_type, "rank 0 has `u32`, and rank 1 has `f32`");
        assert_eq!(world.all_gather_slices(&[1]), Ok((vec![1; 3], vec![1; 3])));
    });
}

#[test]
fn an_invalid_value_names_its_sender() {
    /// Claims to hold a `bool`, and so can stand in for a corrupted value.
    #[repr(C)]
    struct Corruptible(u8);

    // SAFETY: every `bool` is a `u8`, so nothing that the library makes of this type is invalid.
    unsafe impl MpiDatatype for Corruptible {
        const LAYOUT: &'static Layout =
            &Layout::structure::<Self>(&[Field::new("on", 0, bool::LAYOUT)]);
    }
    mpi_datatype::impl_message_and_equivalence!(Corruptible);

    on_ranks(2, |world| {
        let (mine, mut target) =
            ([Corruptible(1), Corruptible(7 * world.rank() as u8)], Vec::new());
        assert_refused(
            world.all_gather_slices_into(&mine, &mut target),
            "from rank 1: at `[1].on`, 7 is not",
        );
        assert!(target.is_empty());
    });
}

#[test]
fn a_panic_while_dropping_the_old_values_leaves_nobody_waiting() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Fuse(u64);

    impl Drop for Fuse {
        fn drop(&mut self) {
            assert!(self.0 == 0, "lit");
        }
    }

    on_ranks(2, |world| {
        let mut target = vec![Fuse(world.rank() as u64)];
        let mut gather = || world.all_gather_slices_into(&[Fuse(0)], &mut target);
        match world.rank() {
            0 => assert_eq!(gather(), Ok(vec![1, 1])),
            _ => assert_eq!(panic_message(gather), "lit"),
        }
    });
}
