//! The exchanges that are timed. A size in a name is what one rank sends in a step.

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Order, Stencil};

use super::Series;
use super::work::{Cell, Grid, Loops, Padded, Place, Step, Work, swap};

pub fn run(series: &mut Series<'_>) {
    use Step::{Accumulate, Update};
    // A block of planes, rows and columns; the axis that the ranks divide; the ghosts' width.
    for (name, block, axis, width, periodic, step) in [
        ("2-D, 32 x 1 (256 B)", [1, 32, 32], 2, 1, false, Update),
        ("2-D, 300 x 1 (2.3 KiB)", [1, 300, 300], 2, 1, false, Update),
        ("2-D, 12000 x 1 (94 KiB)", [1, 12_000, 100], 2, 1, false, Update),
        ("2-D, 3000 x 5 (117 KiB)", [1, 3000, 200], 2, 5, false, Update),
        ("2-D, 400 x 192 (600 KiB)", [1, 400, 500], 2, 192, false, Update),
        ("2-D, 2048 x 1024 (16 MiB)", [1, 2048, 1100], 2, 1024, false, Update),
        ("2-D, periodic rows (16 KiB)", [1, 100, 1024], 1, 1, true, Update),
        ("3-D, periodic 32^3, x faces (16 KiB)", [32; 3], 2, 1, true, Update),
        ("3-D, periodic 64^3, y faces (128 KiB)", [64; 3], 1, 2, true, Update),
        ("3-D, 100^3, x face (156 KiB)", [100; 3], 2, 2, false, Update),
        ("accumulate 2-D, 300 x 1 (2.3 KiB)", [1, 300, 300], 2, 1, false, Accumulate),
        ("accumulate 3-D, y faces (128 KiB)", [64; 3], 1, 2, true, Accumulate),
    ] {
        halo::<f64>(series, name, block, axis, width, periodic, step);
    }
    halo::<Padded>(series, "padded, 200 x 1 (4.9 KiB)", [1, 200, 200], 2, 1, false, Update);
    halo::<Padded>(series, "padded, 3-D y face (113 KiB)", [48; 3], 1, 2, false, Update);
    for (name, count, step) in [
        ("list of 100 (800 B)", 100, Update),
        ("list of 5000 (39 KiB)", 5000, Update),
        ("list of 250000 (1.9 MiB)", 250_000, Update),
        ("accumulate list of 5000 (39 KiB)", 5000, Accumulate),
    ] {
        list(series, name, count, step);
    }
    transpose(series, "rows to columns, 200^2 (78 KiB)", 200, Order::RowMajor);
    transpose(series, "rows to columns, 2000^2 (7.6 MiB)", 2000, Order::RowMajor);
    transpose(series, "transpose, 600^2 (703 KiB)", 600, Order::ColumnMajor);
}

fn rank() -> usize {
    SimpleCommunicator::world().rank() as usize
}

fn halo<T: Cell>(
    series: &mut Series<'_>,
    name: &str,
    mut block: [usize; 3],
    axis: usize,
    width: usize,
    periodic: bool,
    step: Step,
) {
    if !series.bench.selects(name) {
        return;
    }
    block[if axis == 2 { 1 } else { 2 }] *= series.bench.scale();
    let on_axis = |value, others: [usize; 3]| {
        std::array::from_fn(|nth| if nth == axis { value } else { others[nth] })
    };
    let global = on_axis(2 * block[axis], block);
    // As in a stencil code, every axis of the array has ghosts, though only one has a neighbour.
    let widths = block.map(|cells| if cells > 1 && width <= 5 { width } else { 0 });
    let widths: [usize; 3] = on_axis(width, widths);
    let local: [usize; 3] = std::array::from_fn(|nth| block[nth] + 2 * widths[nth]);
    let strides = Loops::dense(0, local).strides;
    let face = |depth: usize| {
        let first = on_axis(depth, widths).iter().zip(strides).map(|(at, step)| at * step).sum();
        Place::Loops(Loops { first, counts: on_axis(width, block), strides })
    };
    // Towards the other rank, and then round the back.
    let sides = [(face(block[axis]), face(block[axis] + width)), (face(width), face(0))];
    let mut messages = Vec::from(sides);
    messages.rotate_left(rank());
    messages.truncate(1 + usize::from(periodic));
    let grid = (width <= 5).then_some(Grid { global, split_axis: axis, width, periodic });
    let work = Work { step, len: local.iter().product(), messages, own: None, grid };
    let block = Block::split(&global, &on_axis(2, [1; 3]), rank()).unwrap();
    let block = block.with_ghosts(&widths).unwrap();
    let periodic = [0, 1, 2].map(|nth| periodic && nth == axis);
    series.compare::<T>(name, &work, |plan, world| {
        plan.halo(world, &block, &periodic, Stencil::Star)
    });
}

/// Each rank wants a random tenth of the other's elements, in random order.
fn list(series: &mut Series<'_>, name: &str, count: usize, step: Step) {
    if !series.bench.selects(name) {
        return;
    }
    let count = count * series.bench.scale();
    let mut wanted: Vec<usize> = (0..10 * count).collect();
    let owned = wanted.len();
    fastrand::Rng::with_seed(rank() as u64).shuffle(&mut wanted);
    wanted.truncate(count);
    let asked = Place::List(swap(&wanted).into_iter().map(|index| index as u32).collect());
    let messages = vec![(asked, Place::Loops(Loops::dense(owned, [1, 1, count])))];
    let work = Work { step, len: owned + count, messages, own: None, grid: None };
    let global: Vec<usize> = wanted.iter().map(|index| index + (1 - rank()) * owned).collect();
    series.compare::<f64>(name, &work, |plan, world| plan.ghosts(world, owned, &global));
}

/// From blocks of rows to blocks of columns, which lie in `order`.
fn transpose(series: &mut Series<'_>, name: &str, side: usize, order: Order) {
    if !series.bench.selects(name) {
        return;
    }
    let (height, width) = (side * series.bench.scale() / 2, side / 2);
    let counts = [1, height, width];
    let source = |to: usize| Loops { first: to * width, counts, strides: [0, side, 1] };
    let target = |from: usize| match order {
        Order::RowMajor => Loops::dense(from * height * width, counts),
        Order::ColumnMajor => Loops { first: from * height, counts, strides: [0, 1, 2 * height] },
    };
    let work = Work {
        step: Step::Copy,
        len: height * side,
        messages: vec![(Place::Loops(source(1 - rank())), Place::Loops(target(1 - rank())))],
        own: Some((source(rank()), target(rank()))),
        grid: None,
    };
    let block = |grid: [usize; 2]| Block::split(&[2 * height, side], &grid, rank()).unwrap();
    let (from, to) = (block([2, 1]), block([1, 2]).with_order(order));
    series.compare::<f64>(name, &work, |plan, world| plan.redistribute(world, &from, &to));
}
