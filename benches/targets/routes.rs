//! Both routes over a grid of block and message sizes: what the choice of `Route::Auto` rests on.

use std::cell::RefCell;

use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target};

const MESSAGE_BYTES: [usize; 6] = [2 << 10, 8 << 10, 32 << 10, 128 << 10, 1 << 20, 8 << 20];
const BLOCK_BYTES: [usize; 6] = [8, 32, 128, 512, 2048, 16_384];

/// Faces of grids: short blocks that lie far apart.
const FACE_BLOCKS: [usize; 2] = [500, 12_000];
const FACE_BLOCK_BYTES: [usize; 4] = [8, 16, 40, 128];
const GAP_BYTES: [usize; 2] = [1000, 4040];

/// The arguments of `Selection::vector`, in numbers.
struct Vector {
    count: usize,
    block: usize,
    stride: usize,
}

/// Blocks of `block` numbers, `stride` apart. The gaps hold 0.
struct Buffers {
    block: usize,
    stride: usize,
    outgoing: Vec<f64>,
    incoming: Vec<f64>,
}

fn entry(at: usize, block: usize, stride: usize) -> f64 {
    if at % stride < block { at as f64 + 1.0 } else { 0.0 }
}

impl Received for Buffers {
    fn spoil(&mut self) {
        self.incoming.fill(0.0);
    }

    fn is_right(&self) -> bool {
        let expected = || (0..self.outgoing.len()).map(|at| entry(at, self.block, self.stride));
        [&self.incoming, &self.outgoing].iter().all(|got| got.iter().copied().eq(expected()))
    }
}

pub fn run(bench: &mut Bench) {
    for message in MESSAGE_BYTES {
        for block in BLOCK_BYTES.into_iter().filter(|&block| block < message) {
            let name = format!("{} KiB in blocks of {block} B", message >> 10);
            let vector = Vector { count: message / block, block: block / 8, stride: block / 4 };
            compare(bench, &name, vector, Target::None);
        }
    }
    for gap in GAP_BYTES {
        for count in FACE_BLOCKS {
            for block in FACE_BLOCK_BYTES {
                let name = format!("{count} blocks of {block} B with gaps of {gap} B");
                let vector = Vector { count, block: block / 8, stride: (block + gap) / 8 };
                compare(bench, &name, vector, Target::None);
            }
        }
    }
    // The face of a grid, whose better route differs most between hosts.
    let face = Vector { count: 3000, block: 5, stride: 510 };
    compare(bench, "vector(3000, 5, 510)", face, Target::AtMost(1.15));
}

fn compare(bench: &mut Bench, name: &str, vector: Vector, target: Target) {
    if !bench.selects(name) {
        return;
    }
    let Vector { count, block, stride } = vector;
    let count = count * bench.scale();
    let selection = &Selection::<f64>::vector(count, block, stride).unwrap();
    let outgoing: Vec<_> = (0..count * stride).map(|at| entry(at, block, stride)).collect();
    let buffers = RefCell::new(Buffers { block, stride, incoming: outgoing.clone(), outgoing });
    let mut case = Case::new(name);
    for (name, route) in
        [("Auto", Route::Auto), ("Datatype", Route::Datatype), ("Packed", Route::Packed)]
    {
        case.ping_pong(
            name,
            &buffers,
            move |all, other| {
                other.send_view(&selection.view(&all.outgoing).unwrap().with_route(route)).unwrap()
            },
            move |all, other| {
                other
                    .receive_view(
                        &mut selection.view_mut(&mut all.incoming).unwrap().with_route(route),
                    )
                    .unwrap();
                // Data that nobody has written since the last round would still be in the receiver's cache.
                std::mem::swap(&mut all.incoming, &mut all.outgoing);
            },
        );
    }
    let times = case.run(bench);
    let (datatype, packed) = (&times["Datatype"], &times["Packed"]);
    bench.ratio(name, "Datatype / Packed", &(datatype / packed), Target::None);
    bench.ratio(name, "Auto / better route", &(&times["Auto"] / datatype.better(packed)), target);
}
