//! Reductions of messages.

use std::collections::BTreeSet;

use launcher::{on_ranks, panic_message};
use mpi::traits::*;
use mpi_datatype::ArgumentKind;
use mpi_datatype::prelude::*;

use crate::assert_refused;

fn append<T>(mut lower: Vec<T>, higher: Vec<T>) -> Vec<T> {
    lower.extend(higher);
    lower
}

#[test]
fn the_union_of_uneven_sets_is_everywhere() {
    on_ranks(4, |world| {
        let of = |rank: u32| BTreeSet::from_iter((0..2 * rank).map(|nth| nth * rank));
        let all = world.all_reduce_messages(of(world.rank() as u32), |a, b| &a | &b);
        assert_eq!(all, Ok((0..4).flat_map(of).collect()));
    });
}

#[test]
fn values_merge_in_rank_order_and_in_few_steps() {
    for ranks in [1, 2, 7] {
        on_ranks(ranks, |world| {
            for len in [1, 20_000] {
                let expected = Vec::from_iter((0..world.size()).flat_map(|rank| vec![rank; len]));
                let mut merges = 0;
                let all = world.all_reduce_messages(vec![world.rank(); len], |a, b| {
                    merges += 1;
                    append(a, b)
                });
                assert!(all.unwrap() == expected && merges <= ranks.next_power_of_two().ilog2());
                for root in (0..world.size()).map(|rank| world.process_at_rank(rank)) {
                    let rooted = root.reduce_messages(vec![world.rank(); len], append).unwrap();
                    assert!(rooted.as_ref() == root.is_self().then_some(&expected));
                }
            }
        });
    }
}

#[test]
fn a_failure_anywhere_in_the_tree_reaches_every_rank() {
    on_ranks(5, |world| {
        let root = world.process_at_rank(3);
        let merge = || {
            root.reduce_messages(world.rank(), |a, b| if a == 2 { panic!("two") } else { a + b })
        };
        if world.rank() == 2 {
            assert_eq!(panic_message(merge), "two");
        } else {
            assert_refused(merge(), "on rank 2: merging `i32` panicked: two");
        }
        let endless = vec![(); if world.rank() == 3 { usize::MAX } else { 1 }];
        assert_refused(world.all_reduce_messages(endless, |a, _| a), "exceed the limit");
        assert_refused(world.this_process().reduce_messages(1, |a, _| a), "different roots");

        let twin = world.duplicate();
        let sum = world.all_reduce_messages(1, |a, b| {
            for comm in [world, &twin] {
                let nested = comm.all_gather_messages(&a).unwrap_err();
                assert_eq!(nested.argument_kind(), Some(ArgumentKind::NestedCollective));
            }
            a + b
        });
        assert_eq!(sum, Ok(5));
    });
}
