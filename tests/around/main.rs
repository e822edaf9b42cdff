//! What lies around a user's program: its tests, its hangs and profile, its threads and its host.

mod counters;
mod embedding;
mod profile;
mod stalls;
mod threads;
mod users_tests;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

/// The cells of a rank in [`ring`], with its two ghosts.
const RING_LEN: usize = 10;

fn ring(world: &SimpleCommunicator, shares_memory: bool) -> Exchange<f64> {
    let ranks = world.size() as usize;
    let block = Block::split(&[(RING_LEN - 2) * ranks], &[ranks], world.rank()).unwrap();
    let builder = Exchange::builder().shared_memory(shares_memory);
    builder.halo(world, &block.with_ghosts(&[1]).unwrap(), &[true], Stencil::Star).unwrap()
}

/// As a report names the line of `source` that ends in this comment.
fn place(file: &str, source: &str, comment: &str) -> String {
    let ending = format!("// {comment}");
    let line = source.lines().position(|line| line.ends_with(&ending)).expect(comment);
    format!("{file}:{}:", line + 1)
}
