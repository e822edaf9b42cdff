//! A file's types and shapes are converted wherever no value changes.

use std::fmt::Debug;
use std::num::NonZeroU32;

use half::f16;
use launcher::on_ranks;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, MpiDatatype, npy};
use num_complex::Complex;

use crate::archives::{file, share};
use crate::grid::check;
use crate::samples::{number, point};
use crate::{assert_invalid, python};

macro_rules! structs {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
        #[repr(C)]
        struct $name { $($(#[$attribute])* $field: $type),* }
    )*};
}
pub(crate) use structs;

structs! {
    Xyz { x: f64, y: f64, z: f64 }
    Record { name: [u8; 8], label: [char; 8], when: i64, took: i64 }
    Row { id: u32, mass: f32 }
    Mass { mass: f64 }
    Plain { x: f64, id: usize }
    Renamed { #[mpi(stored_as = "x (m)")] x: f64, id: usize }
    Count { k: u8 }
    Nested { cells: [Count; 2] }
}

/// What save_conversions.py has saved, each as a file and as a member.
struct Saved<'a> {
    world: &'a SimpleCommunicator,
    archive: npy::Reader<'a>,
}

impl Saved<'_> {
    #[track_caller]
    fn reads<T: MpiDatatype + PartialEq + Debug>(&mut self, name: &str, expected: &[T]) {
        let share = share(self.world, expected.len());
        let expected = &expected[share.start()[0]..][..share.len()];
        assert_eq!(
            npy::read_list::<T>(self.world, file(&format!("{name}.npy"))).unwrap(),
            expected
        );
        assert_eq!(self.archive.list::<T>(name).unwrap(), expected);
    }

    #[track_caller]
    fn refuses<T: MpiDatatype + Debug>(&mut self, name: &str, text: &str) {
        assert_invalid(npy::read_list::<T>(self.world, file(&format!("{name}.npy"))), text);
        assert_invalid(self.archive.list::<T>(name), text);
    }
}

fn with_saved(body: fn(&mut Saved<'_>)) {
    python("save_conversions.py");
    on_ranks(2, |world| {
        body(&mut Saved { world, archive: npy::Reader::open(world, file("all.npz")).unwrap() });
    });
}

#[test]
fn a_number_is_converted_if_it_fits_and_else_named_with_its_type_place_and_remedy() {
    with_saved(|saved| {
        saved.reads::<usize>("arange", &[0, 1, 2, 3, 4]);
        saved.reads::<i8>("arange", &[0, 1, 2, 3, 4]);
        saved.reads::<u128>("arange", &[0, 1, 2, 3, 4]);
        saved.reads::<f32>("arange", &[0.0, 1.0, 2.0, 3.0, 4.0]);
        saved.reads("singles", &[0.1_f32, f32::NEG_INFINITY, 1e-45].map(f64::from));
        saved.reads("mask", &[false, true, true]);
        saved.reads::<u16>("flags", &[1, 0]);
        saved.reads::<f64>("halves", &[0.5, 65504.0]);
        saved.reads("arange", &[0.0, 1.0, 2.0, 3.0, 4.0].map(f16::from_f64));
        saved.reads::<i64>("whole", &[0, -3, 1 << 62]);
        saved.reads("limits", &[i64::MIN, i64::MAX].map(i128::from));
        saved.reads::<i128>("unsigned", &[1, u64::MAX.into()]);
        saved.reads("tenth", &[0.5, 0.1].map(|re| Complex::new(re, 0.0)));
        saved.reads::<f64>("real_complex", &[1.5]);
        assert!(saved.archive.value::<f32>("nan").unwrap().is_nan());

        saved
            .refuses::<u32>("negative", "at `[2]`, `u32` cannot hold -1 exactly; read it as `i64`");
        saved.refuses::<Complex<f32>>(
            "complex",
            "at `[1]`, `Complex<f32>` cannot hold 0.1+0.2i exactly; read it as `Complex<f64>`",
        );
        saved.refuses::<Nested>("nested", "at `[1].cells[1].k`, `u8` cannot hold -4");
        saved.refuses::<f64>("complex", "at `[0]`, `f64` cannot hold 1.0+2.0i");
        saved.refuses::<f32>("tenth", "at `[1]`, `f32` cannot hold 0.1");
        saved.refuses::<f16>("tenth", "at `[1]`, `f16` cannot hold 0.1");
        saved.refuses::<f32>("large", "cannot hold 1e300");
        saved.refuses::<i128>("large", "cannot hold 1e300");
        saved.refuses::<i64>("tenth", "at `[0]`, `i64` cannot hold 0.5");
        saved.refuses::<i64>("nan", "cannot hold NaN");
        saved.refuses::<f64>("odd", "cannot hold 9007199254740993");
        saved.refuses::<f64>("limits", "at `[1]`, `f64` cannot hold 9223372036854775807");
        saved.refuses::<i64>("unsigned", "cannot hold 18446744073709551615");
        saved.refuses::<bool>("arange", "at `[2]`, `bool` cannot hold 2");
        saved.refuses::<NonZeroU32>("arange", "at `[0]`, 0 is not a valid `NonZero<u32>`");
        saved.refuses::<char>("arange", "is '<i8', but the program expects `char`");
    });
}

#[test]
fn strings_and_dates_are_read_and_fields_are_found_by_other_names() {
    fn letters(text: &str) -> [char; 8] {
        std::array::from_fn(|nth| text.chars().nth(nth).unwrap_or('\0'))
    }
    with_saved(|saved| {
        let records = [
            Record {
                name: *b"argon\0\0\0",
                label: letters("größe"),
                when: 1_577_934_245,
                took: -90,
            },
            Record { name: *b"nitrogen", label: letters("12345678"), when: i64::MIN, took: 0 },
        ];
        saved.reads("records", &records);
        saved.reads("names", &[*b"Ar\0\0\0\0\0\0\0\0", *b"nitrogen\0\0"]);
        saved.refuses::<[u8; 4]>(
            "names",
            "at `[1]`, the string is longer than `[u8; 4]`; read it as `[u8; 8]`",
        );
        saved
            .refuses::<f64>("names", "its element is '|S8', but the program expects `f64`; change");

        saved.reads("capitals", &[Xyz { x: 0.5, y: 1.5, z: 2.5 }]);
        saved.reads("both_cases", &[Xyz { x: 0.5, y: 1.5, z: 2.5 }]);
        saved.refuses::<Mass>("two_cases", "several names differ only in case");
        saved.reads("units", &[Renamed { x: 0.5, id: 2 }]);
        saved.refuses::<Plain>("units", "no field `x`, only `x (m)`, `id`");
        saved.refuses::<Plain>("units", "`#[mpi(stored_as = \"name\")]`");
    });
}

#[test]
fn axes_of_length_one_do_not_count_and_an_axis_may_be_a_struct() {
    with_saved(|saved| {
        let numbers = Vec::from_iter((0..5).map(number));
        saved.reads("column", &numbers);
        saved.reads("row", &numbers);
        saved.reads("scalar", &[0.5]);
        let points = Vec::from_iter((0..4).map(point));
        saved.reads("row_of_points", &points);
        saved.reads("one_point", &points[..1]);
        saved.reads::<u8>("nothing", &[]);
        saved.reads::<Record>("nothing", &[]);
        saved.reads::<[f64; 3]>("nothing", &[]);
        let structs = Vec::from_iter(points.iter().map(|&[x, y, z]| Xyz { x, y, z }));
        saved.reads("points", &structs);
        saved.reads("fortran_points", &structs);
        saved.reads("one_point", &structs[..1]);
        saved.reads("table", &[Row { id: 7, mass: 0.5 }, Row { id: 8, mass: 1.5 }]);
        for (global, grid) in [(&[4, 6][..], &[1, 2][..]), (&[1, 4, 6], &[1, 2, 1])] {
            let block = Block::split(global, grid, saved.world.rank()).unwrap();
            check(saved.world, &file("sheet.npy"), &block, number);
        }

        saved.refuses::<[f64; 3]>("wide", "its shape is (3, 7), but the program expects (n, 3);");
        saved.refuses::<Xyz>("wide", "('<f8', (7,)), but the program expects the fields of `Xyz`");
        saved.refuses::<Xyz>("table", "expects the fields of `Xyz`");
        saved.refuses::<[char; 3]>("wide", "but the program expects `[char; 3]`");
        saved.refuses::<f64>("hollow", "its shape is (3, 0), but the program expects (n,)");
    });
}
