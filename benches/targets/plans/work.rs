//! What one step moves, described without the library, and the arrays that it works on.

use std::ops::Range;

use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::MpiDatatype;

use crate::harness::Received;

pub trait Cell: MpiDatatype + Equivalence + Copy + PartialEq + 'static {
    fn from_number(number: f64) -> Self;
    fn add(&mut self, other: &Self);
}

impl Cell for f64 {
    fn from_number(number: f64) -> Self {
        number
    }

    fn add(&mut self, other: &Self) {
        *self += other;
    }
}

/// 25 bytes of data in 32.
#[derive(MpiDatatype, Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Padded {
    velocity: [f64; 3],
    material: u8,
}

impl Cell for Padded {
    fn from_number(number: f64) -> Self {
        Self { velocity: [number; 3], material: number as u64 as u8 }
    }

    fn add(&mut self, other: &Self) {
        self.velocity.iter_mut().zip(other.velocity).for_each(|(sum, term)| *sum += term);
    }
}

/// Three nested loops, the slowest first.
#[derive(Clone, Copy)]
pub struct Loops {
    pub first: usize,
    pub counts: [usize; 3],
    pub strides: [usize; 3],
}

impl Loops {
    /// The same counts, with no gaps.
    pub fn dense(first: usize, counts: [usize; 3]) -> Self {
        Self { first, counts, strides: [counts[1] * counts[2], counts[2], 1] }
    }

    pub fn is_dense(&self) -> bool {
        let dense = Self::dense(0, self.counts).strides;
        (0..3).all(|axis| self.counts[axis] == 1 || self.strides[axis] == dense[axis])
    }
}

pub enum Place {
    Loops(Loops),
    List(Vec<u32>),
}

impl Place {
    pub fn indices(&self) -> Vec<usize> {
        match self {
            Self::List(list) => list.iter().map(|&index| index as usize).collect(),
            Self::Loops(Loops { first, counts, strides }) => {
                (0..3).fold(vec![*first], |all, axis| {
                    let along =
                        |from| (0..counts[axis]).map(move |step| from + step * strides[axis]);
                    all.into_iter().flat_map(along).collect()
                })
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Update,
    Copy,
    Accumulate,
}

/// A halo as PETSc's `DMDA` is told of it. The axes are the slowest first.
pub struct Grid {
    pub global: [usize; 3],
    pub split_axis: usize,
    pub width: usize,
    pub periodic: bool,
}

pub struct Work {
    pub step: Step,
    pub len: usize,
    /// For each message, the owned cells that it takes here, and the ghosts that the other rank's
    /// message of the same number fills here.
    pub messages: Vec<(Place, Place)>,
    /// What stays on this rank.
    pub own: Option<(Loops, Loops)>,
    pub grid: Option<Grid>,
}

impl Work {
    /// The other rank's index of each ghost that a message fills, and the ghost's own.
    pub fn ghosts(&self) -> Vec<(usize, usize)> {
        let pairs = |(owned, ghosts): &(Place, Place)| {
            swap(&owned.indices()).into_iter().zip(ghosts.indices())
        };
        self.messages.iter().flat_map(pairs).collect()
    }
}

/// The other rank's list, which has the same length.
pub fn swap(mine: &[usize]) -> Vec<usize> {
    let world = SimpleCommunicator::world();
    let (other, mut theirs) = (world.process_at_rank(1 - world.rank()), mine.to_vec());
    send_receive_into(mine, &other, &mut theirs[..], &other);
    theirs
}

/// `from` is empty unless the step is a copy.
pub struct Arrays<T> {
    pub from: Vec<T>,
    pub to: Vec<T>,
    before: Vec<T>,
    after: Vec<T>,
    rewritten: Vec<Range<usize>>,
}

impl<T: Cell> Arrays<T> {
    pub fn new(work: &Work) -> Self {
        let rank = SimpleCommunicator::world().rank() as usize;
        let value = |rank: usize, index: usize| T::from_number((2 * index + rank + 1) as f64);
        let mut before: Vec<T> = (0..work.len).map(|index| value(rank, index)).collect();
        let mut from = Vec::new();
        if work.step == Step::Copy {
            from = std::mem::replace(&mut before, vec![T::from_number(0.0); work.len]);
        }
        let mut after = before.clone();
        for (owned, ghosts) in &work.messages {
            let (owned, ghosts) = (owned.indices(), ghosts.indices());
            if work.step == Step::Accumulate {
                for (&mine, theirs) in owned.iter().zip(swap(&ghosts)) {
                    after[mine].add(&value(1 - rank, theirs));
                }
            } else {
                for (&mine, theirs) in ghosts.iter().zip(swap(&owned)) {
                    after[mine] = value(1 - rank, theirs);
                }
            }
        }
        if let Some((source, target)) = work.own {
            let [source, target] = [source, target].map(|loops| Place::Loops(loops).indices());
            source
                .into_iter()
                .zip(target)
                .for_each(|(source, target)| after[target] = from[source]);
        }
        let contiguous = |(owned, ghosts): &(Place, Place)| match (work.step, owned, ghosts) {
            (Step::Update, Place::Loops(sent), _) | (Step::Accumulate, _, Place::Loops(sent)) => {
                sent.is_dense()
                    .then(|| sent.first..sent.first + sent.counts.iter().product::<usize>())
            }
            _ => None,
        };
        let rewritten = work.messages.iter().filter_map(contiguous).collect();
        Self { from, to: before.clone(), before, after, rewritten }
    }

    /// Every route starts a step with this, which gives where it reads and where it writes.
    ///
    /// A program computes what it sends. Contiguous cells that nobody wrote would still be in the
    /// receiver's cache, from where the kernel copies them, so they are written again here.
    pub fn begin_step(&mut self) -> (*const T, *mut T) {
        for cells in &self.rewritten {
            self.to[cells.clone()].copy_from_slice(&self.before[cells.clone()]);
        }
        let to = self.to.as_mut_ptr();
        (if self.from.is_empty() { to } else { self.from.as_ptr() }, to)
    }
}

impl<T: Cell> Received for Arrays<T> {
    fn spoil(&mut self) {
        self.to.copy_from_slice(&self.before);
    }

    fn is_right(&self) -> bool {
        self.to == self.after
    }
}
