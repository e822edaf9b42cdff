//! Messages at the edges of MPI: each use works, or gives a clear error.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use launcher::{Job, on_ranks, panic_message};
use mpi::request::{StaticScope, scope};
use mpi::topology::{Color, InterCommunicator, SimpleCommunicator};
use mpi::traits::*;
use mpi::{Threading, ffi};
use mpi_datatype::Error;
use mpi_datatype::prelude::*;

use crate::samples::*;

/// A rank that the `mpi` crate would not hand out.
struct Unchecked<'a>(&'a SimpleCommunicator, i32);

impl AsCommunicator for Unchecked<'_> {
    type Out = SimpleCommunicator;

    fn as_communicator(&self) -> &SimpleCommunicator {
        self.0
    }
}

impl Destination for Unchecked<'_> {
    fn destination_rank(&self) -> i32 {
        self.1
    }
}

impl Root for Unchecked<'_> {
    fn root_rank(&self) -> i32 {
        self.1
    }
}

// SAFETY: MPI checks the rank.
unsafe impl Source for Unchecked<'_> {
    fn source_rank(&self) -> i32 {
        self.1
    }
}

#[test]
fn before_init_and_after_finalize() {
    Job::ranks(1).run_uninitialized(|| {
        let world = SimpleCommunicator::world();
        let assert_all_fail = |text| {
            assert_fails(Unchecked(&world, 0).send_message(&tile(1, 1)), text);
            assert_fails(Unchecked(&world, 0).broadcast_message(&mut tile(1, 1)), text);
            assert_fails(world.any_process().receive_message::<Tile>(), text);
            assert_fails(world.exchange_messages::<Tile>(&[]), text);
        };
        assert_all_fail("`Tile` was used before MPI was initialised");
        let flexible = Flexible::new(1u8, [2.0f32]);
        assert!(
            panic_message(|| flexible.as_datatype())
                .contains("`Flexible<u8, f32>` was used before")
        );

        let universe = mpi::initialize().unwrap();
        let datatype = flexible.as_datatype();
        let request = world.this_process().immediate_send_message(StaticScope, "static").unwrap();
        assert_eq!(world.any_process().receive_message::<String>().unwrap().0, "static");
        request.wait().unwrap();
        SimpleCommunicator::self_comm().exchange_messages(&[(0, 1u8)]).unwrap();
        drop(universe);

        assert_all_fail("`Tile` was used after MPI was finalized");
        assert!(panic_message(|| flexible.as_datatype()).contains("was used after"));
        drop((datatype, flexible));
    });
}

#[test]
fn each_threading_level() {
    for level in
        [Threading::Single, Threading::Funneled, Threading::Serialized, Threading::Multiple]
    {
        Job::ranks(1).threading(level).run(|_| {
            let flexible = Flexible::new(1u8, [2.0f32]);
            flexible.as_datatype();
            let elsewhere = thread::spawn(move || {
                drop(flexible);
                to_self::<Tile>(&SimpleCommunicator::world(), &tile(1, 100_000))
                    .map(|(tile, _)| tile)
            });
            match elsewhere.join().unwrap() {
                Ok(got) => assert!(level >= Threading::Serialized && got == tile(1, 100_000)),
                Err(error) => assert!(
                    level < Threading::Serialized && matches!(error, Error::WrongThread { .. })
                ),
            }
        });
    }
}

#[test]
fn a_bad_tag_is_refused_before_mpi_aborts() {
    on_ranks(1, |world| {
        let me = world.this_process();
        assert_fails(
            me.send_message_with_tag(&1u8, -5),
            "the tag -5 is invalid; use one from 0 to",
        );
        assert_fails(me.receive_message_with_tag::<u8>(-5), "the tag -5 is invalid");
        assert_fails(
            me.send_receive_message_with_tags::<u8>(&1u8, 0, &me, -5),
            "the tag -5 is invalid",
        );
        assert!(me.immediate_probe().is_none());
    });
}

#[test]
fn the_null_process_takes_anything_and_sends_nothing() {
    on_ranks(1, |world| {
        // SAFETY: a constant.
        let nobody = Unchecked(world, unsafe { ffi::RSMPI_PROC_NULL });
        let mut target = tile(1, 100_000);
        let status =
            nobody.send_receive_message_into(&tile(2, 100_000), &nobody, &mut target).unwrap();
        assert!(status.source_rank() == nobody.1 && target == tile(1, 100_000));
        assert!(
            nobody.try_receive_message_into(&mut target, None, Duration::ZERO).unwrap().is_some()
        );
        assert_fails(nobody.receive_message::<Tile>(), "no `Tile` can come from `MPI_PROC_NULL`");
        assert_fails(nobody.receive_flexible::<u8, u8>(), "`MPI_PROC_NULL`");
        assert_fails(nobody.broadcast_message(&mut target), "the root is rank -");
    });
}

#[test]
fn errors_that_mpi_returns_are_passed_on() {
    on_ranks(1, |world| {
        // SAFETY: both handles are predefined.
        unsafe { ffi::MPI_Comm_set_errhandler(world.as_raw(), ffi::RSMPI_ERRORS_RETURN) };
        let (stranger, large) = (Unchecked(world, 5), tile(1, 100_000));
        assert_fails(stranger.send_message(&large), "MPI_Send failed: ");
        assert_fails(stranger.receive_message::<Tile>(), "probe failed: ");
        scope(|scope| {
            assert_fails(stranger.immediate_send_message(scope, &large), "MPI_Isend failed: ")
        });
        assert!(to_self::<Tile>(world, &large).unwrap().0 == large);
    });
}

#[test]
fn an_intercommunicator_carries_messages_but_no_collectives() {
    on_ranks(4, |world| {
        let side = world.rank() % 2;
        let half = world.split_by_color(Color::with_value(side)).unwrap();
        // SAFETY: both leaders name each other in the world, and the handle is new.
        let inter = unsafe {
            let mut raw = ffi::RSMPI_COMM_NULL;
            ffi::MPI_Intercomm_create(half.as_raw(), 0, world.as_raw(), 1 - side, 0, &mut raw);
            InterCommunicator::from_raw(raw)
        };
        let partner = inter.process_at_rank(half.rank());
        let (got, _): (Tile, _) =
            partner.send_receive_message(&tile(world.rank(), 50_000), &partner).unwrap();
        assert!(got == tile(world.rank() ^ 1, 50_000));
        assert_fails(inter.all_gather_messages(&got), "needs an intracommunicator");
        assert_fails(partner.gather_messages(&got), "needs an intracommunicator");
        assert_fails(inter.exchange_messages(&[(0, 1u8)]), "needs an intracommunicator");
    });
}

#[test]
fn a_forgotten_request_aborts_before_its_value_can_go() {
    Job::ranks(1).expect_abort("request was dropped without being completed").run(|world| {
        let value = tile(1, 100_000);
        scope(|scope| std::mem::forget(world.this_process().immediate_send_message(scope, &value)));
    });
}

#[test]
fn a_panic_midway_through_a_receive_leaves_a_valid_target() {
    static ARMED: AtomicBool = AtomicBool::new(false);

    #[derive(Debug, PartialEq, serde::Serialize)]
    struct Touchy(Vec<u8>);

    impl Default for Touchy {
        fn default() -> Self {
            assert!(!ARMED.swap(false, Ordering::Relaxed), "touched");
            Self(vec![1])
        }
    }

    impl<'de> serde::Deserialize<'de> for Touchy {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Vec::<u8>::deserialize(deserializer).map(|_| Self::default())
        }
    }

    #[derive(Debug, Default, PartialEq, MpiMessage)]
    struct Skipping(#[mpi(skip)] Touchy, Tile);

    #[derive(Debug, Default, PartialEq, MpiMessage)]
    struct Serialising(Tile, #[mpi(serde)] Touchy, String);

    fn check<T: MpiMessage + Default + PartialEq>(world: &SimpleCommunicator, value: T) {
        let (me, mut target) = (world.this_process(), T::default());
        for _ in 0..2 {
            ARMED.store(true, Ordering::Relaxed);
            assert_eq!(panic_message(|| to_self::<T>(world, &value)), "touched");
            ARMED.store(true, Ordering::Relaxed);
            assert_eq!(
                panic_message(|| me.send_receive_message_into(&value, &me, &mut target)),
                "touched"
            );
            to_self::<T>(world, &target).unwrap();
            me.send_receive_message_into(&value, &me, &mut target).unwrap();
            assert!(target == value);
        }
    }

    on_ranks(1, |world| {
        check(world, Skipping(Touchy::default(), tile(1, 100_000)));
        check(world, Serialising(tile(1, 100_000), Touchy::default(), "after".into()));
    });
}
