//! Archives as NumPy saves them and zip tools repack them, and those that cannot be read.

use std::io::ErrorKind::{FileTooLarge, InvalidData, NotFound};

use launcher::Job;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, npy};

use crate::archives::{check_state, file, share};
use crate::grid::{GHOST, filled};
use crate::samples::{Cell, cell, number, point};
use crate::{assert_file_error, assert_invalid, names_in, python, spy};

#[test]
fn what_numpy_saves_and_zip_tools_repack_is_read_or_refused_in_bounded_memory() {
    python("save_archives.py");
    Job::ranks(2).tuned("stripe_bytes=16384").run(|world| {
        for (directory, count) in [("forms", 11), ("repacked", 9)] {
            let names = names_in(&file(directory));
            assert_eq!(names.len(), count);
            for name in names {
                eprintln!("reading {directory}/{name}");
                let path = file(directory).join(name);
                if directory == "forms" {
                    check_form(world, &path)
                } else {
                    check_state(world, &path)
                }
            }
        }
        check_names(world);
        let largest = spy::largest_allocation(|| check_refusals(world));
        assert!(largest < 1 << 20, "{largest} bytes were allocated at once");
    });
}

fn check_form(world: &SimpleCommunicator, path: &std::path::Path) {
    let mut saved = npy::Reader::open(world, path).unwrap();
    assert_invalid(saved.list::<f64>("objects"), "member `objects`: its header describes Python");
    let columns = Block::split(&[70, 90], &[1, 2], world.rank()).unwrap();
    let corner = Block::new(&[70, 90], &[60, 80], &[3, 2 * world.rank() as usize]).unwrap();
    for block in [columns.with_ghosts(&[1, 1]).unwrap(), corner] {
        for name in ["heat", "fortran"] {
            let mut data = vec![number(GHOST); block.len()];
            saved.array(name, &block, &mut data).unwrap();
            assert!(data == filled(&block, number));
        }
    }
    assert!(saved.list::<[f64; 3]>("points").unwrap() == filled(&share(world, 2000), point));
    assert!(saved.list::<Cell>("cells").unwrap() == filled(&share(world, 900), cell));
    let wide = saved.value::<[[f64; 40]; 40]>("wide").unwrap();
    assert!(wide.as_flattened().iter().copied().eq((0..1600).map(number)));
    assert_eq!(saved.value::<u32>("step").unwrap(), 300);
    assert_eq!(saved.value::<f32>("温度").unwrap(), 0.5);
    assert_eq!(saved.text("note").unwrap(), "größe 温度");
    assert_eq!(saved.text("bytes").unwrap(), "plain");
    assert!(!saved.contains("old/"));
}

fn check_names(world: &SimpleCommunicator) {
    let mut both = npy::Reader::open(world, file("both.npz")).unwrap();
    assert_eq!(both.names(), ["a.npy", "a", "run/a", "latin"]);
    assert_eq!(both.value::<f64>("a.npy").unwrap(), 1.5);
    assert_eq!(both.value::<f64>("run/a").unwrap(), 2.5);
    assert_eq!(both.text("a").unwrap(), "text");
    assert_invalid(both.text("latin"), "not UTF-8");
    // Each is escaped 30,000 times over, and only the last of those is undone.
    assert_eq!(npy::Reader::open(world, file("escapes.npz")).unwrap().names()[0].len(), 60_002);
    assert_eq!(npy::Reader::open(world, file("code_page.npz")).unwrap().names(), ["grö"]);
}

fn check_refusals(world: &SimpleCommunicator) {
    let open = |name: &str| npy::Reader::open(world, file(&format!("{name}.npz")));
    for (name, kind, text) in [
        ("missing", NotFound, "missing.npz"),
        ("bzip2", InvalidData, "pack it again with deflate"),
        ("encrypted", InvalidData, "it is encrypted"),
        ("short_member", InvalidData, "takes 40000 bytes, but only 39999 follow"),
        ("beyond_the_end", InvalidData, "it claims 1879048192 bytes"),
        ("wrong_crc", InvalidData, "its CRC-32 is"),
        ("claims_gigabytes", InvalidData, "it claims 4026531840 bytes"),
        ("claims_more", InvalidData, "inflates to less than it claims"),
        ("claims_less", InvalidData, "inflates to more than the 40128 bytes"),
        ("cut_stream", InvalidData, "do not inflate"),
        ("garbled", InvalidData, "it is damaged"),
        ("huge", FileTooLarge, "inflates to 5368709248 bytes, and the limit is 4294967296"),
        ("many", FileTooLarge, "100001 members, and the limit is 100000"),
        ("long_names", FileTooLarge, "past the limit of 16777216 bytes"),
    ] {
        assert_file_error(open(name).and_then(|mut it| it.list::<f64>("a")).map(drop), kind, text);
    }
    assert_eq!(open("huge").unwrap().header("a").unwrap().shape(), [5 << 27]);
    assert_file_error(open("long_text").unwrap().text("a"), FileTooLarge, "the limit for text");
    let planes = open("many_planes").unwrap().list::<[u8; 1025]>("a");
    assert_file_error(planes.map(drop), FileTooLarge, "save it in C order");

    // A few cells of 8 MiB, which are all inflated and checked.
    let few = Block::new(&[1 << 20], &[1000 + 900_000 * world.rank() as usize], &[2]).unwrap();
    let mut data = [1.0; 2];
    open("zeros").unwrap().array("a", &few, &mut data).unwrap();
    assert_eq!(data, [0.0; 2]);
    let strict = npy::ReadOptions::new().largest_inflated(8 << 20);
    let outcome = strict.open(world, file("zeros.npz")).unwrap().array("a", &few, &mut data);
    assert_file_error(outcome, FileTooLarge, "`npy::ReadOptions::largest_inflated`");
}
