//! Measures both sides of each threshold on this machine, and prints `MPI_DATATYPE_TUNING` for it.
//!
//! Run it as you run your programs: `mpiexec -n 2 mpi-datatype-tune`. The first and the last rank
//! do the timing, so place them as far apart as your neighbours usually are.

mod choice;
mod trials;

use std::time::Instant;

use mpi_datatype::__private::{threshold, with_threshold};
use mpi_datatype::Result;
use mpi_datatype::mpi::topology::{Process, SimpleCommunicator};
use mpi_datatype::mpi::traits::*;
use mpi_datatype::prelude::*;

use choice::{Timing, choose};
use trials::{TRIALS, Transfer};

const ROUNDS: usize = 9;
/// Each side of a threshold repeats for about this long in a round.
const BATCH_SECONDS: f64 = 1e-3;

/// Rank 0 sends first, and reports.
fn leads(other: &Process<'_>) -> bool {
    other.rank() > 0
}

/// The seconds for a round trip with the threshold `name` at `value`.
fn time(
    name: &str,
    value: usize,
    trips: u32,
    transfer: &mut dyn Transfer,
    other: &Process<'_>,
) -> Result<f64> {
    with_threshold(name, value, || {
        let mut start = Instant::now();
        // The first trip brings the buffers into the caches.
        for trip in 0..=trips {
            if trip == 1 {
                start = Instant::now();
            }
            if leads(other) {
                transfer.send(other).and_then(|()| transfer.receive(other))?;
            } else {
                transfer.receive(other).and_then(|()| transfer.send(other))?;
            }
        }
        Ok(start.elapsed().as_secs_f64() / f64::from(trips))
    })
}

/// The median ratio of the time with the threshold at its maximum to that with it at zero.
fn compare(name: &str, transfer: &mut dyn Transfer, other: &Process<'_>) -> Result<f64> {
    let mine = (BATCH_SECONDS / time(name, 0, 2, transfer, other)?).ceil() as u32;
    let (theirs, _) = other.send_receive_message::<u32>(&mine, other)?;
    let trips = mine.max(theirs);
    let mut ratios = Vec::new();
    for _ in 0..ROUNDS {
        ratios.push(
            time(name, usize::MAX, trips, transfer, other)?
                / time(name, 0, trips, transfer, other)?,
        );
    }
    ratios.sort_by(f64::total_cmp);
    let mine = ratios[ROUNDS / 2];
    // Both ranks must choose alike, since later trials run with the choice.
    let (theirs, _) = other.send_receive_message::<f64>(&mine, other)?;
    Ok((mine + theirs) / 2.0)
}

/// Runs the trials from `first` on, each with the choices of those before it.
fn tune(first: usize, other: &Process<'_>) -> Result<Vec<String>> {
    let Some(trial) = TRIALS.get(first) else { return Ok(Vec::new()) };
    let mut timings = Vec::new();
    for &size in trial.sizes {
        for mut transfer in (trial.transfers)(size)? {
            timings.push(Timing {
                size,
                under_to_over: compare(trial.threshold, &mut *transfer, other)?,
            });
        }
    }
    let default = threshold(trial.threshold);
    let value = choose(&timings, default);
    let show =
        |value: usize| if value == usize::MAX { "max".to_owned() } else { value.to_string() };
    if leads(other) {
        eprintln!("{:<18}{:>10}, was {}", trial.threshold, show(value), show(default));
    }
    let mut settings = with_threshold(trial.threshold, value, || tune(first + 1, other))?;
    settings.insert(0, format!("{}={}", trial.threshold, show(value)));
    Ok(settings)
}

fn main() {
    mpi_datatype::run(|world: &SimpleCommunicator| {
        let last = world.size() - 1;
        if last == 0 {
            return Err("start it on two ranks: `mpiexec -n 2 mpi-datatype-tune`".into());
        }
        if [0, last].contains(&world.rank()) {
            let settings = tune(0, &world.process_at_rank(last - world.rank()))?;
            if world.rank() == 0 {
                println!("export MPI_DATATYPE_TUNING={}", settings.join(","));
            }
        }
        Ok(())
    });
}
