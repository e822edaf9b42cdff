//! A program that was built from a later definition of `Particle` than the test that it joins.

use mpi_datatype::mpi;
use mpi_datatype::prelude::*;

#[derive(MpiDatatype)]
#[repr(C)]
struct Position([f64; 3]);

#[derive(MpiDatatype)]
#[repr(C)]
struct Particle {
    pos: Position,
    charge: f64,
    id: u32,
}

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let outcomes = (world.verify::<Position>(), world.verify::<Particle>());
    world.all_gather_messages(&format!("{outcomes:?}")).unwrap();
}
