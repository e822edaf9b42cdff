//! `#[mpi(validate)]` holds on every receive of this crate.

use std::fmt::Display;

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Exchange, from_bytes, to_bytes};

use crate::samples::*;

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[mpi(validate = "Self::check")]
#[repr(transparent)]
struct Positive(f64);

impl Positive {
    fn check(&self) -> Result<(), String> {
        assert!(std::ptr::from_ref(std::hint::black_box(self)).is_aligned());
        if self.0.is_nan() {
            std::panic::resume_unwind(Box::new("not a number"));
        }
        if self.0 > 0.0 { Ok(()) } else { Err(format!("{} is not above zero", self.0)) }
    }
}

const NEGATIVE: &str = "not a valid `Positive`: -1 is not above zero";

/// Its fields lie elsewhere on the wire, and its rule reads two of them.
#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[mpi(validate = "ordered")]
#[repr(C)]
struct Window<const N: usize> {
    open: bool,
    low: u32,
    step: MpiOption<Positive>,
    high: [(u8, u32); N],
}

fn ordered<const N: usize>(window: &Window<N>) -> Result<(), impl Display> {
    let aligned = std::ptr::from_ref(std::hint::black_box(window)).is_aligned();
    (aligned && window.low <= window.high[N - 1].1).then_some(()).ok_or("it ends before it starts")
}

fn window<const N: usize>(low: u32, step: f64) -> Window<N> {
    Window { open: true, low, step: MpiOption::Some(Positive(step)), high: [(0, 5); N] }
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[mpi(send_padding)]
#[repr(C, packed)]
struct Shifted(u8, Window<1>);

#[test]
fn a_rule_changes_no_fingerprint() {
    #[derive(MpiDatatype)]
    #[repr(transparent)]
    struct Any(f64);

    assert_eq!(Positive::LAYOUT.fingerprint(), Any::LAYOUT.fingerprint());
    assert_eq!(from_bytes(&to_bytes(&Any(2.0)).unwrap()), Ok(Positive(2.0)));
    assert_fails(from_bytes::<Positive>(&to_bytes(&Any(-1.0)).unwrap()), NEGATIVE);
}

#[test]
fn a_rule_sees_only_aligned_values_with_valid_fields() {
    fn again<T: MpiMessage>(value: T) -> mpi_datatype::Result<T> {
        // The byte in front leaves the value unaligned.
        from_bytes::<Option<T>>(&to_bytes(&Some(value))?).map(Option::unwrap)
    }
    assert_eq!(again(window::<1>(5, 1.0)), Ok(window(5, 1.0)));
    assert_eq!(again(window::<500>(5, 1.0)), Ok(window(5, 1.0)));
    assert_fails(again(window::<500>(6, 1.0)), "`Window<500>`: it ends before it starts");
    assert_fails(again(window::<1>(6, -1.0)), "at `step.Some.0`, not a valid `Positive`");
    assert_fails(again(Positive(f64::NAN)), "its `validate` function panicked");

    #[derive(MpiDatatype, Debug)]
    #[mpi(validate = "Self::refuse")]
    #[repr(C)]
    struct Nothing;

    impl Nothing {
        fn refuse(&self) -> Result<(), &'static str> {
            Err("never")
        }
    }
    assert_fails(again([Nothing, Nothing]), "at `[0]`, not a valid `Nothing`: never");
}

#[test]
fn every_kind_of_receive_runs_the_rule_of_a_datatype() {
    fn check<T: MpiDatatype + Copy + PartialEq>(
        world: &impl Communicator,
        good: T,
        bad: T,
        text: &str,
    ) {
        let other = world.process_at_rank(1 - world.rank());
        for len in [1, 3000] {
            for last in [good, bad] {
                let mut values = vec![good; len];
                values[len - 1] = last;
                let judge = |received: mpi_datatype::Result<Vec<T>>| {
                    if last == good {
                        assert!(received.unwrap() == values);
                    } else {
                        assert_fails(received, text);
                    }
                };
                judge(other.send_receive_message(&values, &other).map(|(values, _)| values));
                judge(world.all_gather_messages(&values).map(|mut all| all.remove(0)));
                judge(world.all_reduce_with(&values, |left, _| *left));

                judge(world.all_gather_slices(&values).map(|(all, _)| all[..len].to_vec()));

                let theirs = Vec::from_iter((0..len).map(|at| at + len * other.rank() as usize));
                let mut plan = Exchange::<T>::ghosts(world, len, &theirs).unwrap();
                let mut data = [&values[..], &vec![good; len]].concat();
                let updated = plan.update(&mut data);
                assert!(data[len..].iter().all(|value| *value == good));
                judge(updated.map(|()| data.split_off(len)));

                let mut target = vec![good; len];
                if world.rank() == 0 {
                    other.send_view(&values[..]).unwrap();
                    other.send(&Flexible::new(0u8, values.clone()));
                } else {
                    let received = other.receive_view(&mut target[..]);
                    assert!(target.iter().all(|value| *value == good));
                    judge(received.map(|_| target));
                    judge(other.receive_flexible::<u8, T>().map(|(all, _)| all.items().to_vec()));
                }
            }
        }
    }

    on_ranks(2, |world| {
        check(world, Positive(1.0), Positive(-1.0), NEGATIVE);
        check(world, Positive(1.0), Positive(f64::NAN), "panicked");
        check(world, window::<2>(5, 1.0), window(6, 1.0), "it ends before it starts");
        check(world, window::<2>(5, 1.0), window(5, -1.0), NEGATIVE);
        check(world, (1u8, [window::<1>(5, 1.0)]), (1, [window(6, 1.0)]), "1[0]`, not a valid");
        check(world, Shifted(1, window(5, 1.0)), Shifted(1, window(6, 1.0)), "it ends before");
    });
}

#[test]
fn a_reduction_cannot_make_a_value_that_breaks_the_rule() {
    on_ranks(2, |world| {
        assert_fails(world.all_reduce_with(&Positive(1.0), |_, _| Positive(-1.0)), NEGATIVE);
    });
}

#[test]
fn a_refused_message_leaves_its_target_obeying_the_rule() {
    #[derive(MpiMessage, Clone, Debug, PartialEq)]
    #[mpi(validate = "Self::check")]
    enum Sorted<T: Ord> {
        Named { name: String },
        Items(Vec<T>),
    }

    impl<T: Ord> Sorted<T> {
        fn check(&self) -> Result<(), &str> {
            match self {
                Self::Named { name } => Err(name),
                Self::Items(items) if items.is_empty() || !items.is_sorted() => Err("unsorted"),
                Self::Items(_) => Ok(()),
            }
        }
    }

    on_ranks(1, |world| {
        let me = world.this_process();
        for len in [2, 100_000] {
            let good = (1u8, Sorted::Items((0..len).collect::<Vec<u32>>()));
            let mut target = to_self(world, &good).unwrap().0;
            let bad = (1u8, Sorted::Items((0..len).rev().collect::<Vec<u32>>()));
            let refused = me.send_receive_message_into(&bad, &me, &mut target);
            assert_fails(refused, "at `1`, not a valid `Sorted<u32>`: unsorted");
            assert!(good == target);
        }
        let named = vec![Sorted::<u8>::Named { name: "borrowed".into() }];
        assert_fails(to_self::<Vec<Sorted<u8>>>(world, &named), "`Sorted<u8>`: borrowed");
    });
}
