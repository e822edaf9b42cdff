//! What a cycle costs in collective calls, messages and allocations.

use mpi::traits::*;

use crate::spy::{self, Costs, costs_of};
use crate::{add, atoms_in_row, on_each_transport, row, x};

#[test]
fn a_steady_cycle_makes_one_collective_call_and_no_allocation() {
    on_each_transport(6, |comm| {
        let mut domain = row(comm, [true; 3], 0.3);
        let mut atoms = atoms_in_row(comm, 400);
        let mut ids = Vec::from_iter(atoms.iter().map(|atom| atom.id));
        for cycle in 0..5 {
            // To and fro, so that later cycles need no more room than the first two.
            let by = if cycle % 2 == 0 { 0.25 } else { -0.25 };
            atoms.iter_mut().for_each(|atom| atom.x[0] += by);
            let mut moved = None;
            let rebuild = costs_of(|| {
                moved = Some(domain.migrate(&mut atoms, x).unwrap());
                domain.add_ghosts(&mut atoms, x).unwrap();
            });
            let moved = moved.unwrap();
            assert!(moved.sent() > 0 && moved.received() > 0);
            let columns = costs_of(|| {
                moved.apply(&mut ids).unwrap();
                domain.copy_ghosts(&mut ids).unwrap();
            });
            let step = costs_of(|| {
                domain.update_ghosts(&mut atoms, x).unwrap();
                domain.accumulate(&mut atoms, |atom| &mut atom.f, add).unwrap();
            });

            // Each call sends one message to each of the two neighbours that is on another host.
            let messages = step.messages;
            assert!(messages <= 4 && (messages >= 2 || spy::HOST.get().is_none()));
            assert_eq!((rebuild.collectives, rebuild.messages), (1, messages));
            if cycle >= 2 {
                assert_eq!(rebuild.allocations, 0);
                assert_eq!(columns, Costs { allocations: 0, collectives: 0, messages });
            }
            assert_eq!(step, Costs { allocations: 0, collectives: 0, messages });
        }
    });
}

#[test]
fn a_column_follows_without_the_neighbours_that_are_not_concerned() {
    on_each_transport(3, |comm| {
        let mut domain = row(comm, [true; 3], 0.3);
        let mut atoms = atoms_in_row(comm, 5);
        let mut ids = Vec::from_iter(atoms.iter().map(|atom| atom.id));
        if comm.rank() == 0 {
            atoms[2].x[0] = 1.5;
        }
        let moved = domain.migrate(&mut atoms, x).unwrap();
        if comm.rank() < 2 {
            moved.apply(&mut ids).unwrap();
        }
        comm.barrier();
        assert!(atoms.iter().map(|atom| &atom.id).eq(&ids));
        assert_eq!(ids.len(), [4, 6, 5][comm.rank() as usize]);
        domain.add_ghosts(&mut atoms, x).unwrap();
    });
}
