//! Several views of one slice.

use fastrand::Rng;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{DynView, DynViewMut, View, split_view_lists};

use crate::model::{has_repeats, random_selection};
use crate::{Padded, assert_refused, padded, spy, to_self};

#[test]
fn four_sends_and_four_receives_are_pending_on_one_grid() {
    launcher::on_ranks(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        let start = |rank: i32| Vec::from_iter((0..36).map(|at| 100 * rank + at));
        let row = |at: usize| Selection::<i32>::strided(6 * at + 1, &[(4, 1)]).unwrap();
        let column = |at: usize| Selection::<i32>::strided(6 + at, &[(4, 6)]).unwrap();
        let (edges, ghosts) =
            ([row(1), row(4), column(1), column(4)], [row(5), row(0), column(5), column(0)]);

        let mut grid = start(world.rank());
        let (sent, mut received) =
            split_views(&mut grid, edges.each_ref(), ghosts.each_ref()).unwrap();
        mpi::request::scope(|scope| {
            let receiving: Vec<_> = (received.iter_mut().zip(0..))
                .map(|(ghost, tag)| other.immediate_receive_into_with_tag(scope, ghost, tag))
                .collect();
            let sending: Vec<_> = sent
                .iter()
                .zip(0..)
                .map(|(edge, tag)| other.immediate_send_with_tag(scope, edge, tag))
                .collect();
            receiving.into_iter().for_each(|request| request.wait_without_status());
            sending.into_iter().for_each(|request| request.wait_without_status());
        });

        let (mut expected, theirs) = (start(world.rank()), start(1 - world.rank()));
        for at in 1..5 {
            (expected[30 + at], expected[at]) = (theirs[6 + at], theirs[24 + at]);
            (expected[6 * at + 5], expected[6 * at]) = (theirs[6 * at + 1], theirs[6 * at + 4]);
        }
        assert_eq!(grid, expected);
    });
}

#[test]
fn exactly_the_disjoint_combinations_pass() {
    launcher::on_ranks(1, |_| {
        let rng = &mut Rng::with_seed(4);
        let pool: Vec<_> = (0..150).map(|_| random_selection::<u16>(rng)).collect();
        let (mut grid, mut outcomes) = (vec![0; 4000], [0; 2]);
        // Pairs recur, so remembered answers are checked too.
        for _ in 0..20_000 {
            let [a, b, c, d] = [(); 4].map(|()| &pool[rng.usize(0..pool.len())]);
            let written = [&c.1[..], &d.1[..]].concat();
            let is_disjoint = !has_repeats(&written)
                && !a.1.iter().chain(&b.1).any(|index| written.contains(index));
            let result = split_views(&mut grid, [&a.0, &b.0], [&c.0, &d.0]);
            assert_eq!(result.is_ok(), is_disjoint, "{a:?} {b:?} {c:?} {d:?}");
            outcomes[usize::from(is_disjoint)] += 1;
        }
        assert!(outcomes.iter().all(|&seen| seen > 1000), "{outcomes:?}");
    });
}

#[test]
fn an_overlap_names_both_selections_and_the_index() {
    launcher::on_ranks(1, |world| {
        let every = |start, step| Selection::<i32>::strided(start, &[(4, step)]).unwrap();
        let (evens, odds, thirds) = (every(0, 2), every(1, 2), every(3, 3));
        let mut grid = Vec::from_iter(0..13);
        let ([a, _], [mut b]) = split_views(&mut grid, [&evens, &evens], [&odds]).unwrap();
        to_self(world, &a, &mut b).unwrap();
        assert_eq!(grid[..9], [0, 0, 2, 2, 4, 4, 6, 6, 8]);

        let phrases = ["writing selection 0 and reading selection 1", "index 3", "length 13"];
        assert_refused(split_views(&mut grid, [&evens, &thirds], [&odds]), &phrases);
        assert_refused(
            split_views(&mut grid, [], [&odds, &odds.clone()]),
            &["writing selection 1 and writing selection 0"],
        );
        assert_refused(split_views(&mut grid[..7], [&evens], [&odds]), &["index 7", "length 7"]);
    });
}

#[test]
fn different_fields_of_the_same_elements_do_not_overlap() {
    launcher::on_ranks(1, |world| {
        let (mass, rest) = (
            select_fields!(Padded { mass }).unwrap(),
            select_fields!(Padded { kind, cell }).unwrap(),
        );
        let mut cells = [1, 2, 3].map(padded);
        let ([_], [mut masses]) = split_views(&mut cells, [&rest], [&mass]).unwrap();
        to_self(world, &[9.0; 3], &mut masses).unwrap();
        assert_eq!(cells, [1, 2, 3].map(|seed| Padded { mass: 9.0, ..padded(seed) }));

        let (second, cell) =
            (Selection::<Padded>::indexed(&[1]).unwrap(), select_fields!(Padded { cell }).unwrap());
        split_views(&mut cells[..0], [&rest], [&cell]).unwrap();
        assert_refused(split_views(&mut cells, [&rest], [&cell]), &["`cell` at index 0"]);
        assert_refused(split_views(&mut cells, [&second], [&mass]), &["`mass` at index 1"]);
        let outer_masses = mass.with_shape(Shape::vector(2, 1, 2).unwrap()).unwrap();
        split_views(&mut cells, [&second], [&outer_masses]).unwrap();
    });
}

#[test]
fn a_time_loop_checks_once() {
    launcher::on_ranks(1, |_| {
        let every_third = |start| Selection::<u8>::strided(start, &[(100_000, 3)]).unwrap();
        let ([a, b, c], mut grid) = ([0, 1, 2].map(every_third), vec![0; 300_000]);
        let mut step = || spy::allocations(|| _ = split_views(&mut grid, [&a], [&b, &c]).unwrap());
        // Looking at the elements takes a footprint, which is allocated.
        assert!(step() > 0);
        assert_eq!(step(), 0);
    });
}

#[test]
fn the_number_of_views_may_be_known_only_at_run_time() {
    launcher::on_ranks(1, |world| {
        let width = 20_000;
        let column = |at| Selection::<usize>::strided(at, &[(3, width as isize)]).unwrap();
        let columns = Vec::from_iter((0..width).map(column));
        let (left, right) = columns.split_at(width / 2);
        let mut grid = Vec::from_iter(0..3 * width);
        let (from, to) = split_view_lists(&mut grid, left, right).unwrap();
        // Prepending reverses the columns.
        let from =
            from.into_iter().fold(DynView::from_iter(None::<View<u8>>), |all, one| one.join(all));
        to_self(world, &from, &mut DynViewMut::from_iter(to)).unwrap();
        assert!(grid.chunks(width).all(|row| row.iter().eq(row.iter().rev())));

        let phrases = ["writing selection 0 and reading selection 10000", "index 10000"];
        assert_refused(split_view_lists(&mut grid, &columns[..10_001], right), &phrases);
        let twice = right.iter().chain(&right[..1]);
        assert_refused(split_view_lists(&mut grid, [], twice), &["writing selection 10000 and"]);
    });
}

#[test]
fn views_list_their_elements_in_the_order_of_travel() {
    launcher::on_ranks(1, |_| {
        let (rng, mut grid) = (&mut Rng::with_seed(9), Vec::from_iter(0..4000));
        for _ in 0..300 {
            let (selection, indices) = random_selection::<usize>(rng);
            assert_eq!(selection.len(), Some(indices.len()));
            assert!(selection.view(&grid).unwrap().iter().unwrap().eq(&indices));
        }
        let backwards = Selection::<usize>::strided(4, &[(3, -2)]).unwrap();
        let mut view = backwards.view_mut(&mut grid).unwrap();
        view.iter_mut().unwrap().zip(70..).for_each(|(element, value)| *element = value);
        assert_eq!(grid[..5], [72, 1, 71, 3, 70]);

        let mass = select_fields!(Padded { mass }).unwrap();
        assert_eq!(mass.len(), None);
        let first = mass.with_shape(Shape::contiguous(1).unwrap()).unwrap();
        assert_refused(first.view(&[padded(1)]).unwrap().iter().map(drop), &["some fields"]);
    });
}
