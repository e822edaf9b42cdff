//! Requests that hold their value, sets of them, timeouts and synchronous sends.

use std::rc::Rc;
use std::time::{Duration, Instant};

use launcher::on_ranks;
use mpi::request::StaticScope;
use mpi::topology::Process;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{OwningRequest, RequestSet, Result, SendOptions, scope};

use crate::assert_refused;

const MOMENT: Duration = Duration::from_millis(30);

#[test]
fn receives_that_complete_in_reverse_are_each_readable_as_they_land() {
    on_ranks(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        let mut rows = [(); 3].map(|()| vec![0; 50_000]);
        if world.rank() == 1 {
            for tag in [2, 1, 0] {
                other.send_view_with_tag(&vec![tag + 1; 50_000], tag).unwrap();
                other.receive::<u8>();
            }
            return;
        }
        scope(|scope| -> Result<()> {
            let mut set = RequestSet::new();
            for (tag, row) in (0..).zip(&mut rows) {
                set.push(other.start_receive_view(scope, row, tag)?, |landed| landed);
            }
            for tag in [2, 1, 0] {
                let (row, status) = set.wait_any()?.unwrap();
                assert!(status.tag() == tag && row.iter().all(|&number| number == tag + 1));
                assert!(set.wait_any_timeout(MOMENT)?.is_none() && set.len() == tag as usize);
                other.send(&0u8);
            }
            assert!(set.wait_any()?.is_none());
            Ok(())
        })
        .unwrap();
    });
}

#[test]
fn a_set_mixes_every_kind_of_request_and_outlives_a_failure() {
    on_ranks(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        let (large, mut plain, mut flags) = (vec![1.5; 200_000], 0, [false; 2]);
        let labels = scope(|scope| {
            let mut set = RequestSet::new();
            set.push_message(other, 1, |(got, _): (Vec<f64>, _)| format!("{} numbers", got.len()));
            set.push(other.immediate_send_message_with_tag(scope, &large, 1)?, |_| {
                "message".into()
            });
            set.push(other.immediate_receive_view_with_tag(scope, &mut flags, 2)?, |_| {
                "flags".into()
            });
            set.push(other.immediate_send_view_with_tag(scope, &[1u8, 7], 2)?, |_| "view".into());
            set.push(other.immediate_receive_into_with_tag(scope, &mut plain, 3), |(got, _)| {
                got.to_string()
            });
            set.push(other.start_send_view(scope, vec![42], 3)?, |(sent, _)| format!("{sent:?}"));
            assert_refused(set.wait_all(), "7 is not a valid `bool`");
            set.wait_all()
        });
        assert_eq!(labels.unwrap(), ["200000 numbers", "message", "view", "42", "[42]"]);
    });
}

#[test]
fn a_struct_keeps_its_last_send_pending() {
    #[derive(Default)]
    struct Reporter(Option<OwningRequest<'static, Vec<u64>>>);

    impl Reporter {
        fn report(&mut self, to: &Process<'_>, step: u64) -> Result<()> {
            let mut report = self
                .0
                .take()
                .map(OwningRequest::wait)
                .transpose()?
                .map_or(Vec::new(), |(sent, _)| sent);
            report.resize(report.len() + 100_000, step);
            self.0 = Some(to.start_send_message(StaticScope, report, 0)?);
            Ok(())
        }
    }

    on_ranks(2, |world| {
        let (other, mut reporter) = (world.process_at_rank(1 - world.rank()), Reporter::default());
        for step in 0..4 {
            reporter.report(&other, step).unwrap();
            let (got, _) = other.receive_message::<Vec<u64>>().unwrap();
            assert!(got.into_iter().eq((0..=step).flat_map(|step| vec![step; 100_000])));
        }
    });
}

#[test]
fn a_held_value_lives_until_its_transfer_is_over() {
    on_ranks(1, |world| {
        let (this, value) = (world.this_process(), Rc::new(vec![3u8; 1 << 20]));
        scope(|scope| -> Result<()> {
            drop(this.start_send_message(scope, Rc::clone(&value), 0)?);
            assert_eq!(Rc::strong_count(&value), 2);
            assert!(this.receive_message::<Rc<Vec<u8>>>()?.0 == value);
            Ok(())
        })
        .unwrap();
        assert_refused(this.start_send_message(StaticScope, Rc::clone(&value), -1), "the tag -1");
        assert_eq!(Rc::strong_count(&value), 1);

        let (target, outcome) =
            this.start_receive_view(StaticScope, vec![5; 2], None).unwrap().cancel();
        assert!(target == [5; 2] && outcome.unwrap().is_none());
        let mut request = this.start_receive_view(StaticScope, target, None).unwrap();
        this.send(&1);
        assert_refused(request.wait_timeout(Duration::MAX), "too short");
        assert_eq!(request.cancel().0.len(), 2);
    });
}

#[test]
fn a_synchronous_send_waits_for_its_receiver() {
    on_ranks(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        let mut message =
            other.start_send_message(StaticScope, "hello", SendOptions::synchronous(1)).unwrap();
        let mut view =
            other.start_send_view(StaticScope, [7u8], SendOptions::synchronous(2)).unwrap();
        assert!(message.wait_timeout(MOMENT).unwrap().is_none() && view.test().unwrap().is_none());
        world.barrier();
        assert_eq!(other.receive_message_with_tag::<String>(1).unwrap().0, "hello");
        assert_eq!(other.receive_with_tag::<u8>(2).0, 7);
        assert_eq!((message.wait().unwrap().0, view.wait().unwrap().0), ("hello", [7]));
    });
}

#[test]
fn a_receive_gives_up_after_its_timeout() {
    on_ranks(2, |world| {
        let (other, start, mut target) =
            (world.process_at_rank(1 - world.rank()), Instant::now(), 0u8);
        other.send_message_with_tag(&9u8, 5).unwrap();
        assert!(
            other.try_receive_message::<u8>(4, MOMENT).unwrap().is_none()
                && start.elapsed() >= MOMENT
        );
        let status = other.try_receive_message_into(&mut target, None, Duration::MAX).unwrap();
        assert_eq!((target, status.unwrap().tag()), (9, 5));
        assert!(other.try_receive_message::<u8>(None, Duration::ZERO).unwrap().is_none());
    });
}
