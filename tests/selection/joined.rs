//! Several views in one message.

use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{DynView, DynViewMut};

use crate::{Padded, ROUTES, assert_refused, padded, spy, to_self};

#[test]
fn arrays_of_different_types_make_one_message() {
    launcher::on_ranks(2, |world| {
        let evens = Selection::<f64>::vector(3, 1, 2).unwrap();
        let picked = Selection::<Padded>::indexed(&[4, 0]).unwrap();
        let (none, bytes) = (
            Selection::<i32>::contiguous(0).unwrap(),
            Selection::<u8>::strided(2, &[(3, -1)]).unwrap(),
        );
        let (heat, cells, marks) =
            ([1.0, 2.0, 3.0, 4.0, 5.0], Vec::from_iter((1..6).map(padded)), [7, 8, 9]);
        let view = (none.view(&[]).unwrap().join(evens.view(&heat).unwrap()))
            .join(picked.view(&cells).unwrap().join(bytes.view(&marks).unwrap()));
        let (root, other) = (world.process_at_rank(0), world.process_at_rank(1 - world.rank()));

        // `None` stands for the `mpi` crate's own calls.
        let ways = || ROUTES.map(Some).into_iter().chain([None]);
        for (out, back) in ways().flat_map(|out| ways().map(move |back| (out, back))) {
            if world.rank() == 0 {
                match out {
                    Some(route) => other.send_view(&view.clone().with_route(route)).unwrap(),
                    None => other.send(&view),
                }
                continue;
            }
            let (mut heat, mut cells, mut marks) = ([0.0; 5], vec![padded(0); 5], [0; 3]);
            let mut target = (evens.view_mut(&mut heat).unwrap())
                .join(picked.view_mut(&mut cells).unwrap())
                .join(bytes.view_mut(&mut marks).unwrap());
            match back {
                Some(route) => _ = other.receive_view(&mut target.with_route(route)).unwrap(),
                None => _ = other.receive_into(&mut target),
            }
            assert_eq!((heat, marks), ([1.0, 0.0, 3.0, 0.0, 5.0], [7, 8, 9]));
            assert_eq!(cells, [1, 0, 0, 0, 5].map(padded));
        }

        let mut arrays = [[world.rank().into(); 5]; 3];
        let mut all: DynViewMut =
            arrays.iter_mut().map(|array| evens.view_mut(array).unwrap()).collect();
        root.broadcast_into(&mut all);
        let own = f64::from(world.rank());
        assert_eq!(arrays, [[0.0, own, 0.0, own, 0.0]; 3]);
    });
}

#[test]
fn a_long_packed_message_of_unaligned_numbers_suits_a_plain_receive() {
    launcher::on_ranks(2, |world| {
        let (flags, numbers) = (
            Selection::<u8>::vector(3, 1, 2).unwrap(),
            Selection::<f64>::vector(9000, 1, 2).unwrap(),
        );
        let other = world.process_at_rank(1 - world.rank());
        if world.rank() == 0 {
            let data = vec![0.1; 18_000];
            let view = flags.view(&[1; 5]).unwrap().join(numbers.view(&data).unwrap());
            other.send_view(&view.with_route(Route::Packed)).unwrap();
        } else {
            let (mut first, mut second) = ([0; 5], vec![0.0; 18_000]);
            other.receive_into(
                &mut flags
                    .view_mut(&mut first)
                    .unwrap()
                    .join(numbers.view_mut(&mut second).unwrap()),
            );
            assert_eq!((first, second), ([1, 0, 1, 0, 1], [0.1, 0.0].repeat(9000)));
        }
    });
}

#[test]
fn an_error_names_the_part_and_changes_no_part() {
    launcher::on_ranks(1, |world| {
        let (numbers, flags) =
            (Selection::<u8>::contiguous(2).unwrap(), Selection::<bool>::contiguous(2).unwrap());
        let (mut first, mut second) = ([0; 2], [false; 2]);
        let mut target =
            numbers.view_mut(&mut first).unwrap().join(flags.view_mut(&mut second).unwrap());
        assert_refused(
            to_self(world, &[5_u8, 5, 1, 5], &mut target),
            &["`([u8; 2], [bool; 2])`", "at `1[1]`"],
        );
        assert_eq!((first, second), ([0; 2], [false; 2]));

        let nothing: DynView = std::iter::empty::<mpi_datatype::View<u8>>().collect();
        for route in ROUTES {
            to_self(world, &nothing.clone().with_route(route), &mut [0.0; 0]).unwrap();
        }
    });
}

#[test]
fn a_time_loop_commits_each_join_once() {
    launcher::on_ranks(1, |world| {
        let (evens, ends) = (
            Selection::<f64>::vector(2, 1, 2).unwrap(),
            Selection::<i32>::indexed(&[2, 0]).unwrap(),
        );
        let (heats, ids) = ([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], [7, 8, 9]);
        let step = |step: usize| {
            let heat = &heats[step % 2];
            let view = evens.view(heat).unwrap().join(ends.view(&ids).unwrap());
            let mut got = [([0.0; 2], [0; 2])];
            to_self(world, &view.with_route(ROUTES[step % 3]), &mut got).unwrap();
            assert_eq!(got, [([heat[0], heat[2]], [9, 7])]);
        };
        (0..6).for_each(step);
        let commits = spy::commits();
        (6..60).for_each(step);
        assert_eq!(spy::commits(), commits);
    });
}

#[test]
fn the_datatype_outlives_the_view_and_its_selections() {
    launcher::on_ranks(1, |world| {
        let datatype = {
            let three = Selection::<f64>::contiguous(3).unwrap();
            three.view(&[0.0; 3]).unwrap().join(three.view(&[0.0; 3]).unwrap()).as_datatype()
        };
        assert_eq!(world.pack_size(1, &datatype), 48);
    });
}
