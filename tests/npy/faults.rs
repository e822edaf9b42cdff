//! Whatever stops a write, the previous file stays whole.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::{fs, process};

use launcher::{Job, on_ranks, scratch_dir};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Error, Result, npy};

use crate::blocks::on_each_io;
use crate::grid::{check_list, write_list};
use crate::samples::number;
use crate::{assert_file_error, assert_invalid, names_in, spy};

fn directory() -> PathBuf {
    let directory = scratch_dir().join("out");
    fs::create_dir_all(&directory).unwrap();
    directory
}

fn target() -> PathBuf {
    directory().join("state.npy")
}

/// Makes this process's writes fail beyond `bytes` into any file, as on a full disk.
fn limit_files_to(bytes: libc::rlim_t) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: neither call keeps a pointer.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit), 0);
    }
}

/// From now on, `fallocate` fails with `errno` on this thread.
#[cfg(target_os = "linux")]
fn refuse_reservations(errno: i32) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 1, libc::SYS_fallocate as u32),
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

/// Writes several rounds of columns or rows, and calls `hook` before each.
fn write_grid(world: &SimpleCommunicator, columns: bool, hook: Option<fn(usize)>) -> Result<()> {
    let ranks = world.size() as usize;
    let grid = if columns { [1, ranks] } else { [ranks, 1] };
    let block = Block::split(&[1100 * ranks, 500], &grid, world.rank()).unwrap();
    let mut outcome = Ok(());
    spy::BEFORE_TRANSFER.set(hook);
    spy::transfer_sizes(|| outcome = npy::write(world, target(), &block, &vec![1.5; block.len()]));
    spy::BEFORE_TRANSFER.set(None);
    limit_files_to(libc::RLIM_INFINITY);
    outcome
}

#[track_caller]
fn assert_failed_cleanly(world: &SimpleCommunicator, outcome: Result<()>) {
    assert!(matches!(outcome, Err(Error::File { action: "write", .. })), "{outcome:?}");
    // With no barrier: a rank that has its error sees the directory as it stays.
    assert_eq!(names_in(&directory()), ["state.npy"]);
    world.barrier();
    check_list(world, &target(), 10, number);
}

/// Open MPI's own MPI-IO reports these writes as successes, or from three ranks on, hangs in them.
#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_leaves_the_previous_file_and_no_other() {
    let from_the_second_round: fn(usize) = |round| {
        if round == 1 {
            limit_files_to(1 << 20);
        }
    };
    let in_the_first_round: fn(usize) =
        |round| limit_files_to(if round == 0 { 1 << 20 } else { libc::RLIM_INFINITY });
    for ranks in [2, 3] {
        on_each_io(ranks, |world| {
            write_list(world, &target(), 10, number);
            if world.rank() == 1 {
                limit_files_to(1 << 20);
            }
            let outcome = write_grid(world, true, None);
            assert_file_error(outcome.clone(), ErrorKind::FileTooLarge, "ulimit -f");
            assert_failed_cleanly(world, outcome);
            // Space that was reserved does not run out, but a disk may still fail.
            for columns in [false, true].into_iter().filter(|_| ranks == 2) {
                assert_failed_cleanly(
                    world,
                    write_grid(world, columns, Some(from_the_second_round)),
                );
            }

            refuse_reservations(libc::ENOSPC);
            let outcome = write_grid(world, true, None);
            assert_file_error(outcome.clone(), ErrorKind::StorageFull, "No space left");
            assert_failed_cleanly(world, outcome);

            // Where space cannot be reserved, it may run out and come back, leaving a hole.
            refuse_reservations(libc::EOPNOTSUPP);
            for columns in [false, true] {
                assert_failed_cleanly(world, write_grid(world, columns, Some(in_the_first_round)));
            }
            write_grid(world, true, None).unwrap();
            write_list(world, &target(), 10, number);
        });
    }
}

#[test]
fn a_killed_rank_leaves_the_previous_file() {
    let die: fn(usize) = |round| {
        if round == 1 {
            eprintln!("dying in the second round");
            // SAFETY: this ends our own process.
            unsafe { libc::kill(process::id().cast_signed(), libc::SIGKILL) };
        }
    };
    Job::ranks(2).expect_abort("dying in the second round").run(|world| {
        write_list(world, &target(), 10, number);
        _ = write_grid(world, true, (world.rank() == 1).then_some(die));
    });
    on_ranks(2, |world| {
        check_list(world, &target(), 10, number);
        let names = names_in(&directory());
        let draft = names.iter().find(|name| name.ends_with(".partial")).unwrap();
        assert_invalid(npy::read_header(world, directory().join(draft)), "does not start as");
        write_list(world, &target(), 11, number);
        check_list(world, &target(), 11, number);
    });
    fs::remove_dir_all(directory()).unwrap();
}

#[test]
fn a_file_that_is_cut_while_it_is_read_is_refused() {
    let cut: fn(usize) =
        |_| fs::File::options().write(true).open(target()).unwrap().set_len(1000).unwrap();
    on_each_io(3, |world| {
        write_list(world, &target(), 3000, number);
        spy::BEFORE_TRANSFER.set(Some(cut));
        assert_invalid(npy::read_list::<f64>(world, target()), "while it was being read");
    });
}
