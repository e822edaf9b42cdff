//! A large value of fixed size fits a main thread's stack, even in an unoptimised build.

use std::thread;
use std::time::Duration;

use launcher::Job;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{from_bytes, to_bytes};

const LEN: usize = (256 << 10) / size_of::<f64>();

#[derive(MpiDatatype, PartialEq)]
#[repr(C)]
struct Grid([f64; LEN]);

#[derive(MpiMessage, PartialEq)]
struct Named {
    name: String,
    grid: Grid,
}

#[derive(MpiMessage, PartialEq)]
enum Task {
    First(Grid),
    Second(Named),
    Third { grid: Option<Grid> },
}

fn grid() -> Grid {
    Grid([0.5; LEN])
}

fn named() -> Named {
    Named { name: "n".into(), grid: grid() }
}

/// Each call has a frame of its own, as it would in a program.
fn travels<T: MpiMessage + PartialEq + 'static>(make: fn() -> T) {
    let calls: [fn(&SimpleCommunicator, &T) -> bool; 10] = [
        |_, value| from_bytes::<T>(&to_bytes(value).unwrap()).unwrap() == *value,
        |world, value| {
            if world.rank() == 0 {
                return world.process_at_rank(1).send_message(value).is_ok();
            }
            world.process_at_rank(0).receive_message::<T>().unwrap().0 == *value
        },
        |world, value| {
            if world.rank() == 0 {
                return world.process_at_rank(1).send_message(value).is_ok();
            }
            world.process_at_rank(0).probe();
            let polled = world.process_at_rank(0).try_receive_message::<T>(None, Duration::ZERO);
            polled.unwrap().unwrap().0 == *value
        },
        |world, value| {
            let other = world.process_at_rank(1 - world.rank());
            other.send_receive_message::<T>(value, &other).unwrap().0 == *value
        },
        |world, value| {
            let mut copy: Box<T> = from_bytes(&to_bytes(value).unwrap()).unwrap();
            world.process_at_rank(0).broadcast_message(&mut *copy).unwrap();
            *copy == *value
        },
        |world, value| world.all_gather_messages(value).unwrap()[1] == *value,
        |world, value| {
            let all = world.process_at_rank(0).gather_messages(value).unwrap();
            world.process_at_rank(0).scatter_messages(all.as_deref()).unwrap() == *value
        },
        |world, value| {
            let parts = world.all_gather_messages(value).unwrap();
            world.all_to_all_messages(&parts).unwrap() == parts
        },
        |world, value| {
            let parts = world.all_gather_messages(value).unwrap();
            let mut target = Vec::new();
            (0..2).for_each(|_| world.all_to_all_messages_into(&parts, &mut target).unwrap());
            target == parts
        },
        |world, value| {
            let messages: Vec<_> = (0..).zip(world.all_gather_messages(value).unwrap()).collect();
            world.exchange_messages(&messages).unwrap()[1].1 == *value
        },
    ];
    for (index, call) in calls.into_iter().enumerate() {
        let name = format!("call {index} on {}", std::any::type_name::<T>());
        let thread = thread::Builder::new().name(name).stack_size(8 << 20);
        let body = move || assert!(call(&SimpleCommunicator::world(), &make()));
        thread.spawn(body).unwrap().join().unwrap();
    }
}

#[test]
fn a_struct_of_256_kib_arrives_in_every_position() {
    Job::ranks(2).threading(Threading::Serialized).run(|_| {
        travels(grid);
        travels(named);
        travels(|| Some(grid()));
        travels(|| (1u8, grid()));
        travels(|| (String::new(), grid()));
        travels(|| Ok::<_, String>(grid()));
        travels(|| vec![named()]);
        travels(|| [named()]);
        travels(|| Some((1u8, named())));
        travels(|| Task::First(grid()));
        travels(|| Task::Second(named()));
        travels(|| Task::Third { grid: Some(grid()) });
    });
}
