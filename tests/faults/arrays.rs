//! `ndarray` arrays in collectives that divide or reduce them.

use launcher::{mpi_family, panic_message};
use mpi::collective::{SystemOperation, UnsafeUserOperation, reduce_local_into};
use mpi::datatype::{Partition, PartitionMut};
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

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

fn scatter(world: &SimpleCommunicator, whole: ArrayView2<i32>, mut part: ArrayViewMut2<i32>) {
    let (root, mut part) = (world.process_at_rank(0), part.mpi_view_mut().unwrap());
    if root.is_self() {
        root.scatter_into_root(&whole.mpi_view().unwrap(), &mut part);
    } else {
        root.scatter_into(&mut part);
    }
}

fn divide(world: &SimpleCommunicator, rows: usize, columns: usize, [big, small]: [Lie; 2]) {
    let (rank, size) = (world.rank() as usize, world.size() as usize);
    let whole = numbered(rows * size, columns);
    let mine = whole.slice(s![rank * rows..(rank + 1) * rows, ..]);
    let (blank_whole, blank_part) = (whole.mapv(|_| 0), mine.mapv(|_| 0));
    let case = format!("{rows}x{columns} a rank, {big:?} and {small:?}");

    let mut part = laid_out(small, blank_part.view());
    scatter(world, laid_out(big, whole.view()).view(), part.view_mut());
    assert!(part == mine, "scatter, {case}");

    let runs_backwards = matches!(big, Lie::RowsReversed) && mpi_family() != "mpich";
    let mut got = laid_out(big, blank_whole.view());
    let root = world.process_at_rank(world.size() - 1);
    if runs_backwards || (matches!(big, Lie::Transposed) && mpi_family() == "intel") {
        let (own, target) = (world.this_process(), &mut got.mpi_view_mut().unwrap());
        let message = panic_message(|| own.gather_into_root(&part.mpi_view().unwrap(), target));
        assert!(message.contains("standard layout"), "{message}");
    } else if root.is_self() {
        root.gather_into_root(&part.mpi_view().unwrap(), &mut got.mpi_view_mut().unwrap());
        assert!(got == whole, "gather, {case}");
    } else {
        root.gather_into(&part.mpi_view().unwrap());
    }

    let mut got = laid_out(big, if rank == 0 { whole.view() } else { blank_whole.view() });
    world.process_at_rank(0).broadcast_into(&mut got.mpi_view_mut().unwrap());
    assert!(got == whole, "broadcast, {case}");

    // Intel MPI's all-gather needs both sides to count alike.
    let mut got = laid_out(big, blank_whole.view());
    let count_alike = part.is_standard_layout() == got.is_standard_layout();
    if !runs_backwards && (count_alike || mpi_family() != "intel") {
        world.all_gather_into(&part.mpi_view().unwrap(), &mut got.mpi_view_mut().unwrap());
        assert!(got == whole, "all-gather, {case}");
    }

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

#[test]
fn a_writing_view_is_gathered_as_it_was_last_written() {
    job(4).run(|world| {
        let (root, rank) = (world.process_at_rank(0), world.rank() as usize);
        for lie in LIES {
            let mut part = laid_out(lie, Array2::zeros((2, 3)).view());
            let mut view = part.mpi_view_mut().unwrap();
            for round in 1..=4 {
                let whole = numbered(8, 3) * round;
                let mine = &whole.as_slice().unwrap()[6 * rank..][..6];
                let own = world.this_process();
                match round % 2 {
                    0 => own.send_receive_view(mine, &own, &mut view).unwrap(),
                    _ => send_receive_into(mine, &own, &mut view, &own),
                };
                if root.is_self() {
                    let mut got = [0; 24];
                    root.gather_into_root(&view, &mut got);
                    assert_eq!(got, whole.as_slice().unwrap(), "{lie:?}, round {round}");
                } else {
                    root.gather_into(&view);
                }
            }
        }
    });
}

#[test]
fn a_datatype_that_is_asked_for_first_fits_the_pointer() {
    job(1).run(|world| {
        let mut array = numbered(3, 2).reversed_axes();
        let mut view = array.mpi_view_mut().unwrap();
        // A reduction takes its target's pointer, but not its datatype.
        world.all_reduce_into(&[1, 2, 3, 4, 5, 6], &mut view, SystemOperation::sum());
        let mut packed = [0; 24];
        world.pack_into(&view, &mut packed, 0);
        assert_eq!(packed, [1, 3, 5, 2, 4, 6].map(i32::to_ne_bytes).as_flattened());
    });
}

#[test]
fn the_datatype_of_a_copy_is_not_written_through() {
    job(1).run(|_| {
        let mut array = numbered(3, 2).reversed_axes();
        let mut view = array.mpi_view_mut().unwrap();
        let (_, datatype) = (view.pointer(), view.as_datatype());
        if mpi_family() == "openmpi" {
            let message = panic_message(|| view.pointer_mut());
            assert!(message.contains("describes the copy"), "{message}");
        }
        drop(datatype);
        view.pointer_mut();
    });
}

#[test]
fn a_copy_is_reduced_only_into_standard_layout() {
    use std::ffi::{c_int, c_void};
    extern "C" fn keep(
        _: *mut c_void,
        _: *mut c_void,
        _: *mut c_int,
        _: *mut mpi::ffi::MPI_Datatype,
    ) {
    }

    job(1).run(|world| {
        // SAFETY: the function touches nothing, and never panics.
        let keep = unsafe { UnsafeUserOperation::commutative(keep) };
        let values = numbered(3, 2);
        for lie in [Lie::Transposed, Lie::RowsReversed] {
            let sent = laid_out(lie, values.view());
            let sent = sent.mpi_view().unwrap();
            let mut got = laid_out(lie, Array2::zeros((3, 2)).view());
            let mut target = got.mpi_view_mut().unwrap();
            for message in [
                panic_message(|| world.all_reduce_into(&sent, &mut target, &keep)),
                panic_message(|| world.scan_into(&sent, &mut target, &keep)),
                panic_message(|| reduce_local_into(&sent, &mut target, &keep)),
            ] {
                assert!(message.contains("reduce into an array in standard layout"), "{message}");
            }

            let own = world.this_process();
            send_receive_into(&sent, &own, &mut target, &own);
            drop(target);
            assert_eq!(got, values, "{lie:?}");

            let mut got = Array2::<i32>::zeros((3, 2));
            world.all_reduce_into(&sent, &mut got.mpi_view_mut().unwrap(), &keep);
            assert_eq!(got, values, "{lie:?}");
        }
    });
}

#[test]
fn a_broadcast_array_scatters_its_one_row() {
    job(4).run(|world| {
        let (row, mut part) = (numbered(1, 3), Array2::<i32>::zeros((2, 3)));
        scatter(world, row.broadcast((8, 3)).unwrap(), part.view_mut());
        assert_eq!(part, row.broadcast((2, 3)).unwrap());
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
fn a_partition_of_another_array_counts_its_rows() {
    job(2).run(|world| {
        let (whole, root) = (numbered(4, 3), world.process_at_rank(0));
        let rows = if root.is_self() { 0..1 } else { 1..4 };
        for lie in &LIES[1..] {
            let (array, mut got) = (laid_out(*lie, whole.view()), vec![0; 3 * rows.len()]);
            if root.is_self() {
                let view = array.mpi_view().unwrap();
                root.scatter_varcount_into_root(&Partition::new(&view, [1, 3], [0, 1]), &mut got);
            } else {
                root.scatter_varcount_into(&mut got);
            }
            assert!(got.iter().eq(whole.slice(s![rows.clone(), ..])), "{lie:?}");
        }
    });
}

#[test]
fn rows_that_do_not_divide_are_an_error() {
    job(2).run(|world| {
        let (sent, mut got) = (laid_out(Lie::Inset, numbered(3, 2).view()), [0; 6]);
        assert_fails(world.all_to_all_view(&sent.mpi_view().unwrap(), &mut got), "divide");
    });
}

#[test]
fn padded_elements_are_copied_whole() {
    job(4).run(|world| {
        let cell = |i: usize, j: usize| (i as u8, j as f64);
        let (root, first) = (world.process_at_rank(0), 2 * world.rank() as usize);
        let mine = Array2::from_shape_fn((3, 2), |(j, i)| cell(first + i, j)).reversed_axes();
        let mut all = Array2::from_elem((8, 3), cell(0, 0));
        if root.is_self() {
            root.gather_into_root(&mine.mpi_view().unwrap(), &mut all.mpi_view_mut().unwrap());
            assert_eq!(all, Array2::from_shape_fn((8, 3), |(i, j)| cell(i, j)));
        } else {
            root.gather_into(&mine.mpi_view().unwrap());
        }
    });
}

#[test]
fn a_built_in_sum_of_a_transposed_array_ends_the_job() {
    // Open MPI may lose its own explanation on the way out.
    job(2).expect_abort("").run(|world| {
        let (array, mut sums) = (numbered(4, 3), Array2::<i32>::zeros((3, 4)));
        let (transposed, target) = (array.t(), &mut sums.mpi_view_mut().unwrap());
        world.all_reduce_into(&transposed.mpi_view().unwrap(), target, SystemOperation::sum());
    });
}
