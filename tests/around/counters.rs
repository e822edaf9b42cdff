//! What plans and domains count.

use std::thread;
use std::time::Duration;

use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Counters, Domain, Pattern};

use crate::{RING_LEN, ring};

fn counts(counters: Counters) -> [u64; 3] {
    [counters.steps, counters.bytes_sent, counters.bytes_received]
}

#[test]
fn a_plan_counts_steps_and_bytes_in_both_directions() {
    launcher::on_ranks(2, |world| {
        // Rank 1 has three ghosts of rank 0's, and one of its own.
        let ghosts = [(0, 0), (0, 1), (0, 0), (1, 0)];
        let pattern = Pattern::from_owners(world, 2, &ghosts[..4 * world.rank() as usize]).unwrap();
        for shares_memory in [true, false] {
            let builder = Exchange::<u32>::builder().shared_memory(shares_memory);
            let mut plan = builder.on(&pattern).unwrap();
            assert_eq!(plan.counters(), Counters::default());
            let mut data = vec![1; pattern.len()];
            plan.update(&mut data).unwrap();
            plan.start(&data).unwrap().finish(&mut data).unwrap();
            plan.accumulate(&mut data, |_, _| {}).unwrap();
            assert_eq!(counts(plan.counters()), [[3, 24, 12], [3, 12, 24]][world.rank() as usize]);
        }
    });
}

#[test]
fn a_domain_counts_steps_and_bytes() {
    launcher::on_ranks(2, |world| {
        let block = Block::split(&[2], &[2], world.rank()).unwrap();
        let mut domain = Domain::new(world, &block, [0.0], [2.0], [false], 0.25).unwrap();
        let mut points = [vec![[0.9], [1.5], [1.6]], vec![]][world.rank() as usize].clone();
        domain.migrate(&mut points, |x| x).unwrap();
        let [steps, sent, received] = counts(domain.counters());
        let moved = [sent, received][world.rank() as usize];
        assert!(steps == 1 && moved >= 16, "{:?}", domain.counters());

        domain.add_ghosts(&mut points, |x| x).unwrap();
        let before = counts(domain.counters());
        (0..5).for_each(|_| domain.update_ghosts(&mut points, |x| x).unwrap());
        let more = [0, 1, 2].map(|nth| counts(domain.counters())[nth] - before[nth]);
        assert_eq!(more, [[5, 40, 0], [5, 0, 40]][world.rank() as usize]);
    });
}

#[test]
fn the_wait_for_a_late_neighbour_is_counted_where_it_is_spent() {
    launcher::on_ranks(2, |world| {
        let delay = Duration::from_secs(1);
        // Only the order of the two ranks' waits is compared, which no load on the machine changes.
        let check = |step: &mut dyn FnMut() -> Counters| {
            let before = step().waited;
            thread::sleep(delay * world.rank() as u32);
            let waits = world.all_gather_messages(&(step().waited - before)).unwrap();
            assert!(waits[0] > waits[1], "{waits:?}");
        };
        for mut plan in [ring(world, true), ring(world, false)] {
            check(&mut || plan.update(&mut [0.0; RING_LEN]).map(|()| plan.counters()).unwrap());
        }
        let block = Block::split(&[2], &[2], world.rank()).unwrap();
        let mut domain = Domain::new(world, &block, [0.0], [2.0], [true], 0.25).unwrap();
        let mut points = Vec::<[f64; 1]>::new();
        check(&mut || domain.migrate(&mut points, |x| x).map(|_| domain.counters()).unwrap());
        check(&mut || domain.add_ghosts(&mut points, |x| x).map(|()| domain.counters()).unwrap());
    });
}
