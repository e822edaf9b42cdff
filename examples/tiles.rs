//! Workers send tiles of differing lengths to a master, which takes them in any order.

use mpi::traits::*;
use mpi_datatype::mpi;
use mpi_datatype::prelude::*;

#[derive(Debug, Default, PartialEq, MpiDatatype)]
#[repr(C)]
struct Header {
    x: i32,
    y: i32,
}

#[derive(Debug, Default, PartialEq, MpiMessage)]
struct Tile {
    header: Header,
    data: Vec<f32>,
}

const TILES_PER_WORKER: i32 = 3;

fn render(x: i32, y: i32) -> Tile {
    Tile { header: Header { x, y }, data: (0..x * y * 5000).map(|pixel| pixel as f32).collect() }
}

fn main() {
    mpi_datatype::run(|world| {
        assert!(world.size() > 1, "run this on two ranks or more");

        if world.rank() == 0 {
            let mut tile = Tile::default();
            for _ in 0..(world.size() - 1) * TILES_PER_WORKER {
                let worker = world.any_process().receive_message_into(&mut tile)?.source_rank();
                assert_eq!(tile, render(worker, tile.header.y));
                println!("{:?} with {} values from rank {worker}", tile.header, tile.data.len());
            }
        } else {
            for y in 0..TILES_PER_WORKER {
                world.process_at_rank(0).send_message(&render(world.rank(), y))?;
            }
        }
        Ok(())
    });
}
