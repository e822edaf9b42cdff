//! When datatypes are committed and freed, and what views cost.

use std::thread;

use launcher::Job;
use mpi::Threading;
use mpi::raw::AsRaw;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Error, View, ViewMut};

use crate::{Padded, ROUTES, padded, spy, to_self};

#[test]
fn a_selection_commits_once_and_frees_on_drop() {
    launcher::on_ranks(1, |world| {
        let before = spy::commits();
        let block = Selection::<f64>::subarray(&[4, 4], &[2, 2], &[1, 1], Order::RowMajor).unwrap();
        let (grid, mut copy) = ([1.0; 16], [0.0; 16]);
        for route in ROUTES {
            let view = block.view(&grid).unwrap().with_route(route);
            to_self(world, &view, &mut block.view_mut(&mut copy).unwrap()).unwrap();
        }
        assert_eq!(spy::commits() - before, 1);

        let (handle, clone) = (block.view(&grid).unwrap().as_datatype().as_raw(), block.clone());
        assert_eq!(spy::freed(|| drop(block)), []);
        assert_eq!(spy::freed(|| drop(clone)), [handle]);
    });
}

#[test]
fn views_and_steady_transfers_allocate_nothing() {
    launcher::Job::ranks(1).untuned().run(|world| {
        let picked = Selection::<Padded>::indexed(&[9, 2, 4, 700]).unwrap();
        let masses = select_fields!(Padded { mass, kind }).unwrap();
        let (cells, mut copy) = (vec![padded(1); 800], vec![padded(0); 800]);
        for selection in [&picked, &masses] {
            let commits = spy::commits();
            let lend =
                || _ = (selection.view(&cells).unwrap(), selection.view_mut(&mut copy).unwrap());
            assert_eq!((spy::allocations(lend), spy::commits()), (0, commits));
            for route in ROUTES {
                let mut step = || {
                    let view = selection.view(&cells).unwrap().with_route(route);
                    to_self(world, &view, &mut selection.view_mut(&mut copy).unwrap()).unwrap();
                };
                step();
                assert_eq!(spy::allocations(step), 0);
            }
        }
    });
}

#[test]
fn a_selection_may_outlive_mpi_but_not_be_used_outside_it() {
    Job::ranks(1).run_uninitialized(|| {
        assert!(matches!(Selection::<f64>::contiguous(1), Err(Error::NotInitialized { .. })));
        assert!(matches!(select_fields!(Padded { mass }), Err(Error::NotInitialized { .. })));

        let universe = mpi::initialize().unwrap();
        let (numbers, cells) = (
            Selection::<f64>::vector(2, 1, 2).unwrap(),
            select_fields!(Padded { mass, kind }).unwrap(),
        );
        let joined = numbers
            .view(&[0.0; 3])
            .unwrap()
            .join(cells.view(&[Padded { kind: 1, mass: 1.0, cell: 1 }]).unwrap());
        let (own, shared) =
            (numbers.view(&[0.0; 3]).unwrap().as_datatype().as_raw(), joined.as_datatype());
        std::mem::forget(joined.clone());
        std::mem::forget(Selection::<u8>::indexed(&[3, 1, 9]));

        let early = numbers.view(&[0.0; 3]).unwrap();
        let freed = spy::freed(|| drop(universe));
        assert!(
            launcher::panic_message(|| early.as_datatype()).contains("after MPI was finalized")
        );
        assert!(freed.contains(&own) && freed.contains(&shared.as_raw()));
        assert!(matches!(numbers.view(&[0.0; 3]), Err(Error::Finalized { .. })));
        assert!(matches!(numbers.tiled(2, 1), Err(Error::Finalized { .. })));
        assert!(
            launcher::panic_message(|| joined.as_datatype()).contains("after MPI was finalized")
        );
        drop(joined);
        assert_eq!(spy::freed(|| drop((numbers, cells, shared))), []);
    });
}

#[test]
fn other_threads_may_view_and_drop_but_not_commit_under_funneled() {
    Job::ranks(1).threading(Threading::Funneled).run(|world| {
        let evens = Selection::<i32>::vector(2, 1, 2).unwrap();
        let view = thread::scope(|threads| {
            threads.spawn(|| evens.view(&[1, 2, 3]).unwrap()).join().unwrap()
        });
        let mut got = [0; 2];
        to_self(world, &view, &mut got).unwrap();
        assert_eq!(got, [1, 3]);
        let elsewhere = thread::spawn(move || {
            assert!(matches!(evens.tiled(2, 1), Err(Error::WrongThread { .. })));
            assert_eq!(spy::freed(|| drop(evens)), []);
        });
        elsewhere.join().unwrap();
    });
}

#[test]
fn threads_share_a_selection_and_fill_parts_of_one_slice() {
    Job::ranks(1).threading(Threading::Multiple).run(|_| {
        let halves = [0, 1].map(|start| Selection::<Padded>::strided(start, &[(500, 2)]).unwrap());
        let (data, mut grid) = (Vec::from_iter((0..1000).map(padded)), vec![padded(0); 1000]);
        let ([], targets) = split_views(&mut grid, [], halves.each_ref()).unwrap();
        thread::scope(|threads| {
            for (tag, mut target) in (0..).zip(targets) {
                let view = halves[tag as usize].view(&data).unwrap();
                threads.spawn(move || {
                    let world = mpi::topology::SimpleCommunicator::world();
                    let this = world.this_process();
                    for _ in 0..100 {
                        this.send_receive_view_with_tags(&view, tag, &this, &mut target, tag)
                            .unwrap();
                    }
                });
            }
        });
        assert_eq!(grid, data);
    });
}

/// A view's borrow may be shortened, like a reference's.
#[expect(dead_code, reason = "it only has to compile")]
fn shorten<'a, T>(views: (View<'static, T>, ViewMut<'static, T>)) -> (View<'a, T>, ViewMut<'a, T>) {
    views
}
