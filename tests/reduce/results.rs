//! Every form gives what a serial fold in rank order gives.

use std::fmt::Debug;

use launcher::on_ranks;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::intercept::{Call, calls_in};

/// The map `x -> scale * x + shift`. Composing two is associative, but not commutative.
fn compose(first: (u8, u64), second: (u8, u64)) -> (u8, u64) {
    let shift = u64::from(second.0).wrapping_mul(first.1).wrapping_add(second.1);
    (first.0.wrapping_mul(second.0), shift % 256)
}

fn affine(rank: i32, index: usize) -> (u8, u64) {
    let mut rng = fastrand::Rng::with_seed((rank as u64) << 32 | index as u64);
    (rng.u8(..) | 1, rng.u64(..256))
}

fn check_every_form<T: MpiDatatype + PartialEq + Debug>(
    world: &SimpleCommunicator,
    lens: &[usize],
    make: impl Fn(i32, usize) -> T,
    combine: impl Fn(&T, &T) -> T,
) {
    let (rank, size) = (world.rank(), world.size());
    let combine = |a: &T, b: &T| {
        assert!(std::ptr::from_ref(a).is_aligned() && std::ptr::from_ref(b).is_aligned());
        combine(a, b)
    };
    let fold = |ranks, index| (0..ranks).map(|r| make(r, index)).reduce(|a, b| combine(&a, &b));
    let root = world.process_at_rank(size / 2);

    let mine = make(rank, 0);
    assert_eq!(world.all_reduce_with(&mine, combine).ok(), fold(size, 0));
    assert_eq!(world.scan_with(&mine, combine).ok(), fold(rank + 1, 0));
    assert_eq!(world.exclusive_scan_with(&mine, combine), Ok(fold(rank, 0)));
    assert_eq!(root.reduce_with(&mine, combine), Ok(fold(size, 0).filter(|_| root.is_self())));

    for &len in lens {
        let mine: Vec<T> = (0..len).map(|index| make(rank, index)).collect();
        let folds = |ranks| (0..len).map(|index| fold(ranks, index)).collect::<Option<Vec<T>>>();
        assert!(world.all_reduce_with(&mine, combine).ok() == folds(size), "{len} elements");
        assert!(world.scan_with(&mine[..], combine).ok() == folds(rank + 1), "{len} elements");
        let below = world.exclusive_scan_with(&mine, combine).unwrap();
        assert!(below == folds(rank).filter(|_| rank > 0), "{len} elements");
        let rooted = root.reduce_with(&mine, combine).unwrap();
        assert!(rooted == folds(size).filter(|_| root.is_self()), "{len} elements");
    }
}

macro_rules! affine_maps {
    ($($(#[$attribute:meta])* $name:ident { $($field:ident: $type:ty),+ })+) => {
        $(
            #[derive(Debug, PartialEq, MpiDatatype)]
            $(#[$attribute])*
            struct $name { $($field: $type),+ }
        )+

        pub fn check_affine_maps(world: &SimpleCommunicator) {$(
            let map = |(scale, shift)| $name { scale, shift };
            check_every_form(
                world,
                &[0, 1, 3, 20, 1025, 9000],
                |rank, index| map(affine(rank, index)),
                |a, b| map(compose((a.scale, a.shift), (b.scale, b.shift))),
            );
        )+}
    };
}

affine_maps! {
    #[repr(C)] InnerPadding { scale: u8, shift: u64 }
    #[repr(C)] TrailingPadding { shift: u64, scale: u8 }
    #[repr(C, align(128))] OverAligned { shift: u64, scale: u8 }
    #[repr(C, packed)] Packed { scale: u8, shift: u64 }
    #[repr(C)] #[mpi(send_padding)] SentWhole { shift: u64, scale: u8 }
}

#[test]
fn padded_packed_and_over_aligned_types_reduce_in_rank_order() {
    for ranks in [1, 2, 5] {
        on_ranks(ranks, check_affine_maps);
    }
}

#[test]
fn enums_tuples_arrays_and_empty_types_reduce() {
    on_ranks(4, |world| {
        check_every_form(
            world,
            &[7],
            |rank, index| {
                let letter = char::from(b'a' + rank as u8);
                MpiOption::from((rank as usize >= index).then_some((letter, rank % 2 == 0)))
            },
            |a, b| if a.as_option().is_some() { *a } else { *b },
        );
        check_every_form(
            world,
            &[3],
            |rank, index| [(rank as u128) << (64 + index); 1000],
            |a, b| std::array::from_fn(|index| a[index] + b[index]),
        );
        check_every_form(world, &[0, 5], |_, _| (), |(), ()| ());
    });
}

#[test]
fn a_long_slice_is_reduced_in_rounds() {
    on_ranks(2, |world| {
        let map = |(scale, shift)| OverAligned { scale, shift };
        let calls = calls_in(|| {
            check_every_form(
                world,
                &[140_000],
                |rank, index| map(affine(rank, index)),
                |a, b| map(compose((a.scale, a.shift), (b.scale, b.shift))),
            );
        });
        assert!(calls.contains(&Call::AllReduce { bytes: 16 << 20 }));
    });
}

#[test]
fn only_the_commutative_forms_tell_mpi_so() {
    on_ranks(3, |world| {
        let mine: Vec<u64> = (0..50_000).map(|index| index + world.rank() as u64).collect();
        let sums: Vec<u64> = (0..50_000).map(|index| 3 * index + 3).collect();
        let root = world.process_at_rank(2);
        let calls = calls_in(|| {
            assert!(world.all_reduce_commutative_with(&mine, |a, b| a + b).unwrap() == sums);
            let rooted = root.reduce_commutative_with(&mine, |a, b| a + b).unwrap();
            assert!(rooted.as_ref() == root.is_self().then_some(&sums));
            assert_eq!(world.all_reduce_with(&2, |a, b| a * b), Ok(8));
        });
        let declared = calls.iter().filter_map(|call| match call {
            Call::CreateOperation { commutative } => Some(*commutative),
            _ => None,
        });
        // The first is the agreement's. Each is made once.
        assert_eq!(declared.collect::<Vec<_>>(), [false, true]);
    });
}

/// In a loop, an operand comes to travel with the agreement, which must not change the order of a sum.
#[test]
fn a_sum_has_the_same_bits_on_all_ranks_whatever_came_before() {
    on_ranks(6, |world| {
        let mut rng = fastrand::Rng::with_seed(world.rank() as u64);
        let mine = Vec::from_iter((0..300).map(|_| rng.f64() * 10_f64.powi(rng.i32(-6..6))));
        let sum = |len| world.all_reduce_commutative_with(&mine[..len], |a, b| a + b).unwrap();
        let (short, long) = (sum(3), sum(300));
        for _ in 0..18 {
            assert!(sum(300) == long);
        }
        assert_eq!(sum(3), short);
        let (all, _) = world.all_gather_slices(&long).unwrap();
        assert!(all.chunks(300).all(|theirs| theirs == long));
    });
}

#[test]
fn a_reduction_makes_no_handle_that_an_earlier_one_has() {
    on_ranks(2, |world| {
        let reduce = || {
            for len in [1, 100, 10_000] {
                world.all_reduce_with(&vec![1_u16; len], |a, b| a + b).unwrap();
                world.all_reduce_commutative_with(&vec![1_u16; len], |a, b| a + b).unwrap();
                world.scan_with(&vec![1.5; len], |a, b| a + b).unwrap();
            }
        };
        reduce();
        let calls = calls_in(reduce);
        assert!(calls.iter().all(|call| matches!(call, Call::AllReduce { .. })), "{calls:?}");
    });
}

#[test]
fn built_in_sums_and_a_struct_minimum() {
    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(transparent)]
    struct Mass(f64);

    #[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
    #[repr(C)]
    struct Event {
        t: f64,
        rank: u32,
    }

    on_ranks(4, |world| {
        let rank = f64::from(world.rank());
        let mut total = Mass(0.0);
        world.all_reduce_into(&Mass(rank + 0.5), &mut total, SystemOperation::sum());
        assert_eq!(total, Mass(8.0));

        let (rows, mut sums) = ([[rank, 1.0, -rank], [0.5, 2.0 * rank, 0.0]], [[0.0; 3]; 2]);
        world.all_reduce_into(as_buffer(&rows), as_buffer_mut(&mut sums), SystemOperation::sum());
        assert_eq!(sums, [[6.0, 4.0, -6.0], [2.0, 12.0, 0.0]]);

        // Ranks 1 and 2 tie, and rank order settles it.
        let mine = Event { t: (rank - 1.5).abs(), rank: world.rank() as u32 };
        let best = world.all_reduce_with(&mine, |a, b| if a.t <= b.t { *a } else { *b });
        assert_eq!(best, Ok(Event { t: 0.5, rank: 1 }));
    });
}
