//! Files, values, types and blocks that cannot be used.

use std::fs;

use launcher::{is_rank, on_ranks, scratch_dir};
use mpi::traits::*;
use mpi_datatype::{ArgumentKind, Block, MpiDatatype, npy};

use crate::grid::{check_list, write_list};
use crate::samples::{Cell, Everything, Phase, number};
use crate::{assert_invalid, assert_says, names_in, python, spy};

/// A file of version 2 with 64 bytes after its header.
fn with_header(text: &str) -> Vec<u8> {
    [b"\x93NUMPY\x02\0", &(text.len() as u32).to_le_bytes()[..], text.as_bytes(), &[0; 64]].concat()
}

fn with(descr: &str, shape: &str) -> Vec<u8> {
    with_header(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n"))
}

fn damaged_files() -> Vec<(Vec<u8>, &'static str)> {
    let good = with("'<f8'", "(8,)");
    let nested = |depth, core| format!("{}{core}{}", "[('a', ".repeat(depth), ")]".repeat(depth));
    let mut files = vec![
        (good[..good.len() - 1].to_vec(), "takes 64 bytes, but only 63 follow"),
        (with("'<f8'", "(1000000000000,)"), "takes 8000000000000 bytes"),
        (with("'<f8'", "(4294967296, 4294967296)"), "more than a file can hold"),
        (with("'<f8'", "(0, 4294967296, 4294967296)"), "more than a file can hold"),
        (with("'<f8'", "(-1,)"), "not a tuple of lengths"),
        (with("'<f8'", "(1.5,)"), "not a tuple of lengths"),
        (with("'<f8'", &format!("({},)", "9".repeat(100_000))), "over 40 characters"),
        (with("'<f8'", &format!("({})", "1,".repeat(65))), "more than 64 axes"),
        (with("'<x8'", "(1,)"), "unknown dtype '<x8'"),
        (with("'é'", "(1,)"), "unknown dtype"),
        (with("'|V99999999999'", "(0,)"), "NumPy's limit"),
        (with("[('a', '<f8', (4294967296, 4294967296))]", "(1,)"), "NumPy's limit"),
        (with("[('a', '<f8'), ('a', '<f8')]", "(1,)"), "two fields named `a`"),
        (with("[(1, 2)]", "(1,)"), "not a dtype"),
        (with("__import__('os')", "(1,)"), "not a well-formed"),
        (with(&nested(20_000, "'<f8'"), "(1,)"), "more than 100 deep"),
        (with(&nested(49, "?"), "(1,)"), "not a well-formed"),
        (with(&nested(49, "'<f8'"), "(1,)"), "element is a record of `a`"),
        (with_header("{'descr': '<f8', 'shape': (1,)}"), "lacks `fortran_order`"),
        (with_header("[1, 2]"), "lacks `descr`"),
        (with_header(&" ".repeat(1 << 20)), "longer than 262144 bytes"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(), "cut short"),
        (b"\x93NUMPY\x04\0\0\0\0\0".to_vec(), "version 4.0"),
        (b"\x93NUMPY\x03\0\x01\0\0\0\xff".to_vec(), "not UTF-8"),
    ];
    files.extend([0, 3, 7, 8, 9, 11, 30].map(|len| (good[..len].to_vec(), "cut short")));
    files
}

#[derive(Debug, MpiDatatype)]
#[mpi(validate = "Self::check")]
#[repr(C)]
struct Direction([f64; 2]);

impl Direction {
    fn check(&self) -> Result<(), &'static str> {
        if self.0[0].hypot(self.0[1]) <= 1.0 { Ok(()) } else { Err("too long") }
    }
}

#[test]
fn damaged_files_and_invalid_values_are_refused() {
    python("spoil.py");
    let (file, damaged) = (|name: &str| scratch_dir().join(name), damaged_files());
    if !is_rank() {
        for (nth, (bytes, _)) in damaged.iter().enumerate() {
            fs::write(file(&format!("{nth}.npy")), bytes).unwrap();
        }
        // As Python 2 and other programs have written them.
        let old = "{\"shape\":(8L,),\r\n \"fortran_order\":False,\"descr\":\"f8\"}";
        fs::write(file("old.npy"), with_header(old)).unwrap();
    }
    on_ranks(2, |world| {
        let largest = spy::largest_allocation(|| {
            for (nth, (_, text)) in damaged.iter().enumerate() {
                assert_invalid(npy::read_list::<f64>(world, file(&format!("{nth}.npy"))), text);
            }
        });
        assert!(largest < 4 << 20, "a refusal allocated {largest} bytes");
        check_list(world, &file("old.npy"), 8, |_| 0.0);
        for (name, text) in [
            ("objects.npy", "Python objects"),
            ("object_field.npy", "Python objects"),
            ("archive.npz", "such as a .npz"),
            ("compressed.npz", "such as a .npz"),
            ("text.csv", "does not start as a .npy file"),
        ] {
            assert_invalid(npy::read_list::<Cell>(world, file(name)), text);
            assert_invalid(npy::read_header(world, file(name)), text);
        }

        for (name, text) in [
            ("flag.npy", "at `[998].flag`, 2 is not a valid `bool`"),
            ("id.npy", "at `[0].id`, 0 is not a valid `NonZero<u64>`"),
            ("letter.npy", "at `[500].letter`, 55296 is not a valid `char`"),
            ("phase.npy", "at `[3].phase`, -1 is not a valid `Phase`"),
            ("tag.npy", "at `[700].events[1]`, 3 is not a valid `Event`"),
            ("far.npy", "at `[5].events[0].Moved.far`, 9 is not a valid `bool`"),
            ("unused.npy", "at `[4].events[0]`, the tag 0 chooses `Event::Nothing`, but there are"),
        ] {
            assert_invalid(npy::read_list::<Everything>(world, file(name)), text);
        }
        let wide = "at `[1]`, 65836 is not a valid `Phase`";
        assert_invalid(npy::read_list::<Phase>(world, file("wide_phase.npy")), wide);

        for name in ["directions.npy", "directions_fortran.npy"] {
            let text = "at `[2]`, not a valid `Direction`: too long";
            assert_invalid(npy::read_list::<Direction>(world, file(name)), text);
        }

        let block = Block::split(&[4, 5], &[2, 1], world.rank()).unwrap();
        let mut flags = vec![[true; 2]; block.len()];
        assert_invalid(
            npy::read(world, file("flags.npy"), &block, &mut flags),
            "at `[3, 1][1]`, 7",
        );
        // SAFETY: a `bool` is an initialised byte.
        let byte = |flag: &bool| unsafe { std::ptr::from_ref(flag).cast::<u8>().read_volatile() };
        assert!(flags.as_flattened().iter().all(|flag| byte(flag) <= 1));
    });
}

#[derive(Equivalence)]
struct Foreign(u32);

#[derive(MpiDatatype)]
#[repr(C)]
struct Opaque {
    #[mpi(equivalence)]
    hidden: Foreign,
}

#[derive(MpiDatatype)]
#[repr(u8)]
#[allow(non_camel_case_types, dead_code)]
enum Clash {
    tag(u8),
}

#[test]
fn bad_arguments_fail_on_every_rank_and_write_nothing() {
    on_ranks(2, |world| {
        let (directory, rank) = (scratch_dir().join("out"), world.rank() as usize);
        fs::create_dir_all(&directory).unwrap();
        let path = directory.join("state.npy");
        let write = |global: usize, start: usize, len: usize| {
            let block = Block::new(&[2, global], &[0, start], &[2, len]).unwrap();
            npy::write(world, &path, &block, &vec![0.0; block.len()])
        };
        assert_says(write(4, rank, 2), "the cell at [0, 1] has two owners");
        assert_says(write(4, 3 * rank, 1), "the blocks hold 4 of the 8 cells");
        assert_says(write(4 + rank, 2 * rank, 2), "[2, 5]");
        let block = Block::split(&[4], &[2], rank).unwrap();
        assert_says(npy::write(world, &path, &block, &vec![0.0; 2 + rank]), "has 3 elements");
        assert_says(npy::read(world, &path, &block, &mut vec![0.0; 2 + rank]), "has 3 elements");
        let many_axes = Block::split(&[1; 33], &[&[2][..], &[1; 32]].concat(), rank).unwrap();
        assert_says(npy::write(world, &path, &many_axes, &vec![0_u8; many_axes.len()]), "32 axes");

        let own_path = directory.join(format!("state{rank}.npy"));
        let outcome = npy::write_list(world, &own_path, &[1.0]);
        assert_eq!(outcome.clone().unwrap_err().argument_kind(), Some(ArgumentKind::RanksDiffer));
        assert_says(outcome, "state1.npy");
        assert_says(npy::read_list::<f64>(world, &own_path), "state1.npy");
        let outcome = match rank {
            0 => npy::write_list(world, &path, &[1.0]),
            _ => npy::write_list(world, &path, &[1_u64]),
        };
        assert_eq!(outcome.unwrap_err().argument_kind(), Some(ArgumentKind::RanksDiffer));
        let outcome = match rank {
            0 => npy::write_list(world, &path, &[1.0]),
            _ => npy::read_list::<f64>(world, &path).map(drop),
        };
        assert_eq!(outcome.unwrap_err().argument_kind(), Some(ArgumentKind::RanksDiffer));

        assert_says(npy::write_list(world, &path, &[Opaque { hidden: Foreign(1) }]), "`hidden`");
        assert_says(npy::read_list::<Opaque>(world, &path).map(drop), "`hidden`");
        assert_says(npy::write_list(world, &path, &[()]), "has no bytes");
        assert_says(npy::write_list(world, &path, &[Clash::tag(1)]), "two fields named `tag`");
        assert_eq!(names_in(&directory), [""; 0]);

        world.barrier();
        write_list(world, &path, 3, number);
        check_list(world, &path, 3, number);
    });
}
