//! Any path that the system accepts, and what is found there.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use launcher::{on_ranks, scratch_dir};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::npy;

use crate::grid::{check_list, write_list};
use crate::samples::number;
use crate::{assert_file_error, names_in};

#[test]
#[cfg(target_os = "linux")]
fn odd_paths_links_and_permissions() {
    on_ranks(2, |world| {
        let directory = scratch_dir().join("out");
        let once = |action: &dyn Fn()| {
            world.barrier();
            if world.rank() == 0 {
                action();
            }
            world.barrier();
        };
        once(&|| fs::create_dir(&directory).unwrap());
        env::set_current_dir(&directory).unwrap();
        let round_trip = |path: &Path, len| {
            write_list(world, path, len, number);
            check_list(world, path, len, number);
        };
        let long = format!("{0}/{0}/{0}.npy", "long".repeat(60));
        let names = ["f", "12:30:00.npy", "ufs:x.npy", "run:1/a b%s.npy", "größe.npy", &long];
        for name in names.map(OsStr::new).into_iter().chain([OsStr::from_bytes(b"\xff/\xfe.npy")]) {
            let path = Path::new(name);
            once(&|| fs::create_dir_all(path.parent().unwrap()).unwrap());
            round_trip(path, 5);
            assert!(path.is_file());
        }

        // A link stays a link, even if nothing is there yet.
        let (link, real) = (Path::new("run:1/latest.npy"), Path::new("real.npy"));
        once(&|| symlink("../real.npy", link).unwrap());
        round_trip(link, 3);
        let mode = || fs::metadata(real).unwrap().permissions().mode() & 0o7777;
        once(&|| fs::write("ordinary", "").unwrap());
        assert_eq!(mode(), fs::metadata("ordinary").unwrap().permissions().mode() & 0o7777);
        once(&|| fs::set_permissions(real, Permissions::from_mode(0o640)).unwrap());
        round_trip(link, 4);
        check_list(world, real, 4, number);
        assert!(link.is_symlink() && mode() == 0o640);

        once(&|| {
            symlink("loop", "loop").unwrap();
            assert!(Command::new("mkfifo").arg("pipe").status().unwrap().success());
        });
        let before = names_in(&directory);
        for (path, kind, text) in [
            ("missing/state.npy", ErrorKind::NotFound, "missing"),
            ("run:1", ErrorKind::IsADirectory, "directory"),
            ("real.npy/state.npy", ErrorKind::NotADirectory, "directory"),
            ("pipe", ErrorKind::InvalidInput, "not a regular file"),
            ("nul\0.npy", ErrorKind::InvalidInput, "NUL"),
        ] {
            assert_file_error(npy::write_list(world, path, &[1.0]), kind, text);
            assert_file_error(npy::read_list::<f64>(world, path), kind, text);
        }
        crate::assert_says(npy::write_list(world, "loop", &[1.0]), "symbolic links");
        assert_eq!(names_in(&directory), before);

        // A relative path means what it does on rank 0.
        if world.rank() == 1 {
            env::set_current_dir("run:1").unwrap();
        }
        round_trip(Path::new("relative.npy"), 6);
        assert!(directory.join("relative.npy").is_file());
        env::set_current_dir(scratch_dir()).unwrap();
        once(&|| fs::remove_dir_all(&directory).unwrap());
    });
}

/// As on a `/tmp` that each host has to itself.
#[test]
#[cfg(target_os = "linux")]
fn ranks_that_find_different_files_under_one_name_get_an_error() {
    on_ranks(3, |world| {
        let own = scratch_dir().join(if world.rank() == 2 { "there" } else { "here" });
        fs::create_dir_all(&own).unwrap();
        env::set_current_dir(&own).unwrap();
        let path = Path::new("/proc/self/cwd/state.npy");
        let save_alone = |rank| {
            if world.rank() == rank {
                npy::write_list(&SimpleCommunicator::self_comm(), path, &[rank; 6]).unwrap();
                fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            }
            world.barrier();
        };
        // It is not `NotFound`, on which a program would start afresh.
        let (kind, text) = (ErrorKind::InvalidInput, "all ranks must see the same directory");
        for rank in [0, 2] {
            save_alone(rank);
            assert_file_error(npy::read_list::<i32>(world, path), kind, text);
            assert_file_error(npy::read_header(world, path), kind, "on rank 2");
        }
        let before = fs::read(path).unwrap();
        assert_file_error(npy::write_list(world, path, &[7]), kind, text);
        assert_eq!(names_in(&own), ["state.npy"]);
        assert_eq!(fs::read(path).unwrap(), before);
    });
}
