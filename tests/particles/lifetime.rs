//! Domains and routes that are dropped early, or outlive what they were made from.

use launcher::Job;
use mpi::Threading;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, Exchange};

use crate::{assert_all_ids, assert_blames, atoms_in_row, on_each_transport, row, spy, x};

#[test]
fn a_dropped_domain_leaves_no_neighbour_waiting() {
    on_each_transport(3, |comm| {
        // Short steps, and ones that neither a ring nor MPI can hold.
        for count in [10, 30_000] {
            let mut domain = row(comm, [true, false, false], 1.0);
            let mut atoms = atoms_in_row(comm, count);
            if comm.rank() == 1 {
                drop(domain);
            } else {
                for _ in 0..2 {
                    assert_blames(domain.add_ghosts(&mut atoms, x), 1, "dropped its `Domain`");
                    assert_eq!(atoms.len() as u64, count);
                }
            }
            comm.barrier();
        }
    });
}

#[test]
fn a_drop_that_may_not_call_mpi_is_told_by_the_next_call() {
    Job::ranks(2).threading(Threading::Serialized).timeout_secs(30).run(|world| {
        spy::HOST.set(Some(world.rank()));
        let mut domain = row(world, [true; 3], 0.3);
        let mut atoms = atoms_in_row(world, 10);
        domain.migrate(&mut atoms, x).unwrap();
        match world.rank() {
            0 => drop(domain),
            _ => assert_blames(domain.add_ghosts(&mut atoms, x), 0, "dropped"),
        }
        assert_eq!(world.all_reduce_with(&1, |a, b| a + b), Ok(2));
    });
}

#[test]
fn a_domain_outlives_its_communicator_and_a_route_its_domain() {
    on_each_transport(4, |comm| {
        let mut domain = row(&comm.duplicate(), [true; 3], 0.3);
        // This may get the freed one's handle.
        let later = comm.duplicate();
        let mut atoms = atoms_in_row(comm, 20);
        let mut ids = Vec::from_iter(atoms.iter().map(|atom| atom.id));
        let mut routes = Vec::new();
        for by in [0.5, 2.0, 0.5] {
            assert_all_ids(&later, atoms.iter().map(|atom| atom.id), 80);
            atoms.iter_mut().for_each(|atom| atom.x[0] += by);
            routes.push(domain.migrate(&mut atoms, x).unwrap());
        }
        domain.add_ghosts(&mut atoms, x).unwrap();
        let mut plan = Exchange::<u64>::on(domain.pattern()).unwrap();
        drop(domain);

        routes.iter().for_each(|route| route.apply(&mut ids).unwrap());
        ids.resize(atoms.len(), 0);
        plan.update(&mut ids).unwrap();
        assert!(atoms.iter().map(|atom| &atom.id).eq(&ids));
    });
}

#[test]
fn one_rank_may_free_the_communicator_during_a_migration() {
    launcher::on_ranks(4, |world| {
        let mut comm = Some(world.duplicate());
        let mut domain = row(comm.as_ref().unwrap(), [true; 3], 0.3);
        let mut atoms = atoms_in_row(world, 5);
        atoms.iter_mut().for_each(|atom| atom.x[0] += 2.0);
        let is_first = world.rank() == 0;
        let moved = domain.migrate(&mut atoms, |atom| {
            comm.take_if(|_| is_first);
            &mut atom.x
        });
        assert_eq!(moved.unwrap().received(), 5);
    });
}

#[test]
fn calls_fail_after_finalize() {
    Job::ranks(2).run_uninitialized(|| {
        let universe = mpi::initialize().unwrap();
        let mut domain = row(&universe.world(), [true; 3], 0.3);
        let mut atoms = atoms_in_row(&universe.world(), 10);
        let moved = domain.migrate(&mut atoms, x).unwrap();
        domain.add_ghosts(&mut atoms, x).unwrap();
        drop(universe);
        let results = [
            domain.update_ghosts(&mut atoms, x),
            domain.migrate(&mut atoms, x).map(drop),
            moved.apply(&mut vec![0; 10]),
        ];
        assert!(results.iter().all(|result| matches!(result, Err(Error::Finalized { .. }))));
    });
}
