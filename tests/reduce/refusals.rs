//! A bad reduction is an error on every rank, and the next one works.

use std::fmt::Debug;

use launcher::{Job, on_ranks};
use mpi::topology::Color;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Field, Layout, Result};

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, text: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(text), "{error}");
}

fn first<T: Copy>(a: &T, _: &T) -> T {
    *a
}

#[test]
fn ranks_that_disagree_all_get_an_error() {
    on_ranks(3, |world| {
        let odd = world.rank() == 1;
        let uneven = vec![1.0; 2 * world.rank() as usize];
        assert_refused(world.all_reduce_with(&uneven, first), "different lengths, from 0 to 4");
        assert_refused(world.exclusive_scan_with(&uneven, first), "different lengths");
        let root = world.process_at_rank(world.rank() % 2);
        assert_refused(root.reduce_with(&1, first), "different roots, from rank 0 to rank 1");

        let other_type = if odd {
            world.scan_with(&1u32, first).map(drop)
        } else {
            world.scan_with(&1f32, first).map(drop)
        };
        assert_refused(other_type, "a different type");

        let other_order = if odd {
            world.all_reduce_commutative_with(&1, first)
        } else {
            world.all_reduce_with(&1, first)
        };
        assert_refused(other_order, "another collective call");

        assert_eq!(world.all_reduce_with(&world.rank(), first), Ok(0));
    });
}

/// The operands travel with the agreement, so some are combined before it fails.
#[test]
fn a_closure_sees_only_operands_of_its_own_call() {
    on_ranks(5, |world| {
        let seven = |a: &u64, b: &u64| {
            assert_eq!((*a, *b), (7, 7));
            7
        };
        // In the last case, the hold has grown.
        for (len, calls_before) in [(1, 0), (200, 0), (200, 17)] {
            let ours = || world.all_reduce_with(&vec![7; len], seven).map(drop);
            (0..calls_before).for_each(|_| ours().unwrap());
            let others: [&dyn Fn() -> Result<()>; 5] = [
                &|| world.all_reduce_with(&vec![9_i64; len], first).map(drop),
                &|| world.all_reduce_with(&vec![9_u64; len + 1], first).map(drop),
                &|| world.all_reduce_commutative_with(&vec![9_u64; len], first).map(drop),
                &|| world.all_gather_slices(&[9_u8]).map(drop),
                &|| world.all_reduce_with(&vec![Corruptible(9); len], first).map(drop),
            ];
            for other in others {
                for odd_ranks in [0..1, 2..4, 4..5] {
                    let is_odd = odd_ranks.contains(&world.rank());
                    assert!(if is_odd { other() } else { ours() }.is_err());
                }
            }
            ours().unwrap();
        }
    });
}

#[test]
fn opaque_types_and_intercommunicators_are_refused() {
    #[derive(Clone, Copy, Debug, MpiDatatype)]
    #[repr(C)]
    struct Legacy {
        #[mpi(equivalence)]
        flag: bool,
    }

    on_ranks(2, |world| {
        let refused = world.all_reduce_with(&Legacy { flag: true }, first);
        assert_refused(refused, "`Legacy` cannot be reduced with a closure: its field `flag`");

        let alone = world.split_by_color(Color::with_value(world.rank())).unwrap();
        let mut raw = std::mem::MaybeUninit::uninit();
        // SAFETY: both communicators are live, and the call writes a new intercommunicator.
        let inter = unsafe {
            let (alone, both, other) = (alone.as_raw(), world.as_raw(), 1 - world.rank());
            mpi::ffi::MPI_Intercomm_create(alone, 0, both, other, 0, raw.as_mut_ptr());
            mpi::topology::InterCommunicator::from_raw(raw.assume_init())
        };
        assert_refused(inter.all_reduce_with(&1, first), "needs an intracommunicator");
    });
}

/// Claims to hold a `bool`, and so can stand in for a value that a plain receive corrupted.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Corruptible(u8);

// SAFETY: every `bool` is a `u8`, so nothing that the library makes of this type is invalid.
unsafe impl MpiDatatype for Corruptible {
    const LAYOUT: &'static Layout =
        &Layout::structure::<Self>(&[Field::new("on", 0, bool::LAYOUT)]);
}
mpi_datatype::impl_message_and_equivalence!(Corruptible);

#[test]
fn an_invalid_operand_or_result_is_an_error() {
    on_ranks(2, |world| {
        let mine = vec![Corruptible(0), Corruptible(7 * world.rank() as u8)];
        let refused = world.all_reduce_with(&mine, |_, _| panic!("the closure ran"));
        assert_refused(refused, "at `[1].on`, 7 is not a valid `bool`");
        let refused = world.all_reduce_with(&Corruptible(1), |_, _| Corruptible(9));
        assert_refused(refused, "the result of a reduction holds an invalid `Corruptible`");
    });
}

#[test]
fn an_invalid_partial_result_never_reaches_the_closure() {
    let job = Job::ranks(4).expect_abort("at `on`, 2 is not a valid `bool`");
    let output = job.run(|world| {
        _ = world.all_reduce_with(&Corruptible(1), |a, b| {
            assert!(a.0 <= 1 && b.0 <= 1, "the closure saw it");
            Corruptible(a.0 + b.0)
        });
    });
    assert!(!output.contains("the closure saw it"));
}
