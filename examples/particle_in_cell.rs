//! Charged particles in a periodic box, coupled through a grid that is divided among the ranks.
//!
//! Each step spreads the charges onto the grid, adds the ghosts' share to their owners, fills the
//! ghosts, pushes each particle away from the denser side, and hands on those that left the block.
//! All numbers are whole, so the order of a sum does not matter, and every rank's particles must
//! equal those of a run without MPI.

use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Block, Exchange, Stencil};

const CELLS: [usize; 3] = [12, 10, 8];
const PARTICLES: u32 = 2000;
const STEPS: usize = 20;
/// Positions count in this many parts of a cell.
const PARTS: i64 = 256;

#[derive(MpiDatatype, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
struct Particle {
    id: u32,
    position: [i64; 3],
    velocity: [i64; 3],
}

impl Particle {
    fn new(id: u32) -> Self {
        let noise = |salt: usize| {
            i64::from((id + 1).wrapping_mul(0x9e37_79b9).rotate_left(5 * salt as u32) >> 8)
        };
        Self {
            id,
            position: [0, 1, 2].map(|axis| noise(axis) % (CELLS[axis] as i64 * PARTS)),
            velocity: [3, 4, 5].map(|salt| noise(salt) % 101 - 50),
        }
    }

    fn cell(&self) -> [isize; 3] {
        self.position.map(|x| (x / PARTS) as isize)
    }

    /// The eight grid points around the particle: each one's side on each axis, its position and
    /// its share of the charge.
    fn corners(&self) -> [([i64; 3], [isize; 3], i64); 8] {
        std::array::from_fn(|corner| {
            let side = [0, 1, 2].map(|axis| (corner >> axis) as i64 & 1);
            let at = [0, 1, 2].map(|axis| (self.position[axis] / PARTS + side[axis]) as isize);
            let near = |axis: usize| (PARTS * (1 - side[axis]) - self.position[axis] % PARTS).abs();
            (side, at, (0..3).map(near).product())
        })
    }

    fn deposit(&self, charge: &mut [i64], index: impl Fn([isize; 3]) -> usize) {
        self.corners().into_iter().for_each(|(_, at, share)| charge[index(at)] += share);
    }

    fn push(&mut self, charge: &[i64], index: impl Fn([isize; 3]) -> usize) {
        let corners = self.corners();
        for (axis, cells) in CELLS.into_iter().enumerate() {
            let slope = corners.map(|(side, at, _)| (2 * side[axis] - 1) * charge[index(at)]);
            self.velocity[axis] -= slope.iter().sum::<i64>() / PARTS.pow(3);
            self.position[axis] =
                (self.position[axis] + self.velocity[axis]).rem_euclid(cells as i64 * PARTS);
        }
    }
}

fn simulate_without_mpi() -> Vec<Particle> {
    let index = |at: [isize; 3]| {
        (0..3).fold(0, |index, axis| index * CELLS[axis] + at[axis] as usize % CELLS[axis])
    };
    let mut particles: Vec<_> = (0..PARTICLES).map(Particle::new).collect();
    for _ in 0..STEPS {
        let mut charge = vec![0; CELLS.iter().product()];
        particles.iter().for_each(|particle| particle.deposit(&mut charge, index));
        particles.iter_mut().for_each(|particle| particle.push(&charge, index));
    }
    particles
}

fn main() {
    mpi_datatype::run(|world| {
        let ranks = Block::suggest_grid(&CELLS, world.size())?;
        let block = Block::split(&CELLS, &ranks, world.rank())?.with_ghosts(&[1; 3])?;
        let owner = |particle: &Particle| {
            Block::owner_of(&CELLS, &ranks, &particle.cell()).expect("positions are wrapped")
        };
        let index = |at: [isize; 3]| block.index_of(&at).expect("one layer of ghosts is enough");
        let mut halo = Exchange::<i64>::halo(world, &block, &[true; 3], Stencil::Box)?;

        let mut particles: Vec<_> = (0..PARTICLES).map(Particle::new).collect();
        particles.retain(|particle| block.owns(&particle.cell()));
        let mut charge = vec![0; block.len()];
        for _ in 0..STEPS {
            charge.fill(0);
            particles.iter().for_each(|particle| particle.deposit(&mut charge, index));
            halo.accumulate(&mut charge, |owner, ghost| *owner += *ghost)?;
            halo.update(&mut charge)?;
            particles.iter_mut().for_each(|particle| particle.push(&charge, index));
            world.migrate(&mut particles, owner)?;
        }

        let mut serial = simulate_without_mpi();
        serial.retain(|particle| block.owns(&particle.cell()));
        particles.sort_unstable();
        assert!(particles == serial, "the particles depend on the number of ranks");
        if world.rank() == 0 {
            println!(
                "{ranks:?} ranks, {STEPS} steps: the same {PARTICLES} particles as without MPI"
            );
        }
        Ok(())
    })
}
