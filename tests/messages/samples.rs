//! Types and helpers that several tests share.

use std::fmt::Debug;

use mpi::point_to_point::Status;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::Result;
use mpi_datatype::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Header {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Debug, Default, PartialEq, MpiMessage)]
pub struct Tile {
    pub header: Header,
    pub data: Vec<f32>,
}

pub fn tile(id: i32, len: usize) -> Tile {
    Tile {
        header: Header { x: id, y: -id },
        data: (0..len).map(|at| at as f32 + id as f32).collect(),
    }
}

/// Lengths on both sides of every switch between copying and sending in place.
pub const LENGTHS: [usize; 6] = [0, 5, 2000, 9000, 40_000, 300_000];

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(u8)]
pub enum Fuel {
    Petrol,
    Diesel,
    Electric,
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C)]
pub struct Car {
    pub id: u64,
    pub fuel: Fuel,
}

#[derive(Clone, Debug, Default, PartialEq, MpiMessage)]
pub struct Road {
    pub t: u32,
    pub cars: Vec<Car>,
    pub caps: Vec<(u64, f32)>,
    pub note: String,
}

pub fn road(cars: u64, caps: u64, note: usize) -> Road {
    Road {
        t: 7,
        cars: (0..cars)
            .map(|id| Car {
                id,
                fuel: [Fuel::Petrol, Fuel::Diesel, Fuel::Electric][id as usize % 3],
            })
            .collect(),
        caps: (0..caps).map(|id| (id, id as f32 / 2.0)).collect(),
        note: "n".repeat(note),
    }
}

/// Sends each value from rank 0 to rank 1 twice: once for a new value, and once into whatever
/// came before.
pub fn assert_arrive<T: MpiMessage + PartialEq + Debug>(world: &SimpleCommunicator, values: &[T]) {
    let mut reused = None;
    for value in values.iter().chain(values.first()) {
        if world.rank() == 0 {
            world.process_at_rank(1).send_message(value).unwrap();
            world.process_at_rank(1).send_message(value).unwrap();
        } else {
            let source = world.process_at_rank(0);
            let (fresh, _) = source.receive_message::<T>().unwrap();
            assert!(fresh == *value, "{fresh:.1?} differs");
            let target = reused.get_or_insert(fresh);
            source.receive_message_into(target).unwrap();
            assert!(target == value, "{target:.1?} differs");
        }
    }
}

/// Sends `value` to this rank, and receives it as an `R`.
pub fn to_self<R: MpiMessage>(
    world: &SimpleCommunicator,
    value: &(impl MpiMessage + ?Sized),
) -> Result<(R, Status)> {
    world.this_process().send_receive_message(value, &world.this_process())
}

/// What `value`, which must have no padding, looks like to plain MPI.
pub fn bytes_of(world: &SimpleCommunicator, value: &(impl MpiMessage + ?Sized)) -> Vec<u8> {
    mpi::request::scope(|scope| {
        let _sending = world.this_process().immediate_send_message(scope, value).unwrap();
        world.this_process().receive_vec::<u8>().0
    })
}

/// Sends `bytes` to this rank with tag 9, and runs `receive` meanwhile.
pub fn offering<V>(world: &SimpleCommunicator, bytes: &[u8], receive: impl FnOnce() -> V) -> V {
    mpi::request::scope(|scope| {
        let sending = world.this_process().immediate_send_with_tag(scope, bytes, 9);
        let received = receive();
        sending.wait();
        received
    })
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, text: &str) {
    let error = result.err().expect("the call fails").to_string();
    assert!(error.contains(text), "{error:?} lacks {text:?}");
}
