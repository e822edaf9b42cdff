//! Leaving a request scope early.

use std::error::Error;

use launcher::panic_message;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::{ROUTES, job};

type Outcome = Result<(), Box<dyn Error>>;

#[test]
fn a_failure_cancels_the_pending_receives() {
    job(1).run(|world| {
        let (own, sparse) = (world.this_process(), Selection::<f64>::vector(2, 1, 2).unwrap());
        for route in ROUTES {
            let (mut dense, mut grid) = ([1.0; 3], [2.0; 3]);
            let mut view = sparse.view_mut(&mut grid).unwrap().with_route(route);
            let outcome: Outcome = mpi_datatype::scope(|scope| {
                let first = own.immediate_receive_view(scope, &mut dense)?;
                let second = own.immediate_receive_view(scope, &mut view)?;
                "seven".parse::<u8>()?;
                first.wait()?;
                second.wait()?;
                Ok(())
            });
            assert!(outcome.unwrap_err().to_string().contains("invalid digit"));
            assert_eq!((dense, grid), ([1.0; 3], [2.0; 3]));

            own.send_receive_view(&[7.0; 3], &own, &mut dense).unwrap();
            assert_eq!(dense, [7.0; 3], "no receive stayed posted");
        }
    });
}

#[test]
fn a_panic_cancels_them_too() {
    job(1).run(|world| {
        let mut target = [1.0; 3];
        let message = panic_message(|| -> Outcome {
            mpi_datatype::scope(|scope| {
                let _request = world.this_process().immediate_receive_view(scope, &mut target)?;
                panic!("no luck")
            })
        });
        assert_eq!((message.as_str(), target), ("no luck", [1.0; 3]));
    });
}

#[test]
fn a_scope_that_succeeds_completes_what_was_dropped() {
    job(2).run(|world| {
        let other = world.process_at_rank(1 - world.rank());
        let every_other = Selection::<i32>::vector(50_000, 1, 2).unwrap();
        for route in ROUTES {
            let (sent, mut got) = (vec![world.rank() + 1; 50_000], vec![0; 100_000]);
            let mut view = every_other.view_mut(&mut got).unwrap().with_route(route);
            let outcome: Outcome = mpi_datatype::scope(|scope| {
                let _receive = other.immediate_receive_view(scope, &mut view)?;
                let _send = other.immediate_send_view(scope, &sent)?;
                Ok(())
            });
            outcome.unwrap();
            assert!(got == [2 - world.rank(), 0].repeat(50_000));
        }
    });
}

#[test]
fn a_failure_with_a_send_that_nobody_takes_ends_the_job() {
    job(2).expect_abort("no luck").run(|world| {
        // libfabric would wait to connect before it even starts the send.
        world.barrier();
        if world.rank() == 0 {
            let large = vec![7_u8; 64 << 20];
            let _: Outcome = mpi_datatype::scope(|scope| {
                let _send = world.process_at_rank(1).immediate_send_view(scope, &large)?;
                Err("no luck".into())
            });
        } else {
            // Inside any call, Intel MPI would take the message in.
            std::thread::sleep(std::time::Duration::from_secs(50));
        }
    });
}

#[test]
fn cancel_tells_whether_the_message_came_first() {
    job(1).run(|world| {
        let (own, sparse) = (world.this_process(), Selection::<f64>::vector(2, 1, 2).unwrap());
        for (route, is_sent) in ROUTES.into_iter().flat_map(|r| [(r, false), (r, true)]) {
            let mut grid = [1.0; 3];
            let mut view = sparse.view_mut(&mut grid).unwrap().with_route(route);
            let status = mpi::request::scope(|scope| {
                let request = own.immediate_receive_view(scope, &mut view).unwrap();
                if is_sent {
                    own.synchronous_send_with_tag(&[7.0, 8.0], 5);
                }
                request.cancel().unwrap()
            });
            assert_eq!(status.map(|status| status.tag()), is_sent.then_some(5));
            assert_eq!(grid, if is_sent { [7.0, 1.0, 8.0] } else { [1.0; 3] });
        }
    });
}
