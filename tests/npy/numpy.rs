//! Files go to NumPy and come from it, and the golden files pin the format.

use std::fs;
use std::path::{Path, PathBuf};

use launcher::{on_ranks, scratch_dir};
use mpi::traits::*;
use mpi_datatype::{Block, Field, Layout, MpiDatatype, Order, npy};

use crate::grid::{check, check_list, filled, write_list};
use crate::python;
use crate::samples::*;

const GOLDEN: [&str; 6] = ["everything", "cells", "numbers", "fortran", "points", "names"];

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/npy/golden/{name}.npy"))
}

/// Names that only a hand-written layout can have.
#[repr(C)]
struct Quoted(u8, u8);

// SAFETY: those are its two fields.
unsafe impl MpiDatatype for Quoted {
    const LAYOUT: &'static Layout = &Layout::structure::<Self>(&[
        Field::new("a'), ('b", 0, u8::LAYOUT),
        Field::new("\\\"\n\0", 1, u8::LAYOUT),
    ]);
}
mpi_datatype::impl_message_and_equivalence!(Quoted);

#[repr(C)]
struct LongName(u8);

const LONG_NAME: &str = match str::from_utf8(&[b'x'; 70_000]) {
    Ok(name) => name,
    Err(_) => unreachable!(),
};

// SAFETY: that is its field.
unsafe impl MpiDatatype for LongName {
    const LAYOUT: &'static Layout =
        &Layout::structure::<Self>(&[Field::new(LONG_NAME, 0, u8::LAYOUT)]);
}
mpi_datatype::impl_message_and_equivalence!(LongName);

#[test]
fn numpy_loads_what_three_ranks_write() {
    let file = |name: &str| scratch_dir().join(format!("{name}.npy"));
    on_ranks(3, |world| {
        let columns = |width| {
            Block::split(&[4, width], &[1, 3], world.rank()).unwrap().with_ghosts(&[1, 1]).unwrap()
        };
        // Of two columns, the last rank has none.
        for (prefix, block) in [("", columns(7)), ("thin_", columns(2))] {
            let [numbers, cells] =
                ["numbers", "cells"].map(|name| file(&format!("{prefix}{name}")));
            npy::write(world, &numbers, &block, &filled(&block, number)).unwrap();
            npy::write(world, &cells, &block, &filled(&block, cell)).unwrap();
            check(world, &numbers, &block, number);
            check(world, &cells, &block, cell);
        }
        let block = columns(7).with_order(Order::ColumnMajor);
        npy::write(world, file("fortran"), &block, &filled(&block, number)).unwrap();
        npy::write(world, file("column_major_points"), &block, &filled(&block, point)).unwrap();
        write_list(world, &file("everything"), 7, everything);
        write_list(world, &file("empty"), 0, everything);
        write_list(world, &file("points"), 5, point);
        write_list(world, &file("names"), 3, names);
        write_list(world, &file("quoted"), 1, |_| Quoted(1, 2));
        write_list(world, &file("long_header"), 1, |_| LongName(1));

        if world.rank() == 0 {
            let alone = mpi::topology::SimpleCommunicator::self_comm();
            let no_axes = Block::new(&[], &[], &[]).unwrap();
            npy::write(&alone, file("scalar"), &no_axes, &[0.5]).unwrap();
            check(&alone, &file("scalar"), &no_axes, number);
            let quoted: Vec<Quoted> = npy::read_list(&alone, file("quoted")).unwrap();
            assert!(matches!(quoted[..], [Quoted(1, 2)]));
            let long: Vec<LongName> = npy::read_list(&alone, file("long_header")).unwrap();
            assert!(matches!(long[..], [LongName(1)]));
        }
    });
    python("load.py");
    for name in GOLDEN {
        let [written, pinned] = [file(name), golden(name)].map(|path| fs::read(path).unwrap());
        // Only the names of variants have been added since version 1.
        let is_same =
            if name == "everything" { written.starts_with(&pinned) } else { written == pinned };
        assert!(is_same, "the format of {name}.npy has changed");
    }
    let [written, pinned] =
        [file("everything"), golden("version2/everything")].map(|path| fs::read(path).unwrap());
    assert!(written == pinned, "the format of the trailer has changed");
}

#[test]
fn the_golden_files_and_every_form_that_numpy_saves_are_read() {
    python("save.py");
    let forms = |name: &str| {
        let directory = scratch_dir().join(name);
        let names = crate::names_in(&directory);
        assert_eq!(names.len(), 15);
        names.into_iter().map(move |name| directory.join(name))
    };
    let file = |name: &str| scratch_dir().join(format!("{name}.npy"));
    on_ranks(2, |world| {
        let block = |global: &[usize], grid: &[usize]| {
            let block = Block::split(global, grid, world.rank()).unwrap();
            block.with_ghosts(&vec![1; global.len()]).unwrap()
        };
        check_list(world, &golden("everything"), 7, everything);
        check_list(world, &golden("points"), 5, point);
        check_list(world, &golden("names"), 3, names);
        check(world, &golden("cells"), &block(&[4, 7], &[2, 1]), cell);
        check(world, &golden("numbers"), &block(&[4, 7], &[2, 1]), number);
        check(world, &golden("fortran"), &block(&[4, 7], &[2, 1]), number);

        forms("everything").for_each(|path| check_list(world, &path, 300, everything));
        forms("points").for_each(|path| check_list(world, &path, 11, point));
        for order in [Order::RowMajor, Order::ColumnMajor] {
            let block = |global, grid| block(global, grid).with_order(order);
            let matrix = |n| [point(2 * n), point(2 * n + 1)];
            forms("cells")
                .for_each(|path| check(world, &path, &block(&[5, 4, 3], &[1, 2, 1]), cell));
            forms("numbers")
                .for_each(|path| check(world, &path, &block(&[70, 90], &[2, 1]), number));
            forms("matrices")
                .for_each(|path| check(world, &path, &block(&[4, 5], &[1, 2]), matrix));
        }
        check_list(world, &file("latin"), 4, |n| Latin { größe: number(n) });
        check_list(world, &file("names"), 4, names);
        check_list(world, &file("unnamed"), 4, |n| (n as i32, number(n)));
        check_list(world, &file("phases"), 4, |n| everything(n).phase);
        check_list(world, &file("empty"), 0, point);
    });
}

#[test]
fn a_header_tells_the_shape_and_fields() {
    on_ranks(2, |world| {
        let header = npy::read_header(world, golden("cells")).unwrap();
        assert_eq!((header.shape(), header.order()), (&[4, 7][..], Order::RowMajor));
        let fields = header.fields().iter().map(|field| (field.name(), field.dtype().code()));
        assert_eq!(Vec::from_iter(fields), [("k", Some("i2")), ("v", Some("i4"))]);
        assert_eq!(header.dtype().to_string(), "[('k', '<i2'), ('v', '<i4')]");

        let header = npy::read_header(world, golden("everything")).unwrap();
        let cells = header.fields()[8].dtype();
        assert_eq!((cells.shape(), cells.size(), cells.fields().len()), (&[2][..], 12, 2));

        let header = npy::read_header(world, golden("points")).unwrap();
        assert_eq!((header.shape(), header.fields().len()), (&[5, 3][..], 0));
        assert_eq!(npy::read_header(world, golden("fortran")).unwrap().order(), Order::ColumnMajor);
    });
}
