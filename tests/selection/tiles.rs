//! Tiled views in the collectives that divide a buffer.

use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::Error;
use mpi_datatype::prelude::*;

use crate::{ROUTES, assert_refused, padded};

#[test]
fn rank_r_gets_column_r_and_gives_it_back() {
    launcher::on_ranks(4, |world| {
        let (rank, root) = (world.rank(), world.process_at_rank(0));
        let columns = Selection::<i32>::vector(4, 1, 4).unwrap().tiled(4, 1).unwrap();
        let (matrix, mut column) = (Vec::from_iter(0..16), [0; 4]);
        if rank == 0 {
            root.scatter_into_root(&columns.view(&matrix).unwrap(), &mut column);
        } else {
            root.scatter_into(&mut column);
        }
        assert_eq!(column, [rank, rank + 4, rank + 8, rank + 12]);

        let own = Selection::<i32>::strided(rank as usize, &[(4, 4)]).unwrap();
        let (own, mut whole) = (own.view(&matrix).unwrap(), [-1; 16]);
        if rank == 0 {
            root.gather_into_root(&own, &mut columns.view_mut(&mut whole).unwrap());
            assert_eq!(whole[..], matrix);
        } else {
            root.gather_into(&own);
        }
        whole.fill(-1);
        world.all_gather_into(&own, &mut columns.view_mut(&mut whole).unwrap());
        assert_eq!(whole[..], matrix);
    });
}

#[test]
fn a_partition_counts_in_tiles_and_stays_in_the_view() {
    launcher::on_ranks(2, |world| {
        let columns = Selection::<i32>::strided(5, &[(2, -4)]).unwrap().tiled(3, 1).unwrap();
        let mut matrix = [0; 9];
        let own = if world.rank() == 0 { &[1, 2, 3, 4][..] } else { &[5, 6] };
        let mut view = columns.view_mut(&mut matrix).unwrap();
        world.all_gather_varcount_into(own, &mut PartitionMut::new(&mut view, [2, 1], [1, 0]));
        assert_eq!(matrix, [0, 6, 2, 4, 0, 5, 1, 3, 0]);

        let view = columns.view(&matrix).unwrap();
        launcher::panic_message(|| Partition::new(&view, [1, 1], [0, 3]));
        let untiled = Selection::<i32>::vector(2, 2, 4).unwrap();
        let view = untiled.view(&matrix).unwrap();
        launcher::panic_message(|| Partition::new(&view, [1, 1], [0, 1]));
    });
}

fn transpose<T: MpiDatatype + Clone + PartialEq>(
    world: &SimpleCommunicator,
    rows: usize,
    value: impl Fn(usize) -> T,
) {
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let n = rows * ranks;
    let own = rank * rows * n..(rank + 1) * rows * n;
    let matrix: Vec<T> = own.clone().map(&value).collect();
    let expected: Vec<T> = own.map(|at| value(at % n * n + at / n)).collect();
    let by_column = Selection::<T>::vector(rows, 1, n).unwrap().tiled(n, 1).unwrap();
    let by_row = Selection::<T>::vector(rows, rows, n).unwrap().tiled(ranks, rows).unwrap();

    for (from, to) in [(&by_column, &by_row), (&by_row, &by_column)] {
        let view = from.view(&matrix).unwrap();
        let mut got = vec![value(1); rows * n];
        world.all_to_all_into(&view, &mut to.view_mut(&mut got).unwrap());
        assert!(got == expected);
        // Neighbouring ranks take different routes.
        for nth in rank..rank + 9 {
            let mut got = vec![value(1); rows * n];
            let mut target = to.view_mut(&mut got).unwrap().with_route(ROUTES[nth % 3]);
            world.all_to_all_view(&view.with_route(ROUTES[nth / 3 % 3]), &mut target).unwrap();
            assert!(got == expected, "{rows} rows, routes {nth}");
        }
    }
}

#[test]
fn a_transpose_is_one_call() {
    for ranks in [1, 2, 3] {
        launcher::on_ranks(ranks, |world| {
            for rows in [0, 1, 5, 67] {
                transpose(world, rows, |at| [at as f64, 0.5]);
                transpose(world, rows, |at| (padded(at), at % 3 == 0));
            }
        });
    }
}

/// Open MPI 4 changes its algorithm at 16 ranks, to one that mixes up the two datatypes.
#[test]
fn sixteen_ranks_swap_small_shares_of_different_shapes() {
    launcher::on_ranks(16, |world| {
        let rank = world.rank() as usize;
        let spread = Selection::<usize>::contiguous(1).unwrap().tiled(16, 10).unwrap();
        let sent = Vec::from_iter((0..160).map(|at| 1000 * rank + at));
        for route in ROUTES {
            let mut got = [0; 160];
            let view = spread.view(&sent).unwrap().with_route(route);
            world.all_to_all_view(&view, &mut got[..16]).unwrap();
            let expected = |at| if at < 16 { 1000 * at + 10 * rank } else { 0 };
            assert_eq!(got, std::array::from_fn(expected));
        }
    });
}

#[test]
fn an_opaque_field_is_refused_since_its_size_on_the_wire_is_unknown() {
    #[derive(MpiDatatype)]
    #[repr(C)]
    struct Outer(#[mpi(equivalence)] u64);

    launcher::on_ranks(1, |world| {
        let result = world.all_to_all_view(&[Outer(1)], &mut [0_u64]);
        assert_refused(result, &["`Outer`", "measured"]);
    });
}

#[test]
fn an_empty_view_pairs_with_an_empty_slice_in_collectives() {
    launcher::on_ranks(2, |world| {
        let (none, root) = (Selection::<f64>::vector(0, 1, 2).unwrap(), world.process_at_rank(0));
        if world.rank() == 0 {
            root.broadcast_into(&mut [0.0; 0]);
        } else {
            root.broadcast_into(&mut none.view_mut(&mut []).unwrap());
        }
        // Open MPI would take the address of an empty slice of bytes for `MPI_IN_PLACE`.
        let no_bytes = Selection::<u8>::indexed(&[]).unwrap();
        root.broadcast_into(&mut no_bytes.view_mut(&mut Vec::new()).unwrap());
        let [first, second] = [(); 2].map(|()| none.view_mut(&mut []).unwrap());
        root.broadcast_into(&mut first.join(second));
        let mut next = world.rank() + 7;
        root.broadcast_into(&mut next);
        assert_eq!(next, 7);
    });
}

#[test]
fn slices_are_divided_by_element() {
    launcher::on_ranks(3, |world| {
        let rank = world.rank() as usize;
        for share in [2, 4000] {
            let sent: Vec<_> = (0..3 * share).map(|at| padded(3 * at + rank)).collect();
            let mut got = vec![padded(0); 3 * share];
            world.all_to_all_view(&sent, &mut got).unwrap();
            assert!(
                (0..3 * share)
                    .all(|at| got[at] == padded(3 * (rank * share + at % share) + at / share))
            );
        }
    });
}

#[test]
fn a_bad_argument_on_one_rank_fails_on_all() {
    launcher::on_ranks(2, |world| {
        let is_culprit = world.rank() == 1;
        let untiled = Selection::<u8>::contiguous(2).unwrap();
        let tiled = Selection::<u8>::contiguous(1).unwrap().tiled(2, 1).unwrap();
        let mut got = [9_u8; 4];

        let view = if is_culprit { &untiled } else { &tiled }.view(&[1, 2]).unwrap();
        let result = world.all_to_all_view(&view, &mut got[..2]);
        assert_eq!(matches!(result, Err(Error::PeerFailed { rank: 1, .. })), !is_culprit);
        assert_refused(result, &["needs a tiled view"]);
        assert_refused(world.all_to_all_view(&view.join(view), &mut got), &["joined view"]);

        let len = if is_culprit { 4 } else { 2 };
        assert_refused(
            world.all_to_all_view(&[1_u8; 2], &mut got[..len]),
            &["sends 1 bytes", "receives 2"],
        );
        assert_refused(
            world.all_to_all_view(&[1_u8; 4][..len], &mut got[..len]),
            &["different lengths"],
        );
        assert_eq!(got, [9; 4]);

        let mut flags = [false; 2];
        let result = world.all_to_all_view(&[if is_culprit { 7_u8 } else { 1 }, 1], &mut flags);
        if is_culprit {
            assert_eq!((result, flags), (Ok(()), [true; 2]));
        } else {
            assert_refused(result, &["from rank 1", "7 is not a valid `bool`"]);
            assert_eq!(flags, [false; 2]);
        }
    });
}
