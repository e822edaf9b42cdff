//! Non-blocking sends and receives of views.

use launcher::Job;
use mpi::request::scope;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use crate::{Padded, ROUTES, assert_refused, padded};

#[test]
fn many_requests_each_keep_their_own_buffer() {
    launcher::on_ranks(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        let evens = Selection::<Padded>::vector(3000, 1, 2).unwrap();
        let of = |rank: i32, nth| {
            Vec::from_iter((0..6000).map(|at| padded(at + nth + 9 * rank as usize)))
        };
        let sent: Vec<_> = (0..9).map(|nth| of(world.rank(), nth)).collect();
        let mut got = vec![vec![padded(0); 6000]; 9];
        let views: Vec<_> =
            (0..9).map(|nth| evens.view(&sent[nth]).unwrap().with_route(ROUTES[nth % 3])).collect();
        let mut targets: Vec<_> = (got.iter_mut().enumerate())
            .map(|(nth, got)| evens.view_mut(got).unwrap().with_route(ROUTES[nth / 3]))
            .collect();
        scope(|scope| {
            let mut requests = Vec::new();
            for ((view, target), tag) in views.iter().zip(&mut targets).zip(0..) {
                requests.push(other.immediate_send_view_with_tag(scope, view, tag).unwrap());
                requests.push(other.immediate_receive_view_with_tag(scope, target, tag).unwrap());
            }
            // One is polled, one is dropped, and the rest are waited for.
            while requests[1].test().unwrap().is_none() {}
            drop(requests.pop());
            requests.into_iter().for_each(|request| _ = request.wait().unwrap());
        });
        for (nth, got) in got.iter().enumerate() {
            let theirs = of(1 - world.rank(), nth);
            assert!(
                (0..6000).all(|at| got[at] == if at % 2 == 0 { theirs[at] } else { padded(0) })
            );
        }
    });
}

#[test]
fn a_posted_receive_reports_short_messages_and_invalid_values() {
    launcher::on_ranks(1, |world| {
        let this = world.this_process();
        for (message, phrase) in
            [(&[1_u8, 1][..], "too short"), (&[1, 2, 1], "2 is not a valid `bool`")]
        {
            let mut flags = [false; 3];
            scope(|scope| {
                let mut request = this.immediate_receive_view(scope, &mut flags).unwrap();
                assert!(request.test().unwrap().is_none());
                this.send(message);
                assert_refused(request.wait(), &[phrase]);
            });
            assert_eq!(flags, [false; 3]);
        }
        let (evens, mut grid) = (Selection::<f64>::vector(3, 1, 2).unwrap(), [0.0; 5]);
        for route in ROUTES {
            let mut view = evens.view_mut(&mut grid).unwrap().with_route(route);
            scope(|scope| {
                let request = this.immediate_receive_view(scope, &mut view).unwrap();
                this.send(&1.0);
                assert_refused(request.wait(), &["it has 8 bytes", "takes 24"]);
            });
        }
    });
}

#[test]
fn a_panic_cancels_a_posted_receive() {
    launcher::on_ranks(1, |world| {
        let (this, mut flags) = (world.this_process(), [false; 2]);
        launcher::panic_message(|| {
            scope(|scope| {
                let _request = this.immediate_receive_view(scope, &mut flags).unwrap();
                panic!("nobody sends");
            })
        });
        crate::to_self(world, &[true; 2], &mut flags).unwrap();
        assert_eq!(flags, [true; 2]);
    });
}

#[test]
fn a_forgotten_request_aborts_before_the_borrow_ends() {
    Job::ranks(1).expect_abort("request was dropped without being completed").run(|world| {
        let mut numbers = [0; 2];
        scope(|scope| {
            std::mem::forget(world.this_process().immediate_receive_view(scope, &mut numbers))
        });
    });
}
