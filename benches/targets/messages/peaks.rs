//! The peak memory for three large vectors, over that of the values that a rank has and gets.

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;

use super::collectives::{CALLS, Sent, roles};
use super::columns::Columns;
use super::echo::Payload;
use crate::harness::{Bench, Target, peak_growth_in};

/// Each vector is too large for the allocator to keep. The size is never scaled.
const BYTES: usize = 120 << 20;

fn is_from(rank: i32, value: &Columns<3>) -> bool {
    value.columns.iter().enumerate().all(|(nth, column)| {
        column.len() >= BYTES / 24
            && column.iter().zip(nth + rank as usize..).all(|(&got, sent)| got == sent as f64)
    })
}

pub fn run(bench: &mut Bench) {
    let world = SimpleCommunicator::world();
    report(bench, &world, "receive_message_into", 1, || {
        let (other, mut value) =
            (world.process_at_rank(1 - world.rank()), Columns::<3>::of(0, BYTES));
        if world.rank() == 0 {
            other.send_message(&value).unwrap();
        } else {
            value.spoil();
            other.receive_message_into(&mut value).unwrap();
        }
        is_from(0, &value)
    });
    for call in CALLS {
        let (sent, expected) = roles(&world, call);
        report(bench, &world, call, sent.len() + expected.len(), || {
            let values = sent.iter().map(|&rank| Columns::of(rank, BYTES)).collect();
            let (sent, mut got) = (Sent::new(&world, call, values), Vec::new());
            // The second step has targets to reuse.
            (0..2).for_each(|_| sent.step(&world, call, &mut got));
            got.len() == expected.len()
                && expected.iter().zip(&got).all(|(&rank, got)| is_from(rank, got))
        });
    }
}

/// `work` makes and receives so many `values` on this rank, and tells whether they are right.
fn report(
    bench: &mut Bench,
    world: &SimpleCommunicator,
    name: &str,
    values: usize,
    work: impl FnOnce() -> bool,
) {
    if !bench.selects(name) {
        return;
    }
    let (is_right, growth) = peak_growth_in(work);
    assert!(is_right, "{name} delivered wrong data");
    let Some(growth) = growth else { return };
    let mut ratios = [0.0f64; 2];
    world.all_gather_into(&(growth / (values * BYTES) as f64), &mut ratios[..]);
    bench.ratio(
        name,
        "peak memory / values, on the worse rank",
        &ratios[0].max(ratios[1]).into(),
        Target::AtMost(1.1),
    );
}
