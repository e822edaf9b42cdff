//! Each part of the library at work on all its routes, failures included.
//!
//! The buffers are on the heap and no longer than needed, so that valgrind sees any stray access.

use mpi::request;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::prelude::*;
use ndarray::{Array2, s};

pub type Workload = fn(&SimpleCommunicator);

pub const WORKLOADS: [(&str, Workload); 7] = [
    ("plain calls", plain_calls),
    ("messages", messages),
    ("collectives", collectives),
    ("sparse exchange", sparse_exchange),
    ("Flexible", flexible),
    ("selections", selections),
    ("reductions", reductions),
];

/// Empty, small enough to be copied, and large enough to travel in place.
const LENS: [usize; 3] = [0, 3, 5000];

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C, align(32))]
struct Cell {
    x: f64,
    link: MpiOption<u16>,
    alive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, MpiDatatype)]
#[repr(C, packed)]
struct Packed(u8, f64);

#[derive(Clone, Debug, Default, PartialEq, MpiMessage)]
struct Tile {
    id: usize,
    cells: Vec<Cell>,
}

fn cell(index: usize) -> Cell {
    let alive = index.is_multiple_of(2);
    Cell { x: index as f64, link: alive.then_some(index as u16).into(), alive }
}

fn tile(len: usize) -> Tile {
    Tile { id: len, cells: (0..len).map(cell).collect() }
}

/// The next rank in a ring, and the previous one.
fn ring(world: &SimpleCommunicator) -> [Process<'_>; 2] {
    [1, world.size() - 1].map(|step| world.process_at_rank((world.rank() + step) % world.size()))
}

fn plain_calls(world: &SimpleCommunicator) {
    let [next, previous] = ring(world);
    for len in LENS {
        let sent: Vec<_> = (0..len).map(|index| ([cell(index); 2], Packed(1, 2.0))).collect();
        let mut received = vec![([cell(1); 2], Packed(0, 0.0)); len];
        let target = as_buffer_mut(&mut received);
        mpi::point_to_point::send_receive_into(as_buffer(&sent), &next, target, &previous);
        assert!(received == sent);
    }
}

fn messages(world: &SimpleCommunicator) {
    let [next, previous] = ring(world);
    // The last has just room for its block, so the rest of its message lands elsewhere.
    let mut targets = [Tile::default(), tile(1), tile(5000)];
    for len in LENS {
        let several = (tile(len), "text".repeat(2 * len), vec![tile(len); 2]);
        let (received, _): ((Tile, String, Vec<Tile>), _) =
            next.send_receive_message(&several, &previous).unwrap();
        assert!(received == several);
        assert!(next.send_receive_message::<Tile>(&several, &previous).is_err());
        assert!(next.send_receive_message::<Vec<bool>>(&vec![7u8; 9 * len], &previous).is_err());
    }
    for len in LENS.into_iter().rev() {
        for target in &mut targets {
            next.send_receive_message_into(&tile(len), &previous, target).unwrap();
            assert!(*target == tile(len));
        }
    }
}

fn collectives(world: &SimpleCommunicator) {
    let root = world.process_at_rank(1);
    for len in LENS {
        let all = vec![tile(len); world.size() as usize];
        let mut shared = if root.is_self() { tile(len) } else { tile(1) };
        root.broadcast_message(&mut shared).unwrap();
        assert!(shared == all[0]);
        assert!(root.gather_messages(&shared).unwrap().is_none_or(|gathered| gathered == all));
        assert!(root.scatter_messages(root.is_self().then_some(&all[..])).unwrap() == shared);
        assert!(world.all_gather_messages(&shared).unwrap() == all);
        assert!(world.all_to_all_messages(&all).unwrap() == all);
        assert!(world.all_to_all_messages(&all[world.rank() as usize..]).is_err());
    }
}

fn sparse_exchange(world: &SimpleCommunicator) {
    let [next, previous] = ring(world).map(|process| process.rank());
    // The hidden twin of a short-lived communicator goes with it.
    for comm in [world, &world.duplicate()] {
        for len in LENS {
            assert!(
                comm.exchange_messages(&[(next, tile(len))]).unwrap() == [(previous, tile(len))]
            );
            assert!(comm.exchange_messages(&[(comm.rank() + 1, tile(len))]).is_err());
        }
    }
}

fn flexible(world: &SimpleCommunicator) {
    let [next, previous] = ring(world);
    for len in LENS {
        let sent = Flexible::new(Packed(7, 0.5), (0..len).map(cell));
        request::scope(|scope| {
            let sends = [(); 2].map(|()| next.immediate_send(scope, &sent));
            assert!(previous.receive_flexible().unwrap().0 == sent);
            assert!(previous.receive_flexible::<[bool; 9], Cell>().is_err());
            for send in sends {
                send.wait();
            }
        });
    }
}

fn selections(world: &SimpleCommunicator) {
    let [next, previous] = ring(world);
    let cells: Vec<Cell> = (0..60).map(cell).collect();
    let fields = select_fields!(Cell { alive, x }).unwrap();
    let shaped = [
        Selection::contiguous(60),
        Selection::vector(10, 6, 6),
        Selection::subarray(&[6, 10], &[2, 3], &[4, 7], Order::RowMajor),
        Selection::strided(59, &[(3, -1), (20, -3)]),
        Selection::indexed(&[59, 0, 17]),
        Selection::blocks(&[(0, 5), (57, 3)]),
        fields.with_shape(Shape::indexed(&[0, 59]).unwrap()),
        Ok(fields),
    ];
    for selection in shaped.map(Result::unwrap) {
        for route in [Route::Datatype, Route::Packed] {
            let mut target = cells.clone();
            let view = selection.view(&cells).unwrap().with_route(route);
            let mut view_mut = selection.view_mut(&mut target).unwrap().with_route(route);
            next.send_receive_view(&view, &previous, &mut view_mut).unwrap();
            world.process_at_rank(0).broadcast_into(&mut view_mut);
            let twice = view.join(view);
            assert!(next.send_receive_view(&twice, &previous, &mut view_mut).is_err());
            assert!(target == cells);
        }
    }

    let ranks = world.size() as usize;
    let columns = Selection::<f64>::vector(4, 1, ranks).unwrap().tiled(ranks, 1).unwrap();
    let (matrix, mut transposed) = (vec![1.0; 4 * ranks], vec![0.0; 4 * ranks]);
    let mut target = columns.view_mut(&mut transposed).unwrap();
    world.all_to_all_view(&columns.view(&matrix).unwrap(), &mut target).unwrap();
    assert_eq!(transposed, matrix);

    let (grid, mut flipped) = (Array2::from_elem((5, 7), 1u16), Array2::<u16>::zeros((7, 5)));
    let mut backwards = flipped.slice_mut(s![..;-1, ..]);
    let mut target = backwards.mpi_view_mut().unwrap();
    next.send_receive_view(&grid.t().mpi_view().unwrap(), &previous, &mut target).unwrap();
    assert_eq!(flipped, grid.t());
}

fn reductions(world: &SimpleCommunicator) {
    let first = |a: &Cell, _: &Cell| *a;
    for len in LENS {
        let cells = tile(len).cells;
        assert!(world.all_reduce_with(&cells, first).unwrap() == cells);
        assert!(world.all_reduce_commutative_with(&cells, first).unwrap() == cells);
        assert!(world.scan_with(&cells, first).unwrap() == cells);
        assert!(world.exclusive_scan_with(&cells, first).unwrap().is_none_or(|got| got == cells));
        let root = world.process_at_rank(1);
        assert!(root.reduce_with(&cells, first).unwrap().is_none_or(|got| got == cells));
    }
    assert!(world.all_reduce_with(&tile(world.rank() as usize).cells, first).is_err());
    let differing =
        if world.rank() == 0 { world.verify::<Cell>() } else { world.verify::<Packed>() };
    assert!(differing.is_err());
}
