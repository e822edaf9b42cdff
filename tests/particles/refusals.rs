//! Bad input to a `Domain`. After each refusal, the domain still works.

use launcher::panic_message;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::ArgumentKind::{
    Length, NestedCollective, OutOfBounds, Overlap, RanksDiffer, TooLarge, Value,
};
use mpi_datatype::prelude::*;
use mpi_datatype::{Block, Domain, Result};

use crate::{
    Atom, add, assert_all_ids, assert_blames, assert_fails_for, assert_refused, atoms_in_row,
    on_each_transport, row, x,
};

const COUNT: u64 = 30;

fn with_ghosts(comm: &SimpleCommunicator) -> (Domain<3>, Vec<Atom>) {
    let mut domain = row(comm, [true, true, false], 0.4);
    let mut atoms = atoms_in_row(comm, COUNT);
    domain.add_ghosts(&mut atoms, x).unwrap();
    (domain, atoms)
}

fn assert_works(comm: &SimpleCommunicator, domain: &mut Domain<3>, atoms: &mut Vec<Atom>) {
    domain.migrate(atoms, x).unwrap();
    assert_all_ids(comm, atoms.iter().map(|atom| atom.id), COUNT * comm.size() as u64);
    domain.add_ghosts(atoms, x).unwrap();
    domain.update_ghosts(atoms, x).unwrap();
}

#[test]
fn a_stray_position_fails_on_every_rank_and_changes_nothing() {
    on_each_transport(5, |comm| {
        let (mut domain, mut atoms) = with_ghosts(comm);
        // These would be wrapped and handed over, near and far.
        atoms[0].x = [-0.3, 7.1, 0.5];
        atoms[1].x[0] += 2.0;
        for (stray, kind, text) in [
            ([f64::NAN, 0.5, 0.5], Value, "particle 7 of rank 3 is at [NaN, 0.5, 0.5]"),
            ([0.5, f64::NEG_INFINITY, 0.5], Value, "particle 7 of rank 3 is at [0.5, -inf, 0.5]"),
            ([-1.0, 0.5, 1.0_f64.next_up()], OutOfBounds, "particle 7 of rank 3"),
            ([0.5, 0.5, -1e-17], OutOfBounds, "closed axis 2"),
        ] {
            let mut spoilt = atoms.clone();
            if comm.rank() == 3 {
                spoilt[7].x = stray;
            }
            let before = format!("{spoilt:?}");
            assert_fails_for(comm, 3, domain.migrate(&mut spoilt, x), kind, text);
            assert_eq!(format!("{spoilt:?}"), before);
            domain.update_ghosts(&mut spoilt, x).unwrap();
        }
        assert_works(comm, &mut domain, &mut atoms);
    });
}

type Call = fn(&mut Domain<3>, &mut Vec<Atom>) -> Result<()>;

#[test]
fn a_wrong_length_leaves_no_neighbour_waiting() {
    let calls: [Call; 5] = [
        |domain, atoms| domain.update_ghosts(atoms, x),
        |domain, atoms| domain.accumulate(atoms, |atom| &mut atom.f, add),
        |domain, atoms| domain.copy_ghosts(atoms),
        |domain, atoms| domain.add_ghosts(atoms, x),
        |domain, atoms| domain.migrate(atoms, x).map(drop),
    ];
    on_each_transport(4, |comm| {
        let (mut domain, mut atoms) = with_ghosts(comm);
        for (nth, call) in calls.iter().enumerate() {
            let mut given = atoms.clone();
            if comm.rank() == 1 {
                given.push(atoms[0]);
            }
            let result = call(&mut domain, &mut given);
            // Rank 3 is no neighbour of rank 1, and hears only in the collective.
            match (comm.rank(), nth) {
                (3, ..4) => result.unwrap(),
                _ => assert_fails_for(comm, 1, result, Length, "the rank has 30 particles and"),
            }
            assert!(comm.rank() != 1 || given.len() == atoms.len() + 1);
            atoms.truncate(COUNT as usize);
            assert_works(comm, &mut domain, &mut atoms);
        }
    });
}

#[test]
fn calls_out_of_order_are_refused() {
    on_each_transport(2, |comm| {
        let (mut domain, mut atoms) = with_ghosts(comm);
        let mut forgotten = atoms.clone();
        domain.remove_ghosts(&mut atoms);
        assert_refused(domain.update_ghosts(&mut atoms, x), Length, "call `add_ghosts`");
        assert_refused(domain.migrate(&mut forgotten, x), Length, "on every column");

        let nested = comm.migrate(&mut vec![0], |_| {
            assert_refused(domain.migrate(&mut atoms, x), NestedCollective, "inside another");
            0
        });
        nested.unwrap();

        if comm.rank() == 1 {
            atoms[4].x[0] = 0.5;
        }
        assert_fails_for(
            comm,
            1,
            domain.add_ghosts(&mut atoms, x),
            OutOfBounds,
            "particle 4 of rank 1",
        );
        assert_eq!(atoms.len() as u64, COUNT);
        assert_works(comm, &mut domain, &mut atoms);
    });
}

#[test]
fn a_panicking_closure_tells_the_others_before_it_unwinds() {
    fn broken(_: &mut Atom) -> &mut [f64; 3] {
        panic!("broken")
    }

    on_each_transport(3, |comm| {
        let (mut domain, mut atoms) = with_ghosts(comm);
        let closure = if comm.rank() == 2 { broken } else { x };
        for nth in 0..4 {
            let mut call = || match nth {
                0 => domain.migrate(&mut atoms, closure).map(drop),
                1 => domain.add_ghosts(&mut atoms, closure),
                2 => domain.update_ghosts(&mut atoms, closure),
                _ => domain.accumulate(&mut atoms, closure, |_, _| {}),
            };
            match comm.rank() {
                2 => assert_eq!(panic_message(call), "broken"),
                _ => assert_blames(call(), 2, "panicked: broken"),
            }
            assert_works(comm, &mut domain, &mut atoms);
        }

        // What this rank had to send has gone by the time that it combines, or else is called off.
        let combine = |_: &mut _, _: &_| assert!(comm.rank() != 2, "no sum");
        let mut call = || domain.accumulate(&mut atoms, |atom| &mut atom.f, combine);
        match comm.rank() {
            2 => assert_eq!(panic_message(call), "no sum"),
            _ => call().unwrap(),
        }
        assert_works(comm, &mut domain, &mut atoms);
    });
}

#[test]
fn ranks_that_differ_in_type_call_or_domain_get_errors() {
    on_each_transport(2, |comm| {
        let (mut domain, mut atoms) = with_ghosts(comm);
        let mut second = row(comm, [true; 3], 0.4);
        let mut points = Vec::from_iter(atoms.iter().map(|atom| atom.x.map(|x| x as f32)));
        let is_first = comm.rank() == 0;

        let result = match is_first {
            true => domain.migrate(&mut atoms, x),
            false => domain.migrate(&mut points, |at| at),
        };
        assert_refused(result, RanksDiffer, "rank 0 has `Atom in domain");
        let either = if is_first { &mut domain } else { &mut second };
        let mut particles = atoms[..30].to_vec();
        assert_refused(either.migrate(&mut particles, x), RanksDiffer, "different type or domain");

        let result = match is_first {
            true => domain.migrate(&mut atoms, x),
            false => comm.migrate(&mut atoms, |_| 0),
        };
        assert_refused(
            result,
            RanksDiffer,
            "rank 0 has `Domain::migrate`, and rank 1 has `migrate`",
        );

        let before = atoms.clone();
        let result = match is_first {
            true => domain.update_ghosts(&mut atoms, x),
            false => domain.update_ghosts(&mut points, |at| at),
        };
        assert_refused(result, RanksDiffer, "a different type");
        let result = match is_first {
            true => domain.update_ghosts(&mut atoms, x),
            false => domain.accumulate(&mut atoms, |atom| &mut atom.f, add),
        };
        assert_refused(result, RanksDiffer, "another call");
        assert_eq!(atoms, before);
        assert_works(comm, &mut domain, &mut atoms);
    });
}

#[test]
fn a_bad_box_or_bad_blocks_fail_on_every_rank() {
    launcher::on_ranks(3, |world| {
        let rank = world.rank() as usize;
        let even = Block::split(&[6], &[3], rank).unwrap();
        let new = |block: &Block, upper, periodic, reach| {
            Domain::new(world, block, [0.0], [upper], [periodic], reach)
        };
        let on_last = |good: f64, bad| if rank == 2 { bad } else { good };
        for bad in [-0.1, f64::NAN, f64::INFINITY] {
            assert_fails_for(
                world,
                2,
                new(&even, 1.0, true, on_last(0.1, bad)),
                Value,
                "the reach",
            );
            assert_fails_for(world, 2, new(&even, on_last(1.0, bad), true, 0.1), Value, "the box");
        }
        assert_refused(new(&even, 0.0, true, 0.1), Value, "`lower` below `upper`");
        assert_refused(new(&even, 1.0, true, 1e9), TooLarge, "periodic images");
        assert_refused(
            new(&Block::new(&[0], &[0], &[0]).unwrap(), 1.0, true, 0.1),
            Length,
            "a cell",
        );
        let flat = Block::split(&[6, 6], &[3, 1], rank).unwrap();
        assert_refused(new(&flat, 1.0, true, 0.1), Length, "same axes");

        let finer = Block::split(&[on_last(6.0, 9.0) as usize], &[3], rank).unwrap();
        assert_refused(new(&finer, 1.0, true, 0.1), RanksDiffer, "rank 2 has `[9] cells");
        assert_refused(new(&even, on_last(1.0, 1.5), true, 0.1), RanksDiffer, "[0.0]..[1.5]");
        assert_refused(new(&even, 1.0, rank != 1, 0.1), RanksDiffer, "periodic [false]");
        assert_refused(new(&even, 1.0, true, on_last(0.1, 0.2)), RanksDiffer, "reach 0.2");

        let short = Block::split(&[8], &[4], rank).unwrap();
        assert_refused(new(&short, 1.0, true, 0.1), OutOfBounds, "only 6 of the 8 cells");
        // As many cells are owned twice as not at all.
        let shifted = Block::new(&[6], &[[0, 2, 3][rank]], &[2]).unwrap();
        let result = new(&shifted, 1.0, true, 0.1);
        match rank {
            0 => assert_blames(result, 1, "the cell at [3] has two owners, ranks 1 and 2"),
            _ => assert_refused(result, Overlap, "the cell at [3] has two owners, ranks 1 and 2"),
        }
        new(&even, 1.0, true, 0.1).unwrap();
    });
}

#[test]
fn an_item_that_only_its_receiver_refuses_is_neither_lost_nor_doubled() {
    #[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
    #[mpi(validate = "is_known")]
    #[repr(C)]
    struct Species(i32);

    fn is_known(species: &Species) -> std::result::Result<(), &'static str> {
        let is_first = mpi::topology::SimpleCommunicator::world().rank() == 0;
        if is_first || species.0 != 0 { Ok(()) } else { Err("this rank lacks it") }
    }

    on_each_transport(2, |comm| {
        let other = 1 - comm.rank();
        let before = vec![(Species(comm.rank()), [f64::from(other) + 0.5, 0.5, 0.5])];
        let mut items = before.clone();
        let mut domain = row(comm, [true; 3], 0.3);
        let errors = [
            comm.migrate(&mut items, |_| other).unwrap_err(),
            domain.migrate(&mut items, |(_, at)| at).unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.to_string().contains("lacks it")), "{errors:?}");
        assert_eq!(items, before);
    });
}

#[test]
fn a_migration_brings_ranks_that_made_different_calls_back_in_step() {
    on_each_transport(2, |comm| {
        let mut domain = row(comm, [true; 3], 0.3);
        let mut atoms = atoms_in_row(comm, 20);
        domain.add_ghosts(&mut atoms, x).unwrap();
        let differing = match comm.rank() {
            0 => domain.add_ghosts(&mut atoms, x),
            _ => domain.update_ghosts(&mut atoms, x),
        };
        assert_refused(differing, RanksDiffer, "another call");
        domain.migrate(&mut atoms, x).unwrap();
        domain.add_ghosts(&mut atoms, x).unwrap();
    });
}

#[test]
fn a_closure_that_uses_its_own_domains_route_is_refused() {
    launcher::on_ranks(1, |world| {
        let mut domain = row(world, [true; 3], 0.3);
        let mut atoms = atoms_in_row(world, 20);
        let moved = domain.migrate(&mut atoms, x).unwrap();
        domain.add_ghosts(&mut atoms, x).unwrap();
        let mut outcomes = Vec::new();
        let nest = |_: &mut _, _: &_| outcomes.push(moved.apply(&mut vec![0; 20]));
        domain.accumulate(&mut atoms, |atom| &mut atom.f, nest).unwrap();
        assert_refused(
            outcomes.pop().unwrap(),
            mpi_datatype::ArgumentKind::NestedCollective,
            "move it out",
        );
    });
}
