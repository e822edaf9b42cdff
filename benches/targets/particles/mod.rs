//! Particles against a hand-written exchange, PETSc and Zoltan. docs/performance.md has the method.

mod by_hand;
mod cycles;
mod growth;
mod liquid;
mod migration;
mod stores;

use crate::harness::Bench;

/// For each rank.
const ATOMS: [usize; 4] = [500, 5_000, 50_000, 500_000];

pub fn run(bench: &mut Bench) {
    cycles::run(bench);
    migration::run(bench);
    growth::run(bench);
}
