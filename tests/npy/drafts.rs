//! A killed job's draft goes, and a live job's stays.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use launcher::{Job, on_ranks, scratch_dir};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::npy;

use crate::faults::{directory, on_rank, target, write_grid};
use crate::grid::{check_list, write_list};
use crate::samples::number;
use crate::spy::Hook;
use crate::{assert_invalid, names_in};

const HOUR: Duration = Duration::from_secs(3600);

fn drafts() -> Vec<PathBuf> {
    let names = names_in(&directory()).into_iter().filter(|name| name.ends_with(".partial"));
    names.map(|name| directory().join(name)).collect()
}

fn make_older(path: &Path, age: Duration) {
    File::open(path).unwrap().set_modified(SystemTime::now() - age).unwrap();
}

#[test]
fn a_killed_job_leaves_the_previous_file_and_the_next_write_removes_its_draft() {
    let die: Hook = |round| {
        if round == 1 {
            eprintln!("dying in the second round");
            // SAFETY: this ends our own process.
            unsafe { libc::raise(libc::SIGKILL) };
        }
        None
    };
    Job::ranks(2).untuned().expect_abort("dying in the second round").run(|world| {
        write_list(world, &target(), 10, number);
        _ = on_rank(world, 1, die, || write_grid(world, true));
    });
    on_ranks(2, |world| {
        check_list(world, &target(), 10, number);
        assert_invalid(npy::read_header(world, &drafts()[0]), "does not start as");
        // A program that has the step in the name may never write that one again.
        write_list(world, &directory().join("later.npy"), 11, number);
        assert_eq!(names_in(&directory()), ["later.npy", "state.npy"]);
    });
}

#[test]
fn a_live_job_keeps_its_draft_however_old() {
    let another_job_writes: Hook = |round| {
        if round == 0 {
            let live = drafts();
            assert_eq!(live.len(), 1);
            for age in [Duration::ZERO, 1000 * HOUR] {
                make_older(&live[0], age);
                write_list(&SimpleCommunicator::self_comm(), &target(), 0, number);
                assert_eq!(drafts(), live);
            }
        }
        None
    };
    Job::ranks(2).untuned().run(|world| {
        on_rank(world, 1, another_job_writes, || write_list(world, &target(), 400_000, number));
        check_list(world, &target(), 400_000, number);
    });
}

/// Its lock may not reach this host, so only time tells.
#[test]
fn another_host_s_draft_stays_until_it_is_a_day_old_and_unlocked() {
    on_ranks(1, |world| {
        let draft = directory().join(".state.npy.draft-a1B2c3.partial");
        fs::write(&draft, "draft 0123456789abcdef\n").unwrap();
        let stays = |age| {
            make_older(&draft, age);
            write_list(world, &target(), 1, number);
            draft.exists()
        };
        assert!(stays(Duration::ZERO) && stays(23 * HOUR));
        let holder = File::open(&draft).unwrap();
        holder.lock().unwrap();
        assert!(stays(25 * HOUR));
        drop(holder);
        assert!(!stays(25 * HOUR));
    });
}

#[test]
fn nothing_but_a_draft_is_removed() {
    on_ranks(1, |world| {
        let names = [".a.abcdef.partial", "a.draft-abcdef.partial", ".a.draft-of-mine.partial"];
        let precious = scratch_dir().join("precious");
        for path in names.map(|name| directory().join(name)).iter().chain([&precious]) {
            fs::write(path, "kept").unwrap();
            make_older(path, 1000 * HOUR);
        }
        std::os::unix::fs::symlink(&precious, directory().join(".a.draft-abcdef.partial")).unwrap();
        write_list(world, &target(), world.size() as usize, number);
        assert!(drafts().len() == 4 && precious.exists());
    });
}
