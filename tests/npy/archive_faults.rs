//! Whatever stops a `Writer`, the previous file stays whole. Whatever has changed a file, it shows.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use launcher::{Job, on_ranks};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{ArgumentKind, Block, Order, Result, npy};

use crate::archives::{CLOCK, Clock, check_state, share, write_state};
use crate::faults::{FIRST_FAILS, SECOND_FAILS, directory, limit_files_to, on_rank};
use crate::grid::filled;
use crate::samples::{Event, event, number};
use crate::spy::{self, Hook};
use crate::{assert_file_error, assert_invalid, assert_says, names_in};

/// Of a list that gives each rank several stripes of 4 KiB.
const LEN: usize = 8000;

fn target() -> PathBuf {
    directory().join("state.npz")
}

fn job(ranks: usize) -> Job {
    Job::ranks(ranks).tuned("stripe_bytes=4096").timeout_secs(60)
}

/// A writer that has one member.
fn begin(world: &SimpleCommunicator) -> npy::Writer<'_> {
    let mut out = npy::Writer::create(world, target()).unwrap();
    out.value("clock", &Clock { step: 1, ..CLOCK }).unwrap();
    out
}

fn add_list(world: &SimpleCommunicator, out: &mut npy::Writer<'_>) -> Result<()> {
    out.list("list", &filled(&share(world, LEN), number))
}

/// With no barrier first: a rank that has its error from `commit` sees the directory as it stays.
#[track_caller]
fn assert_commit_fails(world: &SimpleCommunicator, out: npy::Writer<'_>, text: &str) {
    assert_says(out.commit(), text);
    assert_eq!(names_in(&directory()), ["state.npz"]);
    check_state(world, &target());
}

#[test]
fn after_a_failing_disk_on_one_rank_nothing_is_committed() {
    job(3).run(|world| {
        write_state(world, &target());
        for (rank, hook) in [(0, SECOND_FAILS), (2, FIRST_FAILS)] {
            let mut out = begin(world);
            let outcome = on_rank(world, rank, hook, || add_list(world, &mut out));
            assert_says(outcome, "Input/output error");
            assert_says(out.value("later", &1), "given up, since its member `list` failed");
            assert_commit_fails(world, out, "Input/output error");
        }

        let mut out = begin(world);
        assert_says(on_rank(world, 0, FIRST_FAILS, || out.text("note", "a")), "member `note`");
        assert_commit_fails(world, out, "member `note` failed");

        let mut out = begin(world);
        add_list(world, &mut out).unwrap();
        spy::SYNC_ERROR.set((world.rank() == 1).then_some(libc::EIO));
        assert_commit_fails(world, out, "on rank 1, Input/output error");
        spy::SYNC_ERROR.set(None);

        // The directory is written last.
        let out = begin(world);
        let outcome = on_rank(world, 0, SECOND_FAILS, || out.commit());
        assert_says(outcome, "Input/output error");
        assert_eq!(names_in(&directory()), ["state.npz"]);
        check_state(world, &target());

        let mut out = begin(world);
        limit_files_to(if world.rank() == 1 { 10_000 } else { libc::RLIM_INFINITY });
        let outcome = add_list(world, &mut out);
        limit_files_to(libc::RLIM_INFINITY);
        assert_file_error(outcome, ErrorKind::FileTooLarge, "on rank 1");
        assert_commit_fails(world, out, "ulimit -f");

        #[cfg(target_os = "linux")]
        {
            let mut out = begin(world);
            crate::faults::refuse_call(libc::SYS_fallocate, libc::ENOSPC);
            assert_file_error(add_list(world, &mut out), ErrorKind::StorageFull, "member `list`");
            assert_commit_fails(world, out, "No space left");
        }
    });
}

#[test]
fn after_a_bad_argument_or_a_drop_nothing_is_committed() {
    job(2).run(|world| {
        write_state(world, &target());
        let is_first = world.rank() == 0;
        let mut out = begin(world);
        add_list(world, &mut out).unwrap();
        drop(out);
        world.barrier();
        assert_eq!(names_in(&directory()), ["state.npz"]);
        check_state(world, &target());

        type Mistake<'a> = &'a dyn Fn(&mut npy::Writer<'_>) -> Result<()>;
        let whole = Block::new(&[2], &[0], &[2]).unwrap();
        let mistakes: [(Mistake<'_>, &str); 8] = [
            (&|out| out.value(if is_first { "a" } else { "b" }, &1), "rank 1 has \"b\""),
            (
                &|out| if is_first { out.value("a", &1) } else { out.list("a", &[1]) },
                "another collective",
            ),
            (
                &|out| if is_first { out.value("a", &1) } else { out.value("a", &1.0) },
                "different type",
            ),
            (&|out| out.text("clock", ""), "already has a member `clock`"),
            (
                &|out| out.array("a", &share(world, 2), &[1, 2][..1 + usize::from(is_first)]),
                "has 2 elements",
            ),
            (&|out| out.array("a", &whole, &[1, 2]), "two owners"),
            (&|out| out.value("a", &()), "has no bytes"),
            (
                &|out| out.text("a", &"x".repeat(if is_first { (64 << 20) + 1 } else { 0 })),
                "the limit is",
            ),
        ];
        for (mistake, text) in mistakes {
            let mut out = begin(world);
            assert_says(mistake(&mut out), text);
            assert_commit_fails(world, out, text);
        }

        // Only rank 0's writer has failed, while rank 1 was in another collective.
        let mut out = begin(world);
        let outcome =
            if is_first { out.value("a", &1) } else { npy::write_list(world, target(), &[1]) };
        assert_eq!(outcome.unwrap_err().argument_kind(), Some(ArgumentKind::RanksDiffer));
        assert_commit_fails(world, out, "given up");

        let [mut one, mut other] = [begin(world), begin(world)];
        assert_says(if is_first { &mut one } else { &mut other }.value("a", &1), "has the draft");

        let mut saved = npy::Reader::open(world, target()).unwrap();
        assert_says(saved.header(if is_first { "cells" } else { "clock" }), "rank 1 has \"clock\"");
    });
}

#[test]
fn a_killed_job_leaves_the_previous_file_and_a_draft_that_nothing_opens() {
    let die: Hook = |round| {
        if round == 1 {
            eprintln!("dying in the second member");
            // SAFETY: this ends our own process.
            unsafe { libc::raise(libc::SIGKILL) };
        }
        None
    };
    job(2).expect_abort("dying in the second member").run(|world| {
        write_state(world, &target());
        let mut out = begin(world);
        _ = on_rank(world, 1, die, || add_list(world, &mut out));
    });
    on_ranks(2, |world| {
        check_state(world, &target());
        let draft = directory().join(&names_in(&directory())[0]);
        assert_invalid(npy::Reader::open(world, draft), "not a zip archive");
        begin(world).commit().unwrap();
        assert_eq!(names_in(&directory()), ["state.npz"]);
    });
}

/// Collective.
fn flip(world: &SimpleCommunicator, offset: u64) {
    world.barrier();
    if world.rank() == 0 {
        let file = fs::File::options().read(true).write(true).open(target()).unwrap();
        let mut byte = [0];
        file.read_exact_at(&mut byte, offset).unwrap();
        file.write_all_at(&[byte[0] ^ 1], offset).unwrap();
    }
    world.barrier();
}

#[test]
fn a_flipped_bit_is_found_however_the_ranks_share_a_member() {
    const SHAPE: [usize; 2] = [240, 400];
    Job::ranks(3).tuned("stripe_bytes=65536").run(|world| {
        let rank = world.rank();
        let rows = Block::split(&SHAPE, &[3, 1], rank).unwrap();
        let mut out = npy::Writer::create(world, target()).unwrap();
        out.array("heat", &rows, &filled(&rows, number)).unwrap();
        out.commit().unwrap();

        let some_rows = |start, len| Block::new(&SHAPE, &[start, 0], &[len, SHAPE[1]]).unwrap();
        let first_row = 80 * rank as usize;
        let whole = [
            rows.clone(),
            rows.with_ghosts(&[1, 1]).unwrap(),
            rows.with_order(Order::ColumnMajor),
            Block::split(&SHAPE, &[1, 3], rank).unwrap(),
            some_rows(0, SHAPE[0]),
            some_rows(first_row, if rank == 0 { 81 } else { 80 }),
        ];
        // The second has as many cells as the array, but one row twice.
        let parts = [some_rows(first_row, 10), some_rows(first_row - usize::from(rank == 2), 80)];
        let read = |block: &Block| {
            let mut data = filled(block, |_| number(crate::grid::GHOST));
            npy::Reader::open(world, target())?.array("heat", block, &mut data)?;
            Ok(data)
        };
        for block in whole.iter().chain(&parts) {
            assert!(read(block) == Ok(filled(block, number)), "{block:?}");
        }
        for offset in [300, 400_000, 768_100] {
            flip(world, offset);
            for block in &whole {
                assert_invalid(read(block).map(drop), "member `heat`: it is damaged: its CRC-32");
            }
            flip(world, offset);
        }

        let mut saved = npy::Reader::open(world, target()).unwrap();
        let outcome = on_rank(world, 2, FIRST_FAILS, || saved.list::<[f64; 400]>("heat"));
        assert_says(outcome.map(drop), "on rank 2, Input/output error");
        // As `numpy.savez` does, which writes into the file that is there.
        if rank == 0 {
            fs::File::options().write(true).open(target()).unwrap().set_len(1000).unwrap();
        }
        assert_invalid(saved.list::<[f64; 400]>("heat").map(drop), "while it was being read");
    });
}

#[test]
fn no_flipped_bit_renames_or_hides_a_member() {
    on_ranks(1, |world| {
        let mut out = npy::Writer::create(world, target()).unwrap();
        // One bit tells the first two names apart, and three members from two.
        for (name, value) in [("x", 1_u8), ("y", 2), ("z", 3)] {
            out.value(name, &value).unwrap();
        }
        out.commit().unwrap();
        for offset in 0..fs::metadata(target()).unwrap().len() {
            flip(world, offset);
            if let Ok(mut saved) = npy::Reader::open(world, target()) {
                assert_eq!(saved.names(), ["x", "y", "z"], "byte {offset}");
                assert_eq!(saved.value::<u8>("x").unwrap_or(1), 1, "byte {offset}");
            }
            flip(world, offset);
        }
    });
}

#[test]
fn no_flipped_bit_or_cut_gives_a_wrong_value() {
    on_ranks(1, |world| {
        let events = Vec::from_iter((0..3).map(event));
        let mut out = npy::Writer::create(world, target()).unwrap();
        out.list("events", &events).unwrap();
        out.text("note", "text").unwrap();
        out.commit().unwrap();
        let is_intact = || -> Result<()> {
            let mut saved = npy::Reader::open(world, target())?;
            assert_eq!(saved.text("note")?, "text");
            assert_eq!(saved.list::<Event>("events")?, events);
            Ok(())
        };
        let bytes = fs::read(target()).unwrap();
        let mut refused = 0;
        for offset in 0..bytes.len() as u64 {
            flip(world, offset);
            if let Err(error) = is_intact() {
                assert_invalid(Err::<(), _>(error), "state.npz");
                refused += 1;
            }
            flip(world, offset);
        }
        assert!(refused > bytes.len() / 2);
        for len in 0..bytes.len() {
            fs::write(target(), &bytes[..len]).unwrap();
            assert_invalid(is_intact(), "cut short");
        }
    });
}
