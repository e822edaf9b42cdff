//! Several members in one file: on any ranks, in NumPy, and under any name.

use std::fs;
use std::path::{Path, PathBuf};

use launcher::{Job, on_ranks, scratch_dir};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::{ArgumentKind, Block, MpiDatatype, Order, npy};

use crate::grid::{GHOST, filled};
use crate::samples::{Everything, cell, everything, number, point};
use crate::{assert_invalid, assert_says, names_in, python, spy};

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Clock {
    pub step: u64,
    pub time: f64,
    pub generator: [u32; 4],
}

pub const CLOCK: Clock = Clock { step: 300, time: 1.5, generator: [1, 2, 3, u32::MAX] };
pub const SETTINGS: &str = "größe = 2\n";

pub fn file(name: &str) -> PathBuf {
    scratch_dir().join(name)
}

pub fn share(comm: &SimpleCommunicator, len: usize) -> Block {
    Block::split(&[len], &[comm.size() as usize], comm.rank()).unwrap()
}

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/npy/golden/archive/state.npz")
}

/// One member of each kind. load_archives.py knows them.
pub fn write_state(comm: &SimpleCommunicator, path: &Path) {
    let ranks = comm.size() as usize;
    let columns = Block::split(&[4, 7], &[1, ranks], comm.rank()).unwrap();
    let block = columns.with_ghosts(&[1, 1]).unwrap();
    let fortran = block.with_order(Order::ColumnMajor);
    let is_first = comm.rank() == 0;

    let mut out = npy::Writer::create(comm, path).unwrap();
    out.value("clock", &Clock { step: if is_first { CLOCK.step } else { 0 }, ..CLOCK }).unwrap();
    out.array("cells", &block, &filled(&block, cell)).unwrap();
    out.array("fortran", &fortran, &filled(&fortran, number)).unwrap();
    out.list("everything", &filled(&share(comm, 7), everything)).unwrap();
    out.list::<[f64; 3]>("empty", &[]).unwrap();
    out.value("größe", &point(2)).unwrap();
    out.text("../up", "").unwrap();
    out.text("settings", if is_first { SETTINGS } else { "only rank 0's counts" }).unwrap();
    out.commit().unwrap();
}

#[track_caller]
pub fn check_state(comm: &SimpleCommunicator, path: &Path) {
    let rows = Block::split(&[4, 7], &[comm.size() as usize, 1], comm.rank()).unwrap();
    let block = rows.with_ghosts(&[2, 1]).unwrap();
    let mut saved = npy::Reader::open(comm, path).unwrap();
    assert_eq!(saved.text("settings").unwrap(), SETTINGS);
    assert_eq!(saved.text("../up").unwrap(), "");
    assert_eq!(saved.value::<Clock>("clock").unwrap(), CLOCK);
    assert_eq!(saved.value::<[f64; 3]>("größe").unwrap(), point(2));
    let mut cells = vec![cell(GHOST); block.len()];
    saved.array("cells", &block, &mut cells).unwrap();
    assert_eq!(cells, filled(&block, cell));
    let mut numbers = vec![number(GHOST); block.len()];
    saved.array("fortran", &block, &mut numbers).unwrap();
    assert_eq!(numbers, filled(&block, number));
    let list = saved.list::<Everything>("everything").unwrap();
    assert_eq!(list, filled(&share(comm, 7), everything));
    assert!(saved.list::<[f64; 3]>("empty").unwrap().is_empty());
}

#[test]
fn any_ranks_write_the_golden_file_which_any_ranks_and_numpy_read() {
    on_ranks(4, |world| {
        for ranks in [1, 3, 4] {
            let color = Color::with_value((world.rank() < ranks).into());
            let comm = world.split_by_color(color).unwrap();
            if world.rank() < ranks {
                write_state(&comm, &file(&format!("state{ranks}.npz")));
            }
            check_state(&comm, &golden());
        }
        world.barrier();
        npy::Writer::create(world, file("nothing.npz")).unwrap().commit().unwrap();
        let mut nothing = npy::Reader::open(world, file("nothing.npz")).unwrap();
        assert_invalid(nothing.text("a"), "the file has no members");
    });
    python("load_archives.py");
    for ranks in [1, 3, 4] {
        let written = fs::read(file(&format!("state{ranks}.npz"))).unwrap();
        assert!(written == fs::read(golden()).unwrap(), "the format has changed");
    }
}

#[test]
fn a_reader_tells_names_and_shapes_and_outlasts_errors_and_a_new_file() {
    on_ranks(2, |world| {
        let path = file("state.npz");
        write_state(world, &path);
        let mut saved = npy::Reader::open(world, &path).unwrap();
        let names =
            ["clock", "cells", "fortran", "everything", "empty", "größe", "../up", "settings"];
        assert_eq!(saved.names(), names);
        assert!(saved.contains("settings") && !saved.is_array("settings"));
        assert!(saved.is_array("clock") && !saved.contains("clock.npy"));
        assert_eq!(saved.header("cells").unwrap().shape(), [4, 7]);
        assert_eq!(saved.header("empty").unwrap().shape(), [0, 3]);
        assert_eq!(saved.header("clock").unwrap().fields()[2].name(), "generator");

        let absent = "member `heat`: it is absent; the file has `clock`, `cells`, `fortran`,";
        assert_invalid(saved.list::<f64>("heat"), absent);
        assert_invalid(saved.list::<u8>("settings"), "read it with `npy::Reader::text`");
        assert_invalid(saved.text("cells"), "it is not text, but an array");
        assert_invalid(saved.value::<f64>("fortran"), "(4, 7), but the program expects ()");
        assert_says(saved.array("cells", &share(world, 4), &mut [0.0; 3]), "has 3 elements");
        assert_invalid(npy::read_header(world, &path), "open it with `npy::Reader`");

        npy::write_list(world, &path, &[1.0]).unwrap();
        assert_invalid(npy::Reader::open(world, &path), "it is a .npy file");
        assert_eq!(saved.value::<Clock>("clock").unwrap(), CLOCK);
    });
}

#[test]
fn a_name_stays_a_name() {
    let long = "é".repeat(8 << 10);
    let names = [
        "",
        "a/b",
        "../x",
        "/etc/x",
        "a\\..\\..\\b",
        "C:x",
        "<&\">",
        "a\0b",
        "a\nb",
        ".",
        "..",
        "d/",
        "a",
        "a.npy",
        "%",
        "..%2Fx",
        "%2E%2E%2Fx",
        "100%",
        "T (K): mean",
        "温度",
        &long,
    ];
    on_ranks(2, |world| {
        let directory = file("out");
        fs::create_dir_all(&directory).unwrap();
        let mut values = npy::Writer::create(world, directory.join("values.npz")).unwrap();
        let mut texts = npy::Writer::create(world, directory.join("texts.npz")).unwrap();
        for (nth, name) in names.iter().enumerate() {
            values.value(name, &nth).unwrap();
            texts.text(name, &nth.to_string()).unwrap();
        }
        values.commit().unwrap();
        texts.commit().unwrap();
        assert_eq!(names_in(&directory), ["texts.npz", "values.npz"]);

        let mut values = npy::Reader::open(world, directory.join("values.npz")).unwrap();
        let mut texts = npy::Reader::open(world, directory.join("texts.npz")).unwrap();
        assert!(values.names() == names && texts.names() == names);
        for (nth, name) in names.iter().enumerate() {
            assert_eq!(values.value::<usize>(name).unwrap(), nth);
            assert_eq!(texts.text(name).unwrap(), nth.to_string());
        }

        let mut out = npy::Writer::create(world, file("long.npz")).unwrap();
        let error = out.value(&format!("{long}x"), &1).unwrap_err();
        assert_eq!(error.argument_kind(), Some(ArgumentKind::TooLarge));
        assert!(error.to_string().len() < 400, "{error}");
    });
    python("load_names.py");
}

/// Two hosts that write to one page may overwrite each other.
#[test]
fn several_blocks_a_rank_are_written_and_each_stripe_of_the_file_has_one_writer() {
    Job::ranks(3).tuned("stripe_bytes=4096").run(|world| {
        let patch =
            |nth| Block::split(&[60, 50], &[6, 1], nth).unwrap().with_ghosts(&[1, 1]).unwrap();
        let blocks = [patch(world.rank()), patch(world.rank() + 3)];
        let data = Vec::from_iter(blocks.iter().flat_map(|block| filled(block, number)));
        let list = filled(&share(world, 3000), cell);
        let transfers = spy::transfers(|| {
            let mut out = npy::Writer::create(world, file("state.npz")).unwrap();
            out.array("heat", &blocks, &data).unwrap();
            out.list("cells", &list).unwrap();
            out.value("clock", &CLOCK).unwrap();
            out.array("again", &blocks, &data).unwrap();
            out.commit().unwrap();
        });
        let pages =
            |it: &spy::Transfer| it.offset / 4096..(it.offset + it.len as u64).div_ceil(4096);
        let mut own = Vec::from_iter(transfers.iter().flat_map(pages));
        own.sort_unstable();
        own.dedup();
        assert!(own.len() > 2);
        let mut all =
            mpi_datatype::MessageCommunicator::all_gather_messages(world, &own).unwrap().concat();
        all.sort_unstable();
        assert!(all.windows(2).all(|pair| pair[0] != pair[1]), "{all:?}");

        let mut saved = npy::Reader::open(world, file("state.npz")).unwrap();
        for name in ["again", "heat"] {
            let mut found = vec![number(GHOST); data.len()];
            saved.array(name, &blocks, &mut found).unwrap();
            assert_eq!(found, data);
        }
        assert_eq!(saved.list::<crate::samples::Cell>("cells").unwrap(), list);
    });
}
