//! Positions that rounding could give no owner, or two.

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Coordinate, Domain};

use crate::{Atom, assert_all_ids, on_each_transport, row, x};

#[test]
fn just_below_zero_on_the_upper_edge_and_three_blocks_away() {
    on_each_transport(5, |comm| {
        let mut domain = row(comm, [true, true, false], 0.1);
        let starts = [[-1e-17, 0.5, 0.5], [5.0, 1.0, 1.0], [3.5, -1e-17, 0.0], [-1e300, 0.5, 0.5]];
        let own = (0..).zip(starts).filter(|_| comm.rank() == 0);
        let mut atoms = Vec::from_iter(own.map(|(id, at)| Atom::new(id, at)));
        domain.migrate(&mut atoms, x).unwrap();
        atoms.sort_by_key(|atom| atom.id);
        let expected: &[_] = match comm.rank() {
            0 => &[(0, [0.0, 0.5, 0.5]), (1, [0.0, 0.0, 1.0]), (3, [0.0, 0.5, 0.5])],
            3 => &[(2, [3.5, 0.0, 0.0])],
            _ => &[],
        };
        assert_eq!(Vec::from_iter(atoms.iter().map(|atom| (atom.id, atom.x))), expected);
    });
}

/// `around` gives the numbers nearest to one.
fn crowd_the_edges<S: Coordinate + Copy + Into<f64>>(
    comm: &SimpleCommunicator,
    around: fn(f64) -> [S; 5],
) {
    let block = Block::split(&[7], &[comm.size() as usize], comm.rank()).unwrap();
    for (lower, upper) in [(0.0, 0.1), (-0.3, 0.7), (1e6 + 0.1, 1e6 + 77.7), (-1e-9, 3e-9)] {
        let mut domain = Domain::new(comm, &block, [lower], [upper], [true], 0.0).unwrap();
        let edges = (-14..=21).map(|nth| lower + (upper - lower) / 7.0 * f64::from(nth));
        let all = Vec::from_iter(edges.chain([upper]).flat_map(around).map(|at| [at]));
        let first = all.len() as u64 * comm.rank() as u64;
        let mut particles = Vec::from_iter((first..).zip(all.iter().copied()));
        domain.migrate(&mut particles, |(_, at)| at).unwrap();

        assert_all_ids(comm, particles.iter().map(|(id, _)| *id), (all.len() * 3) as u64);
        let [bounds] = domain.bounds();
        assert!(particles.iter().all(|(_, [at])| bounds.contains(&(*at).into())), "{bounds:?}");
        assert_eq!(domain.migrate(&mut particles, |(_, at)| at).unwrap().sent(), 0);
        domain.add_ghosts(&mut particles, |(_, at)| at).unwrap();
    }
}

#[test]
fn every_number_near_an_edge_has_one_owner_and_lies_in_its_block() {
    launcher::on_ranks(3, |world| {
        crowd_the_edges(world, |x| {
            [x.next_down().next_down(), x.next_down(), x, x.next_up(), x.next_up().next_up()]
        });
        crowd_the_edges(world, |x| {
            let x = x as f32;
            [x.next_down().next_down(), x.next_down(), x, x.next_up(), x.next_up().next_up()]
        });

        // A wall is inside the box, also as an `f32` has it.
        let block = Block::split(&[3], &[3], world.rank()).unwrap();
        let mut domain = Domain::new(world, &block, [-0.1], [0.1], [false], 0.01).unwrap();
        let mut walls = vec![[-0.1_f32], [0.1]];
        domain.migrate(&mut walls, |at| at).unwrap();
        domain.add_ghosts(&mut walls, |at| at).unwrap();
        assert_eq!(walls, [&[[-0.1]; 3][..], &[], &[[0.1]; 3]][world.rank() as usize]);
    });
}
