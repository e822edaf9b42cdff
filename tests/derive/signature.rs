//! The datatypes, in MPI's own words. Other programs depend on these: they must never change.

use std::marker::PhantomData;
use std::num::{NonZero, Wrapping};

use launcher::on_ranks;
use mpi_datatype::prelude::*;

use crate::inspect::{signature, size_and_extent};

#[derive(MpiDatatype)]
#[repr(C)]
struct Pair(f64, i32);

#[derive(MpiDatatype)]
#[repr(transparent)]
struct Transparent<T>(PhantomData<u64>, T);

#[test]
fn fields_are_merged_into_runs_and_resized() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Runs {
        pos: [f64; 3],
        vel: [[f64; 2]; 2],
        inner: Pair,
        wide: u128,
        letter: char,
        flag: bool,
        pairs: [Pair; 4],
    }

    #[derive(MpiDatatype)]
    #[mpi(rust_layout)]
    struct Reordered(u8, f64, u16);

    #[derive(MpiDatatype)]
    #[mpi(send_padding)]
    #[repr(C)]
    struct Bytes(f64, i32);

    #[derive(MpiDatatype)]
    #[repr(i32)]
    #[allow(dead_code)]
    enum Shape {
        Point,
        Circle(f64),
        Label(u8),
    }

    on_ranks(1, |_| {
        assert_eq!(size_and_extent::<Pair>(), (12, 16));
        assert_eq!(signature::<Pair>(), "{0:1*double 8:1*int32_t}/16");
        assert_eq!(
            signature::<Runs>(),
            "{0:8*double 64:1*int32_t 80:2*uint64_t 96:1*uint32_t 100:1*c_bool \
             104:4*{0:1*double 8:1*int32_t}/16}/176"
        );
        let [a, b, c] = [
            std::mem::offset_of!(Reordered, 0),
            std::mem::offset_of!(Reordered, 1),
            std::mem::offset_of!(Reordered, 2),
        ];
        assert_eq!(
            signature::<Reordered>(),
            format!("{{{a}:1*uint8_t {b}:1*double {c}:1*uint16_t}}/16")
        );
        assert_eq!(signature::<Bytes>(), "{0:16*uint8_t}/16");
        assert_eq!(signature::<Shape>(), "{0:1*int32_t 4:12*uint8_t}/16");
        assert_eq!(signature::<MpiOption<f64>>(), "{0:1*uint8_t 8:8*uint8_t}/16");
    });
}

#[test]
fn long_arrays_cost_no_more_to_describe() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Long<T, const N: usize>(u8, [T; N]);

    on_ranks(1, |_| {
        assert_eq!(signature::<Long<f32, 1_000_000>>(), "{0:1*uint8_t 4:1000000*float}/4000004");
        assert_eq!(
            signature::<Long<Pair, 1_000_000>>(),
            "{0:1*uint8_t 8:1000000*{0:1*double 8:1*int32_t}/16}/16000008"
        );
        assert_eq!(size_and_extent::<Long<u16, { 3 << 30 }>>(), ((6 << 30) + 1, (6 << 30) + 2));
    });
}

#[test]
fn repeated_nesting_is_described_once_per_level() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Twice<T>(T, T);
    type X16<T> = Twice<Twice<Twice<Twice<T>>>>;

    on_ranks(1, |_| assert_eq!(size_and_extent::<X16<X16<X16<Pair>>>>(), (12 << 12, 16 << 12)));
}

#[test]
fn only_plain_numbers_keep_the_predefined_handle() {
    on_ranks(1, |_| {
        assert_eq!(signature::<Transparent<f64>>(), "double");
        assert_eq!(signature::<Transparent<Transparent<Wrapping<u16>>>>(), "uint16_t");
        assert_eq!(signature::<Transparent<bool>>(), "{0:1*c_bool}/1");
        assert_eq!(signature::<Transparent<char>>(), "{0:1*uint32_t}/4");
        assert_eq!(signature::<Transparent<NonZero<i32>>>(), "{0:1*int32_t}/4");
        assert_eq!(signature::<Transparent<u128>>(), "{0:2*uint64_t}/16");
    });
}
