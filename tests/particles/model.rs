//! Random boxes, blocks and particles, against plain arithmetic.
//!
//! Every rank draws the whole problem. Lengths are whole numbers of ticks, which are exact in `f32` too,
//! so particles often lie exactly on an edge, and results must match to the bit.

use std::array;

use fastrand::Rng;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Block, Coordinate, Domain, Exchange};

use crate::on_each_transport;

const TICK: f64 = 0.125;
const TICKS_IN_A_CELL: i64 = 4;

trait Number: Coordinate + Copy + Into<f64> {
    fn of_ticks(ticks: i64) -> Self;
}

impl Number for f32 {
    fn of_ticks(ticks: i64) -> Self {
        (ticks as f64 * TICK) as f32
    }
}

impl Number for f64 {
    fn of_ticks(ticks: i64) -> Self {
        ticks as f64 * TICK
    }
}

#[derive(MpiDatatype, Clone, Copy)]
#[repr(C)]
struct Particle<S, const D: usize> {
    id: u16,
    x: [S; D],
    tally: u64,
}

fn ticks_of<S: Number, const D: usize>(particle: &Particle<S, D>) -> [i64; D] {
    particle.x.map(|x| {
        let ticks = x.into() / TICK;
        assert_eq!(ticks.fract(), 0.0);
        ticks as i64
    })
}

struct Problem<const D: usize> {
    cells: [usize; D],
    lower: [i64; D],
    periodic: [bool; D],
    reach: i64,
    /// By rank.
    blocks: Vec<Block>,
}

impl<const D: usize> Problem<D> {
    /// Blocks come of cutting earlier ones in two, anywhere. Some are empty.
    fn draw(rng: &mut Rng, ranks: usize) -> Self {
        let cells: [usize; D] = array::from_fn(|_| rng.usize(1..[30, 9, 6][D - 1]));
        let mut blocks = vec![Block::new(&cells, &[0; D], &cells).unwrap()];
        while blocks.len() < ranks {
            let whole = blocks.swap_remove(rng.usize(..blocks.len()));
            let (mut start, mut shape) = (whole.start().to_vec(), whole.shape().to_vec());
            let axis = rng.usize(..D);
            let len = shape[axis];
            shape[axis] = if len > 1 && rng.u8(..8) > 0 { rng.usize(1..len) } else { 0 };
            blocks.push(Block::new(&cells, &start, &shape).unwrap());
            start[axis] += shape[axis];
            shape[axis] = len - shape[axis];
            blocks.push(Block::new(&cells, &start, &shape).unwrap());
        }
        rng.shuffle(&mut blocks);
        let widest = if rng.u8(..4) == 0 { [300, 45, 14][D - 1] } else { 6 };
        Self {
            cells,
            lower: array::from_fn(|_| rng.i64(-20..20)),
            periodic: array::from_fn(|_| rng.u8(..3) > 0),
            reach: rng.i64(0..=widest),
            blocks,
        }
    }

    fn side(&self, axis: usize) -> i64 {
        self.cells[axis] as i64 * TICKS_IN_A_CELL
    }

    fn domain(&self, comm: &SimpleCommunicator) -> Domain<D> {
        let lower = self.lower.map(f64::of_ticks);
        let upper = array::from_fn(|axis| f64::of_ticks(self.lower[axis] + self.side(axis)));
        let block = &self.blocks[comm.rank() as usize];
        Domain::new(comm, block, lower, upper, self.periodic, f64::of_ticks(self.reach)).unwrap()
    }

    /// Up to `most` ticks from `at`, but not through a wall.
    fn nudged(&self, rng: &mut Rng, at: [i64; D], most: i64) -> [i64; D] {
        array::from_fn(|axis| match at[axis] + rng.i64(-most..=most) {
            x if self.periodic[axis] => x,
            x => x.clamp(self.lower[axis], self.lower[axis] + self.side(axis)),
        })
    }

    fn wrapped(&self, at: [i64; D]) -> [i64; D] {
        array::from_fn(|axis| match self.periodic[axis] {
            true => self.lower[axis] + (at[axis] - self.lower[axis]).rem_euclid(self.side(axis)),
            false => at[axis],
        })
    }

    fn owner(&self, at: [i64; D]) -> usize {
        let cell: [isize; D] = array::from_fn(|axis| {
            ((at[axis] - self.lower[axis]) / TICKS_IN_A_CELL).min(self.cells[axis] as i64 - 1)
                as isize
        });
        self.blocks.iter().position(|block| block.owns(&cell)).unwrap()
    }

    /// The shifts of the ghosts that `rank` has of a particle.
    fn shifts(&self, rank: usize, at: [i64; D]) -> Vec<[i64; D]> {
        let block = &self.blocks[rank];
        let mut shifts = if block.is_empty() { vec![] } else { vec![[0; D]] };
        for (axis, x) in at.into_iter().enumerate() {
            let start = self.lower[axis] + block.start()[axis] as i64 * TICKS_IN_A_CELL;
            let end = start + block.shape()[axis] as i64 * TICKS_IN_A_CELL;
            let has_wall = !self.periodic[axis] && end == self.lower[axis] + self.side(axis);
            let wanted = start - self.reach..end + self.reach + i64::from(has_wall);
            let most = if self.periodic[axis] { self.reach / self.side(axis) + 1 } else { 0 };
            let along = (-most..=most).map(|periods| periods * self.side(axis));
            let along = Vec::from_iter(along.filter(|by| wanted.contains(&(x + by))));
            let extended = |shift: [i64; D]| {
                along
                    .iter()
                    .map(move |&by| array::from_fn(|nth| if nth == axis { by } else { shift[nth] }))
            };
            shifts = shifts.into_iter().flat_map(extended).collect();
        }
        shifts.retain(|shift| *shift != [0; D] || self.owner(at) != rank);
        shifts
    }
}

fn sorted<S: Number, const D: usize>(particles: &[Particle<S, D>]) -> Vec<(usize, [i64; D])> {
    let mut all = Vec::from_iter(particles.iter().map(|one| (one.id.into(), ticks_of(one))));
    all.sort_unstable();
    all
}

fn check<S: Number, const D: usize>(comm: &SimpleCommunicator, seed: u64) {
    let (rank, ranks) = (comm.rank() as usize, comm.size() as usize);
    let mut rng = Rng::with_seed(seed);
    let problem = Problem::<D>::draw(&mut rng, ranks);
    let mut domain = problem.domain(comm);

    // They start anywhere, on any rank.
    let anywhere = |_| {
        let inside = array::from_fn(|axis| problem.lower[axis] + rng.i64(0..=problem.side(axis)));
        let most = if rng.bool() { 0 } else { 200 };
        problem.nudged(&mut rng, inside, most)
    };
    let mut all = Vec::from_iter((0..[0, 3, 60, 60][seed as usize % 4]).map(anywhere));
    let own = (0..).zip(&all).filter(|_| rng.usize(..ranks) == rank);
    let mut particles =
        Vec::from_iter(own.map(|(id, at)| Particle { id, x: at.map(S::of_ticks), tally: 0 }));
    let mut names = Vec::from_iter(particles.iter().map(|one| one.id.to_string()));

    for stride in [1, 40, 2] {
        let moved = domain.migrate(&mut particles, |one| &mut one.x).unwrap();
        moved.apply(&mut names).unwrap();
        all.iter_mut().for_each(|at| *at = problem.wrapped(*at));
        let owned = all.iter().copied().enumerate().filter(|(_, at)| problem.owner(*at) == rank);
        assert_eq!(sorted(&particles), Vec::from_iter(owned), "seed {seed}");
        let owned = particles.len();

        domain.add_ghosts(&mut particles, |one| &mut one.x).unwrap();
        assert_eq!(domain.owned(), owned);
        let shifts = Vec::from_iter(all.iter().map(|&at| problem.shifts(rank, at)));
        let ghosts_of = |all: &[[i64; D]]| {
            let images = |id: usize| {
                let at = all[id];
                shifts[id].iter().map(move |by| (id, array::from_fn(|axis| at[axis] + by[axis])))
            };
            Vec::from_iter((0..all.len()).flat_map(images))
        };
        assert_eq!(sorted(&particles[owned..]), ghosts_of(&all), "seed {seed}");

        domain.copy_ghosts(&mut names).unwrap();
        assert!(names.iter().cloned().eq(particles.iter().map(|one| one.id.to_string())));
        let mut ids = Vec::from_iter(particles[..owned].iter().map(|one| one.id));
        ids.resize(domain.pattern().len(), u16::MAX);
        Exchange::<u16>::on(domain.pattern()).unwrap().update(&mut ids).unwrap();
        assert!(ids.into_iter().eq(particles.iter().map(|one| one.id)), "seed {seed}");

        // No order of combining but one call for each ghost gives this.
        particles.iter_mut().for_each(|one| one.tally = u64::from(one.id));
        let count = |owner: &mut u64, ghost: &u64| *owner += 1000 + ghost;
        domain.accumulate(&mut particles, |one| &mut one.tally, count).unwrap();
        for (index, one) in particles.iter().enumerate() {
            let (id, at) = (u64::from(one.id), all[usize::from(one.id)]);
            let holders = (0..ranks).filter(|_| index < owned);
            let ghosts = holders.map(|rank| problem.shifts(rank, at).len() as u64).sum::<u64>();
            assert_eq!(one.tally, id + ghosts * (1000 + id), "seed {seed}");
        }

        all.iter_mut().for_each(|at| *at = problem.nudged(&mut rng, *at, stride));
        for one in &mut particles[..owned] {
            one.x = all[usize::from(one.id)].map(S::of_ticks);
        }
        domain.update_ghosts(&mut particles, |one| &mut one.x).unwrap();
        assert_eq!(sorted(&particles[owned..]), ghosts_of(&all), "seed {seed}");
    }
}

fn check_all_kinds(comm: &SimpleCommunicator, rounds: u64) {
    // Each job and each transport gets other problems.
    let host = crate::spy::HOST.get().unwrap_or(-1) as u64;
    let salt = comm.all_reduce_with(&host, |a, b| a.wrapping_add(*b)).unwrap() % 1000 * 1000;
    let mut seeds = salt + 100 * comm.size() as u64..;
    let mut seed = || seeds.next().unwrap();
    for _ in 0..rounds {
        check::<f64, 1>(comm, seed());
        check::<f32, 1>(comm, seed());
        check::<f64, 2>(comm, seed());
        check::<f32, 2>(comm, seed());
        check::<f64, 3>(comm, seed());
        check::<f32, 3>(comm, seed());
        seed();
    }
}

#[test]
fn one_rank() {
    on_each_transport(1, |comm| check_all_kinds(comm, 4));
}

#[test]
fn two_ranks() {
    on_each_transport(2, |comm| check_all_kinds(comm, 4));
}

#[test]
fn seven_ranks() {
    on_each_transport(7, |comm| check_all_kinds(comm, 2));
}
