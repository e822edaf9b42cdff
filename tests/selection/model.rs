//! Random selections against a plain list of indices, and against `MPI_Pack`.

use std::collections::HashSet;
use std::fmt::Debug;

use fastrand::Rng;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::MpiOption;
use mpi_datatype::prelude::*;

use crate::{ROUTES, assert_refused, padded};

/// A random selection, and the indices that it should stand for.
pub fn random_selection<T: MpiDatatype>(rng: &mut Rng) -> (Selection<T>, Vec<usize>) {
    let (selection, model): (_, Vec<usize>) = match rng.u8(0..7) {
        0 => {
            let count = rng.usize(0..20);
            (Selection::contiguous(count), (0..count).collect())
        }
        1 => {
            let (count, len, stride) = (rng.usize(0..9), rng.usize(0..20), rng.usize(0..40));
            let model = (0..count).flat_map(|block| block * stride..block * stride + len);
            (Selection::vector(count, len, stride), model.collect())
        }
        2 => {
            let sizes = [(); 3].map(|()| rng.usize(1..7));
            let subsizes = sizes.map(|size| rng.usize(0..=4 * size).div_ceil(4));
            let starts = [0, 1, 2].map(|axis| rng.usize(0..=sizes[axis] - subsizes[axis]));
            let (order, [slow, middle, fast]) = if rng.bool() {
                (Order::RowMajor, [0, 1, 2])
            } else {
                (Order::ColumnMajor, [2, 1, 0])
            };
            let along = |axis: usize| starts[axis]..starts[axis] + subsizes[axis];
            let rows = along(slow).flat_map(|i| along(middle).map(move |j| i * sizes[middle] + j));
            let model = rows.flat_map(|row| along(fast).map(move |k| row * sizes[fast] + k));
            (Selection::subarray(&sizes, &subsizes, &starts, order), model.collect())
        }
        3 | 4 => {
            let mut axis = || {
                let reach = [2, 9, 90][rng.usize(0..3)];
                (rng.usize(1..8), rng.isize(-reach..=reach))
            };
            let mut axes = vec![axis(), axis(), axis()];
            axes.truncate(rng.usize(0..4));
            let mut steps = vec![0];
            for &(count, stride) in &axes {
                let along = |from| (0..count as isize).map(move |step| from + step * stride);
                steps = steps.into_iter().flat_map(along).collect();
            }
            let offset = rng.isize(0..5) - steps.iter().min().unwrap();
            let model = steps.iter().map(|step| (offset + step) as usize).collect();
            (Selection::strided(offset as usize, &axes), model)
        }
        5 => {
            let model: Vec<_> = (0..rng.usize(0..16)).map(|_| rng.usize(0..120)).collect();
            (Selection::indexed(&model), model)
        }
        _ => {
            let lens = [0..4, 3..4, 0..60][rng.usize(0..3)].clone();
            let blocks: Vec<_> = (0..rng.usize(0..5))
                .map(|_| (rng.usize(0..300), rng.usize(lens.clone())))
                .collect();
            let model = blocks.iter().flat_map(|&(start, len)| start..start + len).collect();
            (Selection::blocks(&blocks), model)
        }
    };
    if rng.u8(0..4) > 0 {
        return (selection.unwrap(), model);
    }
    let (tiles, stride) = (rng.usize(0..4), rng.usize(0..40) * rng.usize(0..9));
    let tiled = (0..tiles).flat_map(|tile| model.iter().map(move |index| index + tile * stride));
    (selection.unwrap().tiled(tiles, stride).unwrap(), tiled.collect())
}

pub fn has_repeats(indices: &[usize]) -> bool {
    indices.iter().collect::<HashSet<_>>().len() < indices.len()
}

/// `value` never gives `value(0)` again, which marks what must stay untouched.
fn check<T: MpiDatatype + Clone + PartialEq + Debug>(
    world: &SimpleCommunicator,
    value: impl Fn(usize) -> T,
) {
    let other = world.process_at_rank(1 - world.rank());
    for seed in 0..600 {
        let (selection, model) = random_selection::<T>(&mut Rng::with_seed(seed));
        let context = format!("seed {seed}, {selection:?}");
        let needed = model.iter().max().map_or(0, |last| last + 1);
        let data: Vec<T> = (1..=needed).map(&value).collect();
        let picked: Vec<T> = model.iter().map(|&index| data[index].clone()).collect();

        let view = selection.view(&data).unwrap();
        assert_eq!(view.len(), model.len(), "{context}");
        if let Some(last) = needed.checked_sub(1) {
            assert_refused(
                selection.view(&data[..last]),
                &[&format!("index {last}"), &format!("length {last}")],
            );
            assert_eq!(pack(world, &view), pack(world, as_buffer(&picked)), "{context}");
        }

        for route in ROUTES {
            let mut got = vec![value(0); picked.len()];
            mpi::request::scope(|scope| {
                let view = view.with_route(route);
                let receiving = other.immediate_receive_into(scope, as_buffer_mut(&mut got));
                other.send_view(&view).unwrap();
                receiving.wait();
            });
            assert_eq!(got, picked, "{context}, {route:?}");

            let mut target = vec![value(0); needed + 3];
            let mut expected = target.clone();
            let written = selection.view_mut(&mut target);
            if has_repeats(&model) {
                assert_refused(written, &["more than once", &format!("length {}", needed + 3)]);
                continue;
            }
            mpi::request::scope(|scope| {
                let sending = other.immediate_send(scope, as_buffer(&picked));
                other.receive_view(&mut written.unwrap().with_route(route)).unwrap();
                sending.wait();
            });
            model.iter().for_each(|&index| expected[index] = data[index].clone());
            assert_eq!(target, expected, "{context}, {route:?}");
        }
    }
}

fn pack(world: &SimpleCommunicator, buffer: &(impl Buffer + ?Sized)) -> Vec<u8> {
    world.pack(buffer)
}

#[test]
fn bytes_match_the_model() {
    launcher::on_ranks(2, |world| {
        check(world, |seed| if seed == 0 { 0 } else { (seed % 255) as u8 + 1 })
    });
}

#[test]
fn numbers_match_the_model() {
    launcher::on_ranks(2, |world| {
        check(world, |seed| seed as f64);
        check(world, |seed| [seed as f32, 0.5, -(seed as f32)]);
    });
}

#[test]
fn padded_structs_match_the_model() {
    launcher::on_ranks(2, |world| check(world, padded));
}

#[test]
fn checked_and_unaligned_types_match_the_model() {
    #[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
    #[repr(C, packed)]
    struct Tight(u8, f64);

    launcher::on_ranks(2, |world| {
        check(world, |seed| Tight(seed as u8, seed as f64));
        check(world, |seed| (seed % 3 == 0, [padded(seed); 2], MpiOption::from(Some(seed as u64))));
    });
}

#[test]
fn every_second_column() {
    launcher::on_ranks(2, |world| {
        if world.rank() == 0 {
            let grid: Vec<i32> = (0..60).collect();
            let columns = Selection::<i32>::strided(0, &[(3, 20), (10, 2)]).unwrap();
            world.process_at_rank(1).send(&columns.view(&grid).unwrap());
        } else {
            let (got, _) = world.process_at_rank(0).receive_vec::<i32>();
            assert_eq!(got, Vec::from_iter((0..60).step_by(2)));
        }
    });
}

#[test]
fn large_messages_arrive_on_every_pair_of_routes() {
    launcher::on_ranks(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        let data: Vec<_> = (0..300 * 200).map(padded).collect();
        let by_row = Selection::vector(300, 199, 200).unwrap();
        let by_column = Selection::strided(0, &[(300, 1), (199, 300)]).unwrap();
        for (out, back) in ROUTES.into_iter().flat_map(|out| ROUTES.map(|back| (out, back))) {
            let mut got = vec![padded(0); 300 * 199];
            let view = by_row.view(&data).unwrap().with_route(out);
            let mut target = by_column.view_mut(&mut got).unwrap().with_route(back);
            other.send_receive_view(&view, &other, &mut target).unwrap();
            assert!((0..got.len()).all(|at| got[at] == data[at % 300 * 200 + at / 300]));
        }
    });
}
