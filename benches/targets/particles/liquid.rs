//! The problem: two cubes of atoms side by side in a periodic box, as dense as a Lennard-Jones liquid.

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Block, Domain};

const DENSITY: f64 = 0.84;
pub const REACH: f64 = 2.8;
/// The furthest that an atom moves along an axis between two rebuilds, which is half a usual skin.
const DRIFT: f64 = 0.15;

pub type Vector = [f64; 3];

/// 80 bytes.
#[derive(MpiDatatype, Clone, Copy, Default)]
#[repr(C)]
pub struct Atom {
    pub x: Vector,
    pub v: Vector,
    pub f: Vector,
    pub id: u64,
}

#[inline(always)]
pub fn add(sum: &mut Vector, term: &Vector) {
    *sum = plus(sum, term);
}

#[inline(always)]
pub fn plus(a: &Vector, b: &Vector) -> Vector {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[derive(Clone, Copy)]
pub struct Liquid {
    pub rank: i32,
    /// The atoms that each rank starts with.
    pub count: usize,
    /// Of one rank's cube.
    pub side: f64,
    rebuilds: u32,
}

impl Liquid {
    pub fn new(count: usize) -> Self {
        let rank = SimpleCommunicator::world().rank();
        Self { rank, count, side: (count as f64 / DENSITY).cbrt(), rebuilds: 0 }
    }

    pub fn sides(&self) -> Vector {
        [2.0 * self.side, self.side, self.side]
    }

    pub fn corner(&self, rank: i32) -> Vector {
        [f64::from(rank) * self.side, 0.0, 0.0]
    }

    pub fn domain(&self) -> Domain<3> {
        let block = Block::split(&[2, 1, 1], &[2, 1, 1], self.rank).unwrap();
        let world = SimpleCommunicator::world();
        Domain::new(&world, &block, [0.0; 3], self.sides(), [true; 3], REACH).unwrap()
    }

    /// This rank's, at random places, and sorted into bins of half the reach as simulations keep them.
    pub fn atoms(&self) -> Vec<Atom> {
        let mut rng = fastrand::Rng::with_seed(self.rank as u64);
        let atom = |nth| Atom {
            x: self.corner(self.rank).map(|corner| corner + self.side * rng.f64()),
            v: [(); 3].map(|()| DRIFT * (2.0 * rng.f64() - 1.0)),
            f: [0.0; 3],
            id: 2 * nth as u64 + self.rank as u64,
        };
        let mut atoms = Vec::from_iter((0..self.count).map(atom));
        atoms.sort_unstable_by_key(|atom| atom.x.map(|x| (2.0 * x / REACH) as u32));
        atoms
    }

    /// What velocities are multiplied by before the next rebuild. Atoms swing about their places, so
    /// they stay as well sorted however often a route runs, while no two lists are the same.
    pub fn next_swing(&mut self) -> f64 {
        self.rebuilds += 1;
        f64::from(self.rebuilds).sin() - f64::from(self.rebuilds - 1).sin()
    }

    /// Wraps a position, and gives its owner. Few atoms get past the first test.
    #[inline(always)]
    pub fn place(&self, x: &mut Vector) -> i32 {
        let corner = self.corner(self.rank);
        let is_within =
            |axis: usize| (corner[axis] <= x[axis]) & (x[axis] < corner[axis] + self.side);
        if is_within(0) & is_within(1) & is_within(2) {
            return self.rank;
        }
        self.wrap(x);
        self.owner(x)
    }

    #[cold]
    fn wrap(&self, x: &mut Vector) {
        for (x, side) in x.iter_mut().zip(self.sides()) {
            if *x < 0.0 {
                *x += side;
            }
            if *x >= side {
                *x -= side;
            }
        }
    }

    /// Of a wrapped position.
    #[inline(always)]
    pub fn owner(&self, x: &Vector) -> i32 {
        i32::from(x[0] >= self.side)
    }

    /// Visits each ghost of an atom of this rank, on either rank.
    pub fn each_ghost(&self, x: &Vector, mut visit: impl FnMut(Vector)) {
        for rank in 0..2 {
            let along = |axis: usize| {
                let corner = self.corner(rank)[axis];
                let images = [-1.0, 0.0, 1.0].map(|periods| x[axis] + periods * self.sides()[axis]);
                images
                    .into_iter()
                    .filter(move |at| (corner - REACH..corner + self.side + REACH).contains(at))
            };
            for image in
                along(0).flat_map(|a| along(1).flat_map(move |b| along(2).map(move |c| [a, b, c])))
            {
                if rank != self.rank || image != *x {
                    visit(image);
                }
            }
        }
    }

    /// Collective. Whether the two ranks have every id once, as far as a checksum tells.
    pub fn has_all(&self, ids: impl Iterator<Item = u64>) -> bool {
        let found = ids.map(|id| digest(id, &[0.0; 3])).fold(0, u64::wrapping_add);
        let expected = (0..2 * self.count as u64).map(|id| digest(id, &[0.0; 3]));
        total(found) == expected.fold(0, u64::wrapping_add)
    }
}

pub fn digest(id: u64, x: &Vector) -> u64 {
    let mix =
        |hash: u64, x: &f64| (hash ^ hash >> 29 ^ x.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    x.iter().fold(id, mix)
}

/// Collective.
pub fn total(own: u64) -> u64 {
    SimpleCommunicator::world().all_reduce_with(&own, |a, b| a.wrapping_add(*b)).unwrap()
}
