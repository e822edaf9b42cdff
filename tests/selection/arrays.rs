//! `ndarray` views.

use fastrand::Rng;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use ndarray::{Array, Array2, ArrayD, Axis, ShapeBuilder, Slice, arr0, array, s};

use crate::{ROUTES, to_self};

#[test]
fn column_major_arrives_in_row_major() {
    launcher::on_ranks(2, |world| {
        let sent = Array::from_shape_fn((2, 3).f(), |(i, j)| (10 * i + j) as f64);
        if world.rank() == 0 {
            world.process_at_rank(1).send_view(&sent.view().mpi_view().unwrap()).unwrap();
        } else {
            let mut got = Array2::<f64>::zeros((2, 3));
            world.process_at_rank(0).receive_into(&mut got.mpi_view_mut().unwrap());
            assert_eq!(got.as_slice().unwrap(), [0.0, 1.0, 2.0, 10.0, 11.0, 12.0]);
            assert_eq!(got, sent);
        }
    });
}

#[test]
fn any_strides_travel_in_logical_order() {
    launcher::on_ranks(1, |world| {
        for seed in 0..400 {
            let rng = &mut Rng::with_seed(seed);
            let sizes: Vec<_> = (0..rng.usize(1..5)).map(|_| rng.usize(1..7)).collect();
            let mut order = Vec::from_iter(0..sizes.len());
            rng.shuffle(&mut order);
            let slices: Vec<_> = (0..sizes.len())
                .map(|_| Slice::new(rng.isize(0..2), None, [1, 1, 2, -1, -3][rng.usize(0..5)]))
                .collect();
            let cut = |axis: ndarray::AxisDescription| slices[axis.axis.index()];
            let numbers = (1..=sizes.iter().product::<usize>() as u16).collect();
            let whole = ArrayD::from_shape_vec(sizes, numbers).unwrap().permuted_axes(order);
            let part = whole.slice_each_axis(cut);
            let logical: Vec<u16> = part.iter().copied().collect();

            for route in ROUTES {
                let mut got = vec![0; logical.len()];
                to_self(world, &part.mpi_view().unwrap().with_route(route), &mut got).unwrap();
                assert_eq!(got, logical, "seed {seed}");

                let (mut target, mut expected) = (whole.mapv(|_| 0), whole.mapv(|_| 0));
                let mut into = target.slice_each_axis_mut(cut);
                to_self(world, &logical, &mut into.mpi_view_mut().unwrap().with_route(route))
                    .unwrap();
                expected.slice_each_axis_mut(cut).assign(&part);
                assert_eq!(target, expected, "seed {seed}");
            }
        }
    });
}

#[test]
fn broadcast_scalar_shared_and_interleaved_arrays() {
    launcher::on_ranks(1, |world| {
        let (row, one) = (array![1, 2], arr0(3));
        let rows = row.broadcast((2, 2)).unwrap();
        let mut got = [0; 5];
        to_self(world, &rows.mpi_view().unwrap().join(one.mpi_view().unwrap()), &mut got).unwrap();
        assert_eq!(got, [1, 2, 1, 2, 3]);

        let shared = row.to_shared();
        let mut copy = shared.clone();
        to_self(world, &[8, 9], &mut copy.mpi_view_mut().unwrap()).unwrap();
        assert_eq!((shared.to_vec(), copy.to_vec()), (vec![1, 2], vec![8, 9]));

        let mut grid = array![[1, 0], [2, 0], [3, 0]];
        let (left, mut right) = grid.view_mut().split_at(Axis(1), 1);
        to_self(
            world,
            &left.slice(s![..;-1, ..]).mpi_view().unwrap(),
            &mut right.mpi_view_mut().unwrap(),
        )
        .unwrap();
        assert_eq!(grid, array![[1, 3], [2, 2], [3, 1]]);
    });
}
