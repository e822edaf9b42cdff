//! Enums, with and without payloads.

use launcher::on_ranks;
use mpi_datatype::prelude::*;

use crate::inspect::assert_travels;

#[test]
fn payloads_travel_under_every_repr() {
    macro_rules! check {
        ($world:ident, $($repr:tt)+) => {{
            #[derive(Debug, PartialEq, MpiDatatype)]
            #[repr($($repr)+)]
            enum Cell<T> {
                Here,
                Ghost(usize, usize),
                Small { flag: bool, code: char },
                Wide(u8, T, [u64; 0]),
            }
            assert_travels($world, &[
                Cell::Ghost(usize::MAX, 2),
                Cell::Here,
                Cell::Small { flag: true, code: 'é' },
                Cell::Wide(255, u128::MAX - 1, []),
            ]);
            assert_travels($world, &[Cell::Wide(254, true, []), Cell::Small { flag: false, code: 'x' }]);
        }};
    }
    on_ranks(2, |world| {
        check!(world, u8);
        check!(world, i16);
        check!(world, usize);
        check!(world, u128);
        check!(world, C, u8);
        check!(world, C, i32);
        check!(world, u8, align(64));
        check!(world, C, u8, align(64));
    });
}

#[test]
fn discriminants_may_be_any_constants() {
    const BASE: i16 = -300;

    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(i16)]
    enum Signed {
        A = BASE * 2,
        B,
        C = -1,
        D,
        E = Self::LAST,
    }

    impl Signed {
        const LAST: i16 = i16::MAX;
    }

    #[derive(Debug, PartialEq, MpiDatatype)]
    #[repr(u64)]
    enum Loaded {
        A(u8) = 1 << 63,
        B { x: f32 },
        C = u64::MAX,
    }

    assert!(Signed::LAYOUT.to_string().contains("A = -600, B = -599, C = -1, D = 0, E = 32767"));
    on_ranks(2, |world| {
        assert_travels(world, &[Signed::A, Signed::B, Signed::C, Signed::D, Signed::E]);
        assert_travels(world, &[Loaded::A(1), Loaded::B { x: 2.0 }, Loaded::C]);
    });
}

#[test]
fn mpi_option_stands_in_for_option() {
    let options = [Some(1.5), None, Some(-2.0)];
    let fixed: [MpiOption<f64>; 3] = options.map(Into::into);
    assert_eq!(fixed.map(Option::from), options);
    on_ranks(2, |world| {
        assert_travels(world, &fixed);
        assert_travels(
            world,
            &[MpiOption::Some(MpiOption::Some(true)), MpiOption::Some(MpiOption::None)],
        );
        assert_travels(world, &[MpiOption::Some(()), MpiOption::None]);
    });
}
