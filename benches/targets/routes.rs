//! Both routes over a grid of block and message sizes: what the choice of `Route::Auto` rests on.

use std::cell::RefCell;

use mpi_datatype::prelude::*;

use crate::harness::{Bench, Case, Received, Target};

const MESSAGE_BYTES: [usize; 6] = [2 << 10, 8 << 10, 32 << 10, 128 << 10, 1 << 20, 8 << 20];
const BLOCK_BYTES: [usize; 6] = [8, 32, 128, 512, 2048, 16_384];

/// Blocks of `block` numbers, with gaps as long, which hold 0.
struct Buffers {
    block: usize,
    outgoing: Vec<f64>,
    incoming: Vec<f64>,
}

fn entry(at: usize, block: usize) -> f64 {
    if at % (2 * block) < block { at as f64 + 1.0 } else { 0.0 }
}

impl Received for Buffers {
    fn spoil(&mut self) {
        self.incoming.fill(0.0);
    }

    fn is_right(&self) -> bool {
        let expected = || (0..self.outgoing.len()).map(|at| entry(at, self.block));
        [&self.incoming, &self.outgoing].iter().all(|got| got.iter().copied().eq(expected()))
    }
}

pub fn run(bench: &mut Bench) {
    for message in MESSAGE_BYTES {
        for block in BLOCK_BYTES.into_iter().filter(|&block| block < message) {
            compare(bench, message, block);
        }
    }
}

fn compare(bench: &mut Bench, message_bytes: usize, block_bytes: usize) {
    let name = format!("{} KiB in blocks of {block_bytes} B", message_bytes >> 10);
    if !bench.selects(&name) {
        return;
    }
    let (count, block) =
        (message_bytes * bench.scale() / block_bytes, block_bytes / size_of::<f64>());
    let selection = &Selection::<f64>::vector(count, block, 2 * block).unwrap();
    let outgoing: Vec<_> = (0..count * 2 * block).map(|at| entry(at, block)).collect();
    let buffers = RefCell::new(Buffers { block, incoming: outgoing.clone(), outgoing });
    let mut case = Case::new(&name);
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
    bench.ratio(&name, "Datatype / Packed", &(datatype / packed), Target::None);
    bench.ratio(
        &name,
        "Auto / better route",
        &(&times["Auto"] / datatype.better(packed)),
        Target::None,
    );
}
