//! Runs half of a reaction-diffusion simulation, writes a checkpoint, and finishes from it on
//! another number of ranks. The result must be that of an unbroken run, bit for bit.
//!
//! ```text
//! mpiexec -n 4 restart start state.npz
//! mpiexec -n 3 restart finish state.npz
//! python3 examples/plot_restart.py state.npz state.png
//! ```
//!
//! Without arguments, one job does both halves, the second on one rank fewer.

use std::path::Path;
use std::{env, fs, process};

use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use mpi_datatype::{Block, Exchange, MpiDatatype, Result, Stencil, npy};

const DISH: [usize; 2] = [60, 90];
const HALF: u64 = 300;

/// Two chemicals of the Gray-Scott model.
#[derive(Clone, Copy, Default, MpiDatatype)]
#[repr(C)]
struct Cell {
    food: f64,
    mould: f64,
}

/// One rank's part of the dish, whose opposite edges are joined.
struct Patch {
    block: Block,
    cells: Vec<Cell>,
    step: u64,
}

impl Patch {
    fn new(comm: &SimpleCommunicator) -> Result<Self> {
        let grid = Block::suggest_grid(&DISH, comm.size())?;
        let block = Block::split(&DISH, &grid, comm.rank())?.with_ghosts(&[1, 1])?;
        Ok(Self { cells: vec![Cell::default(); block.len()], block, step: 0 })
    }

    /// The row and column of each cell that is not a ghost, and its index in `cells`.
    fn interior(&self) -> Vec<([usize; 2], usize)> {
        let (start, shape) = (self.block.start(), self.block.shape());
        let places = (0..shape[0]).flat_map(|i| (0..shape[1]).map(move |j| (i, j)));
        places
            .map(|(i, j)| ([start[0] + i, start[1] + j], (i + 1) * (shape[1] + 2) + j + 1))
            .collect()
    }

    fn seed(&mut self) {
        for ([row, column], at) in self.interior() {
            let is_spore = (row / 5 * 7 + column / 5 * 3) % 23 == 0;
            self.cells[at] = Cell { food: 1.0, mould: f64::from(is_spore) };
        }
    }

    fn advance(&mut self, comm: &SimpleCommunicator, last_step: u64) -> Result<()> {
        let mut halo = Exchange::<Cell>::halo(comm, &self.block, &[true, true], Stencil::Star)?;
        let (interior, below) = (self.interior(), self.block.local_shape()[1]);
        let mut next = self.cells.clone();
        while self.step < last_step {
            halo.update(&mut self.cells)?;
            for &(_, at) in &interior {
                let Cell { food, mould } = self.cells[at];
                let [a, b, c, d] =
                    [at - 1, at + 1, at - below, at + below].map(|at| self.cells[at]);
                let eaten = food * mould * mould;
                let food_in = 0.2 * (a.food + b.food + c.food + d.food - 4.0 * food);
                let mould_in = 0.1 * (a.mould + b.mould + c.mould + d.mould - 4.0 * mould);
                next[at] = Cell {
                    food: food + food_in - eaten + 0.04 * (1.0 - food),
                    mould: mould + mould_in + eaten - 0.1 * mould,
                };
            }
            std::mem::swap(&mut self.cells, &mut next);
            self.step += 1;
        }
        Ok(())
    }

    fn bits(&self) -> Vec<(u64, u64)> {
        let cells = self.interior().into_iter().map(|(_, at)| self.cells[at]);
        cells.map(|cell| (cell.food.to_bits(), cell.mould.to_bits())).collect()
    }
}

fn start(comm: &SimpleCommunicator, path: &Path) -> Result<()> {
    let mut patch = Patch::new(comm)?;
    patch.seed();
    patch.advance(comm, HALF)?;
    let mut out = npy::Writer::create(comm, path)?;
    out.value("step", &patch.step)?;
    out.array("cells", &patch.block, &patch.cells)?;
    out.commit()?;
    if comm.rank() == 0 {
        println!("{} ranks wrote step {HALF} to {}", comm.size(), path.display());
    }
    Ok(())
}

fn finish(comm: &SimpleCommunicator, path: &Path) -> Result<()> {
    let mut patch = Patch::new(comm)?;
    let mut saved = npy::Reader::open(comm, path)?;
    patch.step = saved.value("step")?;
    saved.array("cells", &patch.block, &mut patch.cells)?;
    patch.advance(comm, 2 * HALF)?;

    let mut unbroken = Patch::new(comm)?;
    unbroken.seed();
    unbroken.advance(comm, 2 * HALF)?;
    assert!(patch.bits() == unbroken.bits(), "the restart changed the result");
    comm.barrier();
    if comm.rank() == 0 {
        println!(
            "{} ranks went on to step {}, bit-identical to an unbroken run",
            comm.size(),
            2 * HALF
        );
    }
    Ok(())
}

fn both(world: &SimpleCommunicator) -> Result<()> {
    let mut job = process::id();
    world.process_at_rank(0).broadcast_into(&mut job);
    let path = format!("restart-{job}.npz");
    start(world, path.as_ref())?;
    let stays = world.rank() < (world.size() - 1).max(1);
    if let Some(fewer) =
        world.split_by_color(if stays { Color::with_value(0) } else { Color::undefined() })
    {
        finish(&fewer, path.as_ref())?;
    }
    if world.rank() == 0 {
        fs::remove_file(path).expect("the checkpoint is there");
    }
    Ok(())
}

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    mpi_datatype::run(|world| match &arguments[..] {
        [] => Ok(both(world)?),
        [half, path] if half == "start" => Ok(start(world, path.as_ref())?),
        [half, path] if half == "finish" => Ok(finish(world, path.as_ref())?),
        _ => Err("usage: restart [start FILE | finish FILE]".into()),
    });
}
