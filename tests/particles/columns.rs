//! What a `Domain` can carry: long lists, padding, ragged and large items, and other blocks.

use std::slice;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Block, Coordinate, Domain};

use crate::{Atom, add, assert_all_ids, atoms_in_row, on_each_transport, row, x};

#[test]
fn lists_longer_than_a_ring_arrive_whole_and_sums_have_the_same_bits() {
    const COUNT: u64 = 20_000;
    let first_sums = std::cell::OnceCell::new();
    on_each_transport(3, |comm| {
        let mut domain = row(comm, [true, false, false], 1.0);
        let mut atoms = atoms_in_row(comm, COUNT);
        atoms.iter_mut().for_each(|atom| atom.x[0] += 1.0);
        domain.migrate(&mut atoms, x).unwrap();
        domain.add_ghosts(&mut atoms, x).unwrap();
        let mut ids = Vec::from_iter(atoms.iter().map(|atom| atom.id));
        ids.sort_unstable();
        assert!(ids.into_iter().eq(0..3 * COUNT));

        let owned = domain.owned();
        atoms[..owned].iter_mut().for_each(|atom| atom.x[1] = atom.id as f64);
        domain.update_ghosts(&mut atoms, x).unwrap();
        assert!(atoms.iter().all(|atom| atom.x[1] == atom.id as f64));

        let mut rng = fastrand::Rng::with_seed(comm.rank() as u64);
        for atom in &mut atoms {
            atom.f = [1.0, atom.id as f64, rng.f64() * 10_f64.powi(rng.i32(-6..6))];
        }
        domain.accumulate(&mut atoms, |atom| &mut atom.f, add).unwrap();
        assert!(atoms[..owned].iter().all(|atom| atom.f[..2] == [3.0, 3.0 * atom.id as f64]));
        let sums = Vec::from_iter(atoms.iter().map(|atom| (atom.id, atom.f[2].to_bits())));
        assert!(*first_sums.get_or_init(|| sums.clone()) == sums);
    });
}

const STALE: u8 = 0xa5;

/// The bytes between `kind` and `id`.
fn gap(atom: &mut Atom) -> *mut u8 {
    (&raw mut *atom).cast::<u8>().wrapping_add(1)
}

#[test]
fn no_stale_padding_reaches_another_rank() {
    on_each_transport(2, |comm| {
        let soil = |atoms: &mut [Atom]| {
            // SAFETY: the bytes are padding of the atom.
            atoms.iter_mut().for_each(|atom| unsafe { gap(atom).write_bytes(STALE, 7) });
        };
        let assert_clean = |atoms: &mut [Atom]| {
            assert!(!atoms.is_empty());
            for atom in atoms {
                // SAFETY: it has been appended as bytes that another process wrote.
                assert_eq!(unsafe { slice::from_raw_parts(gap(atom), 7) }, [0; 7]);
            }
        };
        let mut domain = row(comm, [false; 3], 0.5);
        let mut atoms = atoms_in_row(comm, 300);
        soil(&mut atoms);
        domain.add_ghosts(&mut atoms, x).unwrap();
        assert_clean(&mut atoms[300..]);
        domain.remove_ghosts(&mut atoms);

        // Rank 1 keeps its own, and appends those of rank 0.
        atoms.iter_mut().for_each(|atom| atom.x[0] = 1.5);
        soil(&mut atoms);
        domain.migrate(&mut atoms, x).unwrap();
        if comm.rank() == 1 {
            assert_clean(&mut atoms[300..]);
        }
        soil(&mut atoms);
        comm.migrate(&mut atoms, |_| 0).unwrap();
        if comm.rank() == 0 {
            assert_clean(&mut atoms);
        }
    });
}

#[test]
fn ragged_particles_and_large_fields_travel_too() {
    /// It is not `Clone`.
    #[derive(MpiMessage)]
    struct Grain {
        id: u64,
        x: [f32; 1],
        contacts: Vec<u64>,
        spectrum: Box<[u32; 5000]>,
    }

    on_each_transport(3, |comm| {
        let block = Block::split(&[3], &[3], comm.rank()).unwrap();
        let mut domain = Domain::new(comm, &block, [0.0], [3.0], [true], 3.0).unwrap();
        let grain = |id| Grain {
            id,
            x: [id as f32 - 3.5],
            contacts: vec![id; id as usize],
            spectrum: Box::new([1; 5000]),
        };
        let mut grains = Vec::from_iter((0..3).map(|nth| grain(3 * comm.rank() as u64 + nth)));
        domain.migrate(&mut grains, |grain| &mut grain.x).unwrap();
        assert_all_ids(comm, grains.iter().map(|grain| grain.id), 9);

        // A reach of one box takes in seven cells, of three grains each.
        domain.add_ghosts(&mut grains, |grain| &mut grain.x).unwrap();
        assert_eq!((domain.owned(), grains.len()), (3, 21));
        assert_eq!(
            grains.iter().map(|grain| grain.x[0] - 0.5).sum::<f32>(),
            21.0 * comm.rank() as f32
        );
        for Grain { id, x: [at], contacts, .. } in &grains {
            assert!(
                *contacts == vec![*id; *id as usize] && (at - *id as f32).rem_euclid(3.0) == 2.5
            );
        }
        let add = |owner: &mut [u32; 5000], ghost: &[u32; 5000]| owner[4999] += ghost[4999];
        domain.accumulate(&mut grains, |grain| &mut *grain.spectrum, add).unwrap();
        assert!(grains[..3].iter().all(|grain| grain.spectrum[4999] == 7));
    });
}

#[test]
fn images_that_a_receiver_makes_itself_are_in_the_order_of_its_lists() {
    fn check<S: Coordinate + Copy + PartialEq>(
        comm: &SimpleCommunicator,
        reach: f64,
        round: fn(f64) -> S,
    ) {
        let block = Block::split(&[3, 1, 1], &[3, 1, 1], comm.rank()).unwrap();
        let mut domain =
            Domain::new(comm, &block, [-0.1; 3], [2.3, 0.7, 1.1], [true; 3], reach).unwrap();
        let atoms = atoms_in_row(comm, 300).into_iter();
        let mut items = Vec::from_iter(atoms.map(|atom| ([atom.id; 4], atom.x.map(round))));
        domain.migrate(&mut items, |(_, at)| at).unwrap();
        domain.add_ghosts(&mut items, |(_, at)| at).unwrap();

        // These two send every ghost.
        let mut copied = items.clone();
        domain.copy_ghosts(&mut copied).unwrap();
        domain.update_ghosts(&mut copied, |(_, at)| at).unwrap();
        assert!(copied == items);
    }

    on_each_transport(3, |comm| {
        for reach in [0.3, 1.3] {
            check(comm, reach, |x| x);
            check(comm, reach, |x| x as f32);
        }
    });
}

#[test]
fn new_blocks_are_a_new_domain_and_one_migration() {
    on_each_transport(4, |comm| {
        let mut old = row(comm, [true; 3], 0.3);
        let mut atoms = atoms_in_row(comm, 50);
        let mut ids = Vec::from_iter(atoms.iter().map(|atom| atom.id));
        old.add_ghosts(&mut atoms, x).unwrap();
        old.copy_ghosts(&mut ids).unwrap();
        atoms.iter_mut().for_each(|atom| atom.x[1] += 0.01);
        old.update_ghosts(&mut atoms, x).unwrap();

        let block = Block::split(&[9, 9, 9], &[1, 2, 2], 3 - comm.rank()).unwrap();
        let mut new = Domain::new(comm, &block, [0.0; 3], [4.0, 1.0, 1.0], [true; 3], 0.3).unwrap();
        let too_early = new.migrate(&mut atoms, x).unwrap_err();
        assert!(too_early.to_string().contains("from 50 on are ghosts"), "{too_early}");
        old.remove_ghosts(&mut atoms);
        old.remove_ghosts(&mut ids);
        new.migrate(&mut atoms, x).unwrap().apply(&mut ids).unwrap();
        assert!(atoms.iter().map(|atom| &atom.id).eq(&ids));
        assert_all_ids(comm, ids.into_iter(), 200);
        let bounds = new.bounds();
        assert!(atoms.iter().all(|atom| (0..3).all(|axis| bounds[axis].contains(&atom.x[axis]))));
    });
}

#[test]
fn removing_ghosts_twice_loses_no_new_particle() {
    launcher::on_ranks(1, |world| {
        let mut domain = row(world, [true, false, false], 0.25);
        let mut atoms = vec![Atom::new(0, [0.125; 3])];
        domain.add_ghosts(&mut atoms, x).unwrap();
        assert_eq!(atoms.len(), 2);
        // This column never has ghosts, nor room for them. Its items are so long that it moves as it grows.
        let mut labels = vec![[0_u8; 2048]];
        let _in_its_way = labels.clone();
        domain.remove_ghosts(&mut atoms);
        domain.remove_ghosts(&mut labels);
        atoms.push(Atom::new(1, [0.5; 3]));
        labels.push([1; 2048]);
        domain.remove_ghosts(&mut atoms);
        domain.remove_ghosts(&mut labels);
        domain.migrate(&mut atoms, x).unwrap().apply(&mut labels).unwrap();
        assert_eq!(labels, [[0; 2048], [1; 2048]]);
        assert_all_ids(world, atoms.iter().map(|atom| atom.id), 2);
    });
}
