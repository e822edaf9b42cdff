//! `verify` is cheap when the ranks agree, and says where they do not.

use std::num::NonZero;

use launcher::{Job, Program, on_ranks};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::Error;
use mpi_datatype::prelude::*;

use crate::intercept::{Call, calls_in};

#[derive(MpiDatatype)]
#[repr(C)]
struct Point([f64; 3]);

#[derive(MpiDatatype)]
#[repr(C)]
struct Particle {
    pos: Point,
    charge: f32,
    id: u32,
}

#[test]
fn agreement_costs_one_small_reduction() {
    on_ranks(3, |world| {
        world.verify::<Point>().unwrap();
        let calls = calls_in(|| world.verify::<Particle>().unwrap());
        assert!(matches!(calls[..], [Call::AllReduce { bytes: ..=128 }]), "{calls:?}");
    });
}

#[test]
fn separately_built_programs_get_the_same_error() {
    Job::ranks(2).timeout_secs(15).beside(2, Program::example("verify_peer")).run(|world| {
        let outcomes = (world.verify::<Point>(), world.verify::<Particle>());
        let own = format!("{outcomes:?}");
        assert_eq!(world.all_gather_messages(&own).unwrap(), [own.as_str(); 4]);

        assert_eq!(outcomes.0, Ok(()), "a type's own name does not count");
        let error = outcomes.1.unwrap_err();
        assert_eq!(
            error.to_string(),
            "the ranks disagree on the layout of `Particle`: at `charge`, ranks 0-1 have \
             `charge: f32` (4 bytes at offset 24), but ranks 2-3 have `charge: f64` (8 bytes at \
             offset 24); build every program from the same definition"
        );
        assert!(matches!(error, Error::LayoutMismatch { ranks, .. } if ranks == [2, 3]));
    });
}

/// Verifies `A` on rank 0 against `B` on rank 1.
#[track_caller]
fn assert_differ<A: MpiDatatype, B: MpiDatatype>(
    world: &SimpleCommunicator,
    field: &str,
    [first, second]: [&str; 2],
) {
    let outcome = if world.rank() == 0 { world.verify::<A>() } else { world.verify::<B>() };
    let Err(Error::LayoutMismatch { path, reason, .. }) = outcome else { panic!("{outcome:?}") };
    assert_eq!(reason, format!("rank 0 has {first}, but rank 1 has {second}"));
    assert_eq!(path, field);
}

macro_rules! datatypes {
    ($($item:item)+) => {$(
        #[derive(MpiDatatype)]
        #[allow(dead_code, reason = "only the layout is used")]
        $item
    )+};
}

datatypes! {
    #[repr(C)] struct Plain { x: f64, k: u8 }
    #[repr(C)] struct Renamed { x: f64, kind: u8 }
    #[repr(C)] struct Longer { x: f64, k: u8, extra: u8 }
    #[repr(C, align(32))] struct Aligned { x: f64, k: u8 }
    #[repr(C)] #[mpi(send_padding)] struct Whole { x: f64, k: u8 }
    #[repr(C)] struct Outer<T> { flag: bool, items: [T; 2] }
    #[repr(C, packed)] struct PackedOuter { flag: bool, items: [u32; 2] }
    #[repr(u8)] enum Cell<T> { Here, Ghost(u32, T) }
    #[repr(i8)] enum Sign { Minus = -1, Plus = 1 }
    #[repr(i8)] enum Shifted { Minus = 0, Plus = 1 }
    #[repr(i8)] enum Extended { Minus = -1, Plus = 1, Unknown }
    #[repr(u8)] enum Unsigned { Minus = 0, Plus = 1 }
    #[repr(C)] struct Legacy { #[mpi(equivalence)] x: f64 }
}

#[test]
fn every_kind_of_difference_is_located() {
    on_ranks(2, |world| {
        let k = "`k: u8` (1 byte at offset 8)";
        assert_differ::<Plain, Renamed>(world, "k", [k, "`kind: u8` (1 byte at offset 8)"]);
        let extra = "`extra: u8` (1 byte at offset 9)";
        assert_differ::<Plain, Longer>(world, "extra", ["nothing", extra]);
        let plain = "`Plain` (16 bytes)";
        assert_differ::<Plain, Aligned>(world, "", [plain, "`Aligned` (32 bytes)"]);
        assert_differ::<Plain, Whole>(world, "", [plain, "`Whole` (16 bytes, `send_padding`)"]);
        assert_differ::<Outer<u32>, PackedOuter>(
            world,
            "items",
            ["`items: [u32; 2]` (8 bytes at offset 4)", "`items: [u32; 2]` (8 bytes at offset 1)"],
        );
        assert_differ::<Outer<Cell<u16>>, Outer<Cell<NonZero<u16>>>>(
            world,
            "items[0].Ghost.1",
            ["`1: u16` (2 bytes at offset 8)", "`1: NonZero<u16>` (2 bytes at offset 8)"],
        );
        assert_differ::<[u8; 2], [u8; 3]>(
            world,
            "",
            ["`[u8; 2]` (an array of 2, 2 bytes)", "`[u8; 3]` (an array of 3, 3 bytes)"],
        );
        assert_differ::<Sign, Shifted>(
            world,
            "Minus",
            ["`Minus` (discriminant -1)", "`Minus` (discriminant 0)"],
        );
        assert_differ::<Extended, Sign>(
            world,
            "Unknown",
            ["`Unknown` (discriminant 2)", "nothing"],
        );
        assert_differ::<Shifted, Unsigned>(
            world,
            "",
            [
                "`Shifted` (an enum tagged by i8, 1 byte)",
                "`Unsigned` (an enum tagged by u8, 1 byte)",
            ],
        );
        world.verify::<Plain>().unwrap();
    });
}

#[test]
fn a_third_layout_is_mentioned() {
    on_ranks(4, |world| {
        let outcome = match world.rank() {
            1 => world.verify::<Outer<Longer>>(),
            2 => world.verify::<u8>(),
            _ => world.verify::<Outer<Plain>>(),
        };
        let text = outcome.unwrap_err().to_string();
        let expected = "`Outer<Plain>`: at `items[0].extra`, ranks 0, 3 have nothing, but rank 1 has \
                        `extra: u8` (1 byte at offset 9), and rank 2 has yet another layout;";
        assert!(text.contains(expected), "{text}");
    });
}

#[test]
fn an_opaque_field_on_one_rank_fails_all() {
    on_ranks(2, |world| {
        let outcome =
            if world.rank() == 1 { world.verify::<Legacy>() } else { world.verify::<f64>() };
        let text = outcome.unwrap_err().to_string();
        assert!(text.contains("`Legacy` cannot be verified: its field `x`"), "{text}");
    });
}
