//! Whatever stops a read or a write, every rank hears of it, and the previous file stays whole.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use launcher::{Job, on_ranks, scratch_dir};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Error, Result, npy};

use crate::grid::{check_list, write_list};
use crate::samples::number;
use crate::spy::{self, Hook};
use crate::{assert_file_error, assert_invalid, assert_says, names_in};

pub fn directory() -> PathBuf {
    let directory = scratch_dir().join("out");
    fs::create_dir_all(&directory).unwrap();
    directory
}

pub fn target() -> PathBuf {
    directory().join("state.npy")
}

/// Makes this process's writes fail beyond `bytes` into any file, as on a full disk.
pub fn limit_files_to(bytes: libc::rlim_t) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: neither call keeps a pointer.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit), 0);
    }
}

/// From now on, a system call fails with `errno` on this thread.
#[cfg(target_os = "linux")]
pub fn refuse_call(number: libc::c_long, errno: i32) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 1, number as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ERRNO | errno as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the kernel copies the program.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64), 0);
        assert_eq!(
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as u64, &program),
            0
        );
    }
}

/// Several stripes for each rank.
fn grid(world: &SimpleCommunicator, columns: bool) -> Block {
    let ranks = world.size() as usize;
    let grid = if columns { [1, ranks] } else { [ranks, 1] };
    Block::split(&[800 * ranks, 500], &grid, world.rank()).unwrap()
}

pub fn write_grid(world: &SimpleCommunicator, columns: bool) -> Result<()> {
    let block = grid(world, columns);
    npy::write(world, target(), &block, &vec![1.5; block.len()])
}

/// Runs `body`, with `hook` on one rank only.
pub fn on_rank<V>(
    world: &SimpleCommunicator,
    rank: i32,
    hook: Hook,
    body: impl FnOnce() -> V,
) -> V {
    if world.rank() == rank { spy::with_hook(hook, body) } else { body() }
}

/// Has the settings under which MPI's own collective I/O loses an error, or hangs on one.
fn on_each_setting(ranks: usize, body: impl Fn(&SimpleCommunicator)) {
    for algorithm in ["dynamic_gen2", "vulcan"] {
        Job::ranks(ranks).untuned().env("OMPI_MCA_fcoll", algorithm).timeout_secs(60).run(&body);
    }
}

#[track_caller]
fn assert_failed_cleanly(world: &SimpleCommunicator, outcome: Result<()>, text: &str) {
    assert!(matches!(outcome, Err(Error::File { action: "write", .. })), "{outcome:?}");
    assert_says(outcome, text);
    // With no barrier: a rank that has its error sees the directory as it stays.
    assert_eq!(names_in(&directory()), ["state.npy"]);
    world.barrier();
    check_list(world, &target(), 10, number);
}

pub const FIRST_FAILS: Hook = |nth| (nth == 0).then_some(libc::EIO);
pub const SECOND_FAILS: Hook = |nth| (nth == 1).then_some(libc::EIO);

#[test]
fn one_failed_write_or_sync_is_an_error_on_every_rank() {
    on_each_setting(4, |world| {
        write_list(world, &target(), 10, number);
        for columns in [true, false] {
            for (rank, hook) in [(0, SECOND_FAILS), (3, FIRST_FAILS)] {
                let outcome = on_rank(world, rank, hook, || write_grid(world, columns));
                assert_failed_cleanly(world, outcome, "Input/output error");
            }
        }
        // A network file system reports a lost write only now.
        spy::SYNC_ERROR.set((world.rank() == 2).then_some(libc::EIO));
        assert_failed_cleanly(world, write_grid(world, true), "on rank 2, Input/output error");
    });
}

#[test]
fn one_failed_read_is_an_error_on_every_rank() {
    on_each_setting(4, |world| {
        write_grid(world, true).unwrap();
        for columns in [true, false] {
            for (rank, hook) in [(0, SECOND_FAILS), (3, FIRST_FAILS)] {
                let block = grid(world, columns).with_ghosts(&[1, 1]).unwrap();
                let mut data = vec![-1.0; block.len()];
                let outcome =
                    on_rank(world, rank, hook, || npy::read(world, target(), &block, &mut data));
                assert_says(outcome, "Input/output error");
                assert!(data.iter().all(|&value| value == -1.0 || value == 1.5));
            }
        }
        write_list(world, &target(), 400_000, number);
        let outcome = on_rank(world, 1, FIRST_FAILS, || npy::read_list::<f64>(world, target()));
        assert_says(outcome.map(drop), "on rank 1, Input/output error");
    });
}

#[test]
fn an_interrupted_call_is_made_again() {
    let interrupt: Hook = |nth| (nth % 2 == 0).then_some(libc::EINTR);
    on_ranks(2, |world| {
        spy::with_hook(interrupt, || write_list(world, &target(), 400_000, number));
        spy::with_hook(interrupt, || check_list(world, &target(), 400_000, number));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_leaves_the_previous_file_and_no_other() {
    Job::ranks(3).untuned().run(|world| {
        write_list(world, &target(), 10, number);
        if world.rank() == 1 {
            limit_files_to(1 << 20);
        }
        let outcome = write_grid(world, true);
        limit_files_to(libc::RLIM_INFINITY);
        assert_file_error(outcome.clone(), ErrorKind::FileTooLarge, "on rank 1");
        assert_failed_cleanly(world, outcome, "ulimit -f");

        refuse_call(libc::SYS_fallocate, libc::ENOSPC);
        let outcome = write_grid(world, true);
        assert_file_error(outcome.clone(), ErrorKind::StorageFull, "state.npy");
        assert_failed_cleanly(world, outcome, "No space left");

        // Where space cannot be reserved, it may run out and come back, leaving a hole.
        refuse_call(libc::SYS_fallocate, libc::EOPNOTSUPP);
        let full_once: Hook = |nth| (nth == 0).then_some(libc::ENOSPC);
        for columns in [false, true] {
            let outcome = on_rank(world, 1, full_once, || write_grid(world, columns));
            assert_failed_cleanly(world, outcome, "No space left");
        }
        write_grid(world, true).unwrap();
    });
}

#[test]
fn a_file_that_changes_while_it_is_read_is_refused() {
    fn open() -> fs::File {
        fs::File::options().write(true).open(target()).unwrap()
    }
    let cut: Hook = |_| {
        open().set_len(1000).unwrap();
        None
    };
    // As `numpy.save` does, which writes into the file that is there.
    let rewrite: Hook = |_| {
        open().write_all(b"\x93").unwrap();
        None
    };
    on_ranks(3, |world| {
        for (len, hook) in [(3000, cut), (300_000, cut), (3000, rewrite)] {
            write_list(world, &target(), len, number);
            if world.rank() == 0 {
                open().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            }
            let outcome = on_rank(world, 0, hook, || npy::read_list::<f64>(world, target()));
            assert_invalid(outcome.map(drop), "while it was being read");
        }
    });
}
