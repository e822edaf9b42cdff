//! Rank 0 hands tasks to whichever worker is free, and notices if none answers.

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::Range;
use std::time::{Duration, Instant};

use mpi_datatype::RequestSet;
use mpi_datatype::mpi::{request::StaticScope, topology::SimpleCommunicator, traits::*};
use mpi_datatype::prelude::*;

#[derive(MpiMessage)]
struct Report {
    numbers: Range<u32>,
    primes: Vec<u32>,
    took: Duration,
}

const LIMIT: u32 = 50_000;
const TASK_SIZE: u32 = 2_000;

fn search(numbers: Range<u32>) -> Report {
    let start = Instant::now();
    let is_prime = |number: &u32| {
        *number > 1 && (2..=number.isqrt()).all(|factor| !number.is_multiple_of(factor))
    };
    Report { primes: numbers.clone().filter(is_prime).collect(), numbers, took: start.elapsed() }
}

fn lead(world: &SimpleCommunicator) -> Result<(), Box<dyn Error>> {
    let mut tasks = (0..LIMIT).step_by(TASK_SIZE as usize).map(|first| first..first + TASK_SIZE);
    let (mut idle, mut pending, mut reports) =
        (Vec::from_iter(1..world.size()), RequestSet::new(), BTreeMap::new());
    while !(idle.is_empty() && pending.is_empty()) {
        for worker in idle.drain(..).map(|rank| world.process_at_rank(rank)) {
            // `None` sends the worker home.
            let task = tasks.next();
            if task.is_some() {
                pending.push_message::<Report>(worker, None, Some);
            }
            pending.push(worker.start_send_message(StaticScope, task, 0)?, |_| None);
        }
        let event =
            pending.wait_any_timeout(Duration::from_secs(60))?.ok_or("no worker answers")?;
        if let Some((report, status)) = event {
            idle.push(status.source_rank());
            reports.insert(report.numbers.start, report);
        }
    }
    let primes = Vec::from_iter(reports.values().flat_map(|report| &report.primes).copied());
    assert_eq!(primes, search(0..LIMIT).primes);
    let took: Duration = reports.values().map(|report| report.took).sum();
    println!("{} primes in {} tasks, which took {took:?}", primes.len(), reports.len());
    Ok(())
}

fn main() {
    mpi_datatype::run(|world| match world.rank() {
        _ if world.size() < 2 => Err("run this on two ranks or more".into()),
        0 => lead(world),
        _ => {
            let leader = world.process_at_rank(0);
            while let (Some(numbers), _) = leader.receive_message::<Option<Range<u32>>>()? {
                leader.send_message(&search(numbers))?;
            }
            Ok(())
        }
    });
}
