//! `ndarray` arrays in collectives that divide or reduce them.

use launcher::panic_message;
use mpi::collective::{SystemOperation, reduce_local_into};
use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use ndarray::{Array2, ArrayView2, s};

use crate::{ROUTES, assert_fails, job};

/// How an array lies in memory.
#[derive(Clone, Copy, Debug)]
enum Lie {
    Standard,
    Transposed,
    Inset,
    RowsReversed,
    ColumnsReversed,
}

const LIES: [Lie; 5] =
    [Lie::Standard, Lie::Transposed, Lie::Inset, Lie::RowsReversed, Lie::ColumnsReversed];

fn laid_out(lie: Lie, values: ArrayView2<i32>) -> Array2<i32> {
    let (rows, columns) = values.dim();
    let zeros = Array2::zeros;
    let mut array = match lie {
        Lie::Standard => zeros((rows, columns)),
        Lie::Transposed => zeros((columns, rows)).reversed_axes(),
        Lie::Inset => zeros((rows + 2, columns + 2)).slice_move(s![1..=rows, 1..=columns]),
        Lie::RowsReversed => zeros((rows, columns)).slice_move(s![..;-1, ..]),
        Lie::ColumnsReversed => zeros((rows, columns)).slice_move(s![.., ..;-1]),
    };
    array.assign(&values);
    array
}

fn numbered(rows: usize, columns: usize) -> Array2<i32> {
    Array2::from_shape_fn((rows, columns), |(i, j)| (1 + i * columns + j) as i32)
}

fn divide(world: &SimpleCommunicator, rows: usize, columns: usize, [big, small]: [Lie; 2]) {
    let (rank, size) = (world.rank() as usize, world.size() as usize);
    let whole = numbered(rows * size, columns);
    let mine = whole.slice(s![rank * rows..(rank + 1) * rows, ..]);
    let blank_whole = whole.mapv(|_| 0);
    let case = format!("{rows}x{columns} a rank, {big:?} and {small:?}");

    let sent = laid_out(big, (&whole * (rank as i32 + 1)).view());
    let expected =
        Array2::from_shape_fn(whole.dim(), |(i, j)| mine[(i % rows, j)] * (i / rows + 1) as i32);
    for route in ROUTES {
        let mut got = laid_out(small, blank_whole.view());
        let target = &mut got.mpi_view_mut().unwrap().with_route(route);
        world.all_to_all_view(&sent.mpi_view().unwrap().with_route(route), target).unwrap();
        assert!(got == expected, "all_to_all_view, {route:?}, {case}");
    }
}

#[test]
fn an_array_divides_along_its_first_axis() {
    for ranks in [2, 4, 5] {
        job(ranks).run(|world| {
            for (rows, columns) in [(2, 3), (1, 2), (30, 100)] {
                for lies in LIES.into_iter().flat_map(|big| LIES.map(|small| [big, small])) {
                    divide(world, rows, columns, lies);
                }
            }
        });
    }
}

#[track_caller]
fn assert_refused(call: impl FnOnce()) {
    let message = panic_message(call);
    assert!(message.contains("only in standard layout"), "{message}");
}

#[test]
fn the_mpi_crates_calls_refuse_other_layouts() {
    job(2).run(|world| {
        let own = world.this_process();
        let values = numbered(4, 3);
        for &lie in &LIES[1..] {
            let mut array = laid_out(lie, values.view());
            let mut target = array.mpi_view_mut().unwrap();
            assert_refused(|| world.all_gather_into(&[0; 6], &mut target));
            assert_refused(|| world.all_to_all_into(&[0; 12], &mut target));
            assert_refused(|| own.gather_into_root(&[0; 6], &mut target));
            assert_refused(|| own.broadcast_into(&mut target));
            assert_refused(|| _ = own.receive_into(&mut target));
            assert_refused(|| world.all_reduce_into(&[0; 12], &mut target, SystemOperation::sum()));
            assert_refused(|| reduce_local_into(&[1; 12], &mut target, SystemOperation::sum()));
            drop(target);
            assert_eq!(array, values, "{lie:?}");

            let sent = array.mpi_view().unwrap();
            assert_refused(|| own.send(&sent));
            assert_refused(|| own.scatter_into_root(&sent, &mut [0; 6]));
            assert_refused(|| world.all_gather_into(&sent, &mut [0; 24]));
            assert_refused(|| world.all_reduce_into(&sent, &mut [0; 12], SystemOperation::sum()));
            assert_refused(|| _ = Partition::new(&sent, [1, 3], [0, 1]));

            let mut got = [0; 12];
            own.send_receive_view(&sent, &own, &mut got).unwrap();
            assert_eq!(got, values.as_slice().unwrap(), "{lie:?}");
        }

        let mut one_row = laid_out(Lie::ColumnsReversed, numbered(1, 4).view());
        assert_refused(|| world.all_gather_into(&[0; 2], &mut one_row.mpi_view_mut().unwrap()));
    });
}

#[test]
fn a_broadcast_array_is_divided_into_copies_of_its_row() {
    job(4).run(|world| {
        let row = numbered(1, 3);
        let rows = row.broadcast((8, 3)).unwrap();
        let mut got = Array2::<i32>::zeros((8, 3));
        world.all_to_all_view(&rows.mpi_view().unwrap(), &mut got.mpi_view_mut().unwrap()).unwrap();
        assert_eq!(got, rows);
    });
}

#[test]
fn a_standard_array_acts_as_its_slice() {
    job(2).run(|world| {
        let (array, mut sums) = (numbered(4, 3), Array2::<i32>::zeros((4, 3)));
        let view = array.mpi_view().unwrap();
        assert_eq!(view.count(), 12);
        world.all_reduce_into(&view, &mut sums.mpi_view_mut().unwrap(), SystemOperation::sum());
        assert_eq!(sums, 2 * &array);

        let (counts, starts) = ([5, 7], [0, 5]);
        let mine = &array.as_slice().unwrap()[starts[world.rank() as usize] as usize..];
        let mine = &mine[..counts[world.rank() as usize] as usize];
        let mut target = sums.mpi_view_mut().unwrap();
        world.all_gather_varcount_into(mine, &mut PartitionMut::new(&mut target, counts, starts));
        assert_eq!(sums, array);
    });
}

#[test]
fn rows_that_do_not_divide_are_an_error() {
    job(2).run(|world| {
        let (sent, mut got) = (laid_out(Lie::Inset, numbered(3, 2).view()), [0; 6]);
        assert_fails(world.all_to_all_view(&sent.mpi_view().unwrap(), &mut got), "divide");
    });
}
