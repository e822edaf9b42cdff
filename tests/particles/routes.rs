//! `comm.migrate`, and the route that it returns.

use launcher::panic_message;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{ArgumentKind, Migration, Result};

use crate::spy::costs_of;
use crate::{Atom, assert_all_ids, assert_blames, assert_fails_for, assert_refused, row, x};

/// The documented order: arrivals fill the holes or are appended, and the end fills what is left.
fn expected(all: &[Vec<(u32, Option<i32>)>], rank: i32) -> Vec<u32> {
    let others = (0..).zip(all).filter(|(sender, _)| *sender != rank).flat_map(|(_, items)| items);
    let mut arrivals = others.filter(|(_, to)| *to == Some(rank)).map(|(id, _)| *id);
    let place = |&(id, to): &(u32, _)| if to == Some(rank) { Some(id) } else { arrivals.next() };
    let mut places = Vec::from_iter(all[rank as usize].iter().map(place));
    while let Some(hole) = places.iter().rposition(Option::is_none) {
        places.swap_remove(hole);
    }
    places.into_iter().flatten().chain(arrivals).collect()
}

#[test]
fn random_moves_and_drops_leave_the_documented_order() {
    for ranks in [1, 5] {
        launcher::on_ranks(ranks, |world| {
            for seed in 0..30 {
                let mut rng = fastrand::Rng::with_seed(seed);
                let mut ids = 0..;
                let mut items_of = |rank| {
                    let (len, staying) = ([0, 2, 50][rng.usize(..3)], rng.f64());
                    let item = |id| match rng.i32(-1..world.size()) {
                        _ if rng.f64() < staying => (id, Some(rank)),
                        to => (id, Some(to).filter(|&to| to >= 0)),
                    };
                    Vec::from_iter(ids.by_ref().take(len).map(item))
                };
                let all = Vec::from_iter((0..world.size()).map(&mut items_of));
                let mut items = all[world.rank() as usize].clone();
                let mut ids = Vec::from_iter(items.iter().map(|(id, _)| *id));
                let mut units = vec![(); ids.len()];
                let leaving =
                    items.iter().filter(|(_, to)| to.is_some_and(|to| to != world.rank()));
                let sent = leaving.count();

                let moved = world.migrate(&mut items, |(_, to)| *to).unwrap();
                assert_eq!(costs_of(|| moved.apply(&mut ids).unwrap()).collectives, 0);
                moved.apply(&mut units).unwrap();
                assert_eq!(ids, expected(&all, world.rank()));
                assert!(items.iter().map(|(id, _)| id).eq(&ids));
                assert_eq!((units.len(), moved.sent()), (ids.len(), sent));
            }
        });
    }
}

#[test]
fn five_times_one_and_a_half_million_padded_atoms_go_to_one_rank() {
    const COUNT: u64 = 1_500_000;
    launcher::on_ranks(3, |world| {
        let mut domain = row(world, [true; 3], 0.1);
        let atom = |id| Atom::new(id, [0.5, id as f64 / COUNT as f64, 0.25]);
        let first = world.rank() as u64 * COUNT / 3;
        let mut atoms = Vec::from_iter((first..first + COUNT / 3).map(atom));
        for round in 0..5 {
            if round % 2 == 0 {
                assert_eq!(
                    costs_of(|| _ = world.migrate(&mut atoms, |_| round % 3).unwrap()).collectives,
                    2
                );
            } else {
                atoms.iter_mut().for_each(|atom| atom.x[0] = f64::from(round) + 0.5);
                domain.migrate(&mut atoms, x).unwrap();
            }
            assert_eq!(atoms.len() as u64, if world.rank() == round % 3 { COUNT } else { 0 });
        }
        assert!(atoms.iter().zip(0..).all(|(found, id)| *found == atom(id)));
    });
}

/// What a plug-in registers.
trait Column {
    fn follow(&mut self, route: &Migration) -> Result<()>;
    fn belongs_to(&self, ids: &[u64]) -> bool;
}

struct Derived<T>(Vec<T>, fn(u64) -> T);

impl<T: MpiMessage + PartialEq> Column for Derived<T> {
    fn follow(&mut self, route: &Migration) -> Result<()> {
        route.apply(&mut self.0)
    }

    fn belongs_to(&self, ids: &[u64]) -> bool {
        self.0 == Vec::from_iter(ids.iter().copied().map(self.1))
    }
}

fn column<T: MpiMessage + PartialEq + 'static>(ids: &[u64], of: fn(u64) -> T) -> Box<dyn Column> {
    Box::new(Derived(ids.iter().copied().map(of).collect(), of))
}

#[test]
fn one_route_moves_columns_that_are_registered_at_run_time() {
    launcher::on_ranks(3, |world| {
        let mut ids = Vec::from_iter((0..90).skip(world.rank() as usize).step_by(3));
        let mut columns = [
            column(&ids, |id| id % 2 == 0),
            column(&ids, |id| Atom::new(id, [0.5; 3])),
            column(&ids, |id| vec![id; id as usize % 7]),
            column(&ids, |id| (id % 3 == 0).then(|| id.to_string())),
            column(&ids, |id| [id; 700]),
        ];
        for divisor in [7, 30, 1] {
            let moved = world.migrate(&mut ids, |id| (id / divisor % 3) as i32).unwrap();
            columns.iter_mut().try_for_each(|column| column.follow(&moved)).unwrap();
            assert!(columns.iter().all(|column| column.belongs_to(&ids)));
            assert_all_ids(world, ids.iter().copied(), 90);
        }
    });
}

#[test]
fn a_refused_migration_leaves_every_rank_what_it_had() {
    #[derive(MpiDatatype, Debug)]
    #[repr(C)]
    #[mpi(validate = "Even::check")]
    struct Even(u32);

    impl Even {
        fn check(&self) -> Result<(), String> {
            if self.0.is_multiple_of(2) { Ok(()) } else { Err("it is odd".to_owned()) }
        }
    }

    launcher::on_ranks(3, |world| {
        let (rank, next) = (world.rank(), (world.rank() + 1) % 3);
        let mut items = vec![0, 1, 2];
        for bad in [3, -1, -2, i32::MAX] {
            let result =
                world.migrate(&mut items, |&nth| if (rank, nth) == (1, 2) { bad } else { next });
            let text = format!("item 2 of rank 1 is to go to rank {bad}");
            assert_fails_for(world, 1, result, ArgumentKind::Rank, &text);
        }

        let mut panicking =
            || world.migrate(&mut items, |_| if rank == 2 { panic!("lost") } else { next });
        match rank {
            2 => assert_eq!(panic_message(panicking), "lost"),
            _ => assert_blames(panicking(), 2, "panicked: lost"),
        }

        let result = match rank {
            0 => world.migrate(&mut vec![1.5_f32], |_| next),
            _ => world.migrate(&mut items, |_| next),
        };
        assert_refused(result, ArgumentKind::RanksDiffer, "rank 0 has `f32`, and rank 1 has `i32`");
        assert_eq!(items, [0, 1, 2]);

        // Its receiver would refuse it, as an image or inside a message.
        let mut evens = vec![Even(2), Even(rank as u32)];
        let result = world.migrate(&mut evens, |_| next);
        assert_fails_for(world, 1, result, ArgumentKind::Value, "item 1 is no valid `Even`");
        let mut lists = vec![evens];
        let error = world.migrate(&mut lists, |_| next).unwrap_err();
        assert!(error.to_string().contains("it is odd"), "{error}");
        assert_eq!(lists[0][1].0, rank as u32);
    });
}

#[test]
fn a_bad_column_fails_only_the_ranks_concerned() {
    launcher::on_ranks(4, |world| {
        // Rank 0 sends to 1, and that to 2. Rank 3 has nothing to do with them.
        let rank = world.rank();
        let moved = world.migrate(&mut vec![0_u8; 2], |_| [1, 2, 2, 3][rank as usize]).unwrap();
        let mut column = vec![rank; if rank == 1 { 3 } else { 2 }];
        let before = column.clone();
        match (rank, moved.apply(&mut column)) {
            (3, result) => result.unwrap(),
            (_, result) => assert_fails_for(world, 1, result, ArgumentKind::Length, "3 items"),
        }
        assert_eq!(column, before);

        match rank {
            0 => assert_refused(
                moved.apply(&mut vec![0_u32; 2]),
                ArgumentKind::RanksDiffer,
                "rank 1",
            ),
            1 => assert_refused(
                moved.apply(&mut vec![0_f32; 2]),
                ArgumentKind::RanksDiffer,
                "rank 0",
            ),
            _ => moved.apply(&mut vec![0_f32; 2]).unwrap(),
        }

        // Rank 3 is waited for by nobody, and the route still works.
        let mut column = vec![rank; 2];
        if rank < 3 {
            moved.apply(&mut column).unwrap();
        }
        assert_eq!(column, [&[][..], &[0, 0], &[2, 2, 1, 1], &[3, 3]][rank as usize]);
        world.barrier();
    });
}
