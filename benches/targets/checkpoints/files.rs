//! What both ranks do together to a case's file, outside the timing.

use std::fs;
use std::path::Path;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

pub fn remove(path: &Path) {
    let world = SimpleCommunicator::world();
    world.barrier();
    if world.rank() == 0 {
        _ = fs::remove_file(path);
    }
    world.barrier();
}

pub fn exists(path: &Path) -> bool {
    let exists = path.exists();
    // No rank may write the file again before the other has looked.
    SimpleCommunicator::world().barrier();
    exists
}
