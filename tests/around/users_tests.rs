//! `testing::on_ranks`, with the launcher that it finds by itself.

use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use launcher::panic_message;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::testing::{Ending, Job, is_rank, on_ranks};

use crate::place;

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

fn here(comment: &str) -> String {
    place(file!(), include_str!("users_tests.rs"), comment)
}

#[test]
fn ranks_start_in_the_package() {
    on_ranks(&[1, 3], |world| {
        assert_eq!(world.all_reduce_with(&1, |a, b| a + b)?, world.size());
        assert_eq!(env::current_dir()?, env::var_os("CARGO_MANIFEST_DIR").unwrap());
        Ok(())
    });
}

fn rerun_that_test(launcher: Option<&str>) -> (bool, String) {
    let mut test = Command::new(env::current_exe().unwrap());
    test.args(["--exact", "users_tests::ranks_start_in_the_package"]).current_dir("/");
    let output = test.env_remove("MPIEXEC").envs(launcher.map(|one| ("MPIEXEC", one))).output();
    let output = output.unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn the_launcher_of_the_linked_library_is_found() {
    let (has_passed, report) = rerun_that_test(None);
    assert!(has_passed && report.contains("1 passed"), "{report}");

    let (has_passed, report) = rerun_that_test(Some("no-such-launcher --flag"));
    assert!(!has_passed);
    assert_says(&report, &["the job cannot be started: no-such-launcher"]);
}

#[test]
fn a_launcher_that_starts_lone_processes_is_named() {
    let mut lone = Command::new("sh");
    lone.args(["-c", r#"shift 2; exec "$@""#, "sh"]);
    let message = panic_message(|| Job::new(2).launcher(lone).run(|_| Ok(())));
    assert_says(&message, &["1 ranks instead of 2", "MPIEXEC"]);
}

#[test]
fn a_panic_shows_its_rank_message_and_line() {
    let message = panic_message(|| {
        on_ranks(&[1, 2], |world| {
            assert!(world.rank() == 0, "only the first"); // panics
            world.barrier();
            Ok(())
        })
    });
    assert_says(
        &message,
        &["on 2 ranks failed", "rank 1 panicked: only the first", &here("panics")],
    );
}

#[test]
fn an_error_shows_its_rank_message_and_line() {
    let message = panic_message(|| {
        on_ranks(&[1], |world| {
            world.this_process().send_message_with_tag(&7, -5)?; // fails
            Ok(())
        })
    });
    assert_says(&message, &["rank 0 failed: the tag -5 is invalid", &here("fails")]);
}

#[test]
fn a_hang_is_ended_and_explained() {
    let message = panic_message(|| {
        Job::new(2).timeout(Duration::from_secs(6)).run(|world| {
            if world.rank() == 0 {
                world.process_at_rank(1).receive_message::<u8>()?; // hangs
            }
            Ok(())
        })
    });
    let waiting = format!("rank 0 has spent 3s in `receive_message` at {}", here("hangs"));
    assert_says(&message, &["timed out", &waiting, "rank 1 has spent 3s in `MPI_Finalize`"]);
}

#[test]
fn a_rank_is_handed_the_outcomes_of_earlier_jobs() {
    let first = Job::new(1).launch(|| mpi_datatype::run(|_| Err("no input".into())));
    Job::new(1).run(|_| {
        assert!(first.ending == Ending::Failed && first.contains("no input"));
        Ok(())
    });
}

#[test]
fn a_rank_that_comes_to_another_job_fails() {
    let message = panic_message(|| match is_rank() {
        false => on_ranks(&[1], |_| Err("this is meant".into())),
        true => on_ranks(&[1], |_| Ok(())),
    });
    assert_says(&message, &["the same jobs in the same order"]);
}

#[test]
fn misuse_is_named() {
    assert_says(&panic_message(|| on_ranks(&[], |_| Ok(()))), &["at least one"]);
    assert_says(&panic_message(|| on_ranks(&[0], |_| Ok(()))), &["at least one rank"]);
    let elsewhere = thread::spawn(|| panic_message(|| on_ranks(&[1], |_| Ok(()))));
    assert_says(&elsewhere.join().unwrap(), &["not the thread of a #[test]"]);
}
