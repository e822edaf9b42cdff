//! A call that lasts too long says where it is, and whom it waits for.

use std::thread;
use std::time::Duration;

use launcher::Job;
use mpi::request;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{ArgumentKind, Domain, Pattern, SendOptions};

use crate::{RING_LEN, place, ring};

const VARIABLE: &str = "MPI_DATATYPE_STALL_SECONDS";

#[test]
fn each_kind_of_wait_is_reported() {
    let outcome = Job::ranks(2).env(VARIABLE, "0.1").run(|world| {
        let is_late = world.rank() == 1;
        let linger = || {
            world.barrier();
            thread::sleep(Duration::from_millis(if is_late { 700 } else { 0 }));
        };
        let other = world.process_at_rank(1 - world.rank());
        let (mut near, mut far) = (ring(world, true), ring(world, false));
        let pattern = Pattern::from_owners(world, 1, &[(other.rank(), 0)]).unwrap();
        let mut new = Exchange::on(&pattern).unwrap();
        let block = Block::split(&[2], &[2], world.rank()).unwrap();
        let mut domain = Domain::new(world, &block, [0.0], [2.0], [true], 0.5).unwrap();
        let mut points = vec![[f64::from(world.rank())]];
        let mut cells = [0.0; RING_LEN];

        linger();
        world.all_reduce_with(&1, |a, b| a + b).unwrap(); // sum
        linger();
        near.update(&mut cells).unwrap(); // near
        linger();
        let pending = far.start(&cells).unwrap();
        pending.finish(&mut cells).unwrap(); // far
        linger();
        new.update(&mut [0, 0]).unwrap(); // new
        linger();
        domain.add_ghosts(&mut points, |x| x).unwrap(); // ghosts
        if is_late {
            linger();
            other.send_view_with_tag(&[1_u8], 9).unwrap();
            linger();
            other.receive_message::<u8>().unwrap();
        } else {
            linger();
            other.receive_view_with_tag(&mut [0_u8], 9).unwrap(); // receive
            linger();
            let options = SendOptions::synchronous(0);
            request::scope(|scope| {
                drop(other.start_send_message(scope, 7_u8, options).unwrap()); // send
            });
        }
    });
    let step = "rank 1 to take the same step";
    for (comment, call, awaited) in [
        ("sum", "`all_reduce_with`", "all 2 ranks to make the same call"),
        ("near", "`Exchange::update`", step),
        ("far", "`PendingExchange::finish`", step),
        ("new", "`Exchange::update`", step),
        ("ghosts", "`Domain::add_ghosts`", step),
        ("receive", "`receive_view_with_tag`", "a message from rank 1 with tag 9"),
        ("send", "the drop of a request, after `start_send_message`", "rank 1 to receive"),
    ] {
        let place = place(file!(), include_str!("stalls.rs"), comment);
        let start = format!("mpi-datatype: rank 0 has spent 100ms in {call} at {place}");
        let reports =
            Vec::from_iter(outcome.stderr.lines().filter(|line| line.starts_with(&start)));
        assert!(matches!(reports[..], [one] if one.ends_with(awaited)), "{start}: {reports:?}");
    }
}

#[test]
fn time_outside_any_call_is_not_reported() {
    let outcome = Job::ranks(1).env(VARIABLE, "1").run(|world| {
        world.all_gather_messages(&1).unwrap();
        thread::sleep(Duration::from_millis(1500));
    });
    assert_eq!(outcome.stderr, "");
}

#[test]
fn a_setting_that_is_not_understood_is_an_error() {
    for (variable, value) in [(VARIABLE, "-1"), (VARIABLE, "10s"), ("MPI_DATATYPE_PROFILE", "yes")]
    {
        Job::ranks(1).env(variable, value).run(|world| {
            let error = world.all_gather_messages(&1).unwrap_err();
            assert_eq!(error.argument_kind(), Some(ArgumentKind::Setting));
            assert!(error.to_string().contains(&format!("{variable} holds `{value}`")), "{error}");
        });
    }
}
