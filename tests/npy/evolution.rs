//! A file is read by a later version of the program that wrote it.

use std::fs;

use launcher::{on_ranks, scratch_dir};
use mpi_datatype::{Block, MpiDatatype, npy};

use crate::assert_invalid;
use crate::grid::{check_list, write_list};
use crate::samples::{Cell, Event, cell, event, everything, number, point};

macro_rules! structs {
    ($($(#[$attribute:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
        $(#[$attribute])*
        struct $name { $($field: $type),* }
    )*};
}

structs! {
    #[repr(C)] Reordered { v: i32, k: i16 }
    #[repr(C, packed)] Packed { k: i16, v: i32 }
    #[repr(C, align(64))] Aligned { k: i16, v: i32 }
    #[mpi(rust_layout)] Free { k: i16, v: i32 }
    #[repr(C)] #[mpi(send_padding)] Padded { k: i16, v: i32 }
    #[repr(C)] Fewer { v: i32 }
    #[repr(transparent)] Transparent { v: i32 }
    #[repr(C)] More { k: i16, v: i32, mass: f64 }
    #[repr(C)] Wider { k: i16, v: i64 }
    #[repr(C)] Letter { k: char }
    #[repr(C)] Turned { matrix: [[u16; 2]; 3] }
    #[repr(C)] Flat { matrix: u16 }
    #[repr(C)] Deep { cells: [More; 2] }
    #[repr(C)] DeepLetter { cells: [Letter; 2] }
}

#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C, align(32))]
struct AlignedPoint([f64; 3]);

#[derive(Debug, PartialEq, MpiDatatype)]
#[repr(C, i64)]
enum WideEvent {
    Split(u8) = 9,
    Nothing = 0,
    Moved { far: bool } = 1,
    Charged = 2,
    New = -1,
}

#[test]
fn fields_are_matched_by_name() {
    on_ranks(2, |world| {
        let (path, other) = (scratch_dir().join("old.npy"), scratch_dir().join("new.npy"));
        write_list(world, &path, 9, cell);
        macro_rules! same_file {
            ($($name:ident)*) => {$(
                let value = |n| $name { k: cell(n).k, v: cell(n).v };
                check_list(world, &path, 9, value);
                write_list(world, &other, 9, value);
                assert_eq!(fs::read(&other).unwrap(), fs::read(&path).unwrap());
            )*};
        }
        same_file!(Packed Aligned Free Padded);
        check_list(world, &path, 9, |n| Reordered { k: cell(n).k, v: cell(n).v });
        check_list(world, &path, 9, |n| Fewer { v: cell(n).v });
        check_list(world, &path, 9, |n| Transparent { v: cell(n).v });

        assert_invalid(npy::read_list::<More>(world, &path), "no field `mass`, only `k`, `v`");
        check_list(world, &path, 9, |n| Wider { k: cell(n).k, v: cell(n).v.into() });
        assert_invalid(npy::read_list::<Letter>(world, &path), "field `k` is '<i2'");
        assert_invalid(npy::read_list::<f64>(world, &path), "element is a record of `k`, `v`");
        let longer = Block::new(&[10], &[0], &[1]).unwrap();
        let shape = "shape is (9,), but the program expects (10,)";
        assert_invalid(npy::read(world, &path, &longer, &mut [cell(0)]), shape);

        write_list(world, &path, 3, everything);
        let turned = "field `matrix` is ('<u2', (2, 3)), but the program expects";
        assert_invalid(npy::read_list::<Turned>(world, &path), turned);
        assert_invalid(npy::read_list::<Flat>(world, &path), turned);
        assert_invalid(npy::read_list::<Deep>(world, &path), "no field `cells.mass`");
        assert_invalid(npy::read_list::<DeepLetter>(world, &path), "field `cells.k` is '<i2'");

        write_list(world, &path, 5, point);
        check_list(world, &path, 5, |n| AlignedPoint(point(n)));
        assert_invalid(
            npy::read_list::<[f64; 2]>(world, &path),
            "(5, 3), but the program expects (n, 2)",
        );
        assert_invalid(npy::read_list::<f64>(world, &path), "(5, 3), but the program expects (n,)");
        assert_invalid(npy::read_list::<[char; 3]>(world, &path), "element is '<f8'");
        write_list(world, &path, 5, number);
        assert_invalid(npy::read_list::<Cell>(world, &path), "expects the fields of `Cell`");

        write_list(world, &path, 9, event);
        check_list(world, &path, 9, |n| match event(n) {
            Event::Nothing => WideEvent::Nothing,
            Event::Moved { far, .. } => WideEvent::Moved { far },
            Event::Charged(_) => WideEvent::Charged,
            Event::Split(first, _) => WideEvent::Split(first),
        });
        write_list(world, &path, 2, |_| WideEvent::New);
        check_list(world, &path, 2, |_| WideEvent::New);
    });
}
