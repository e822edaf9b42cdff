//! Which of a rank's particles have ghosts on each neighbour, and where its own ghosts lie.
//!
//! Every ghost comes straight from its owner. In a vector, the rank's own images come first, and then
//! each neighbour's in the order of their ranks.

use std::ops::Range;

use mpi::Rank;

use super::sieve::{List, Sieve, SieveBuilder};
use super::space::{Point, Region};
use super::tiling::{Tiling, Zone};
use crate::cells::geometry::{Graph, Shape};

/// The particles of one zone.
struct Stretch<const D: usize> {
    list: List,
    shift: Point<D>,
    /// Among those of all zones.
    places: Range<usize>,
}

/// The particles of which one rank has ghosts, in the order that it has them.
pub(super) struct Originals<const D: usize> {
    pub(super) indices: Vec<u32>,
    stretches: Vec<Stretch<D>>,
    /// How many of the stretches come before the repeats.
    before_repeats: usize,
}

impl<const D: usize> Originals<D> {
    fn new(zones: Vec<Zone<D>>, sieve: &mut SieveBuilder<D>) -> Self {
        let stretch = |zone: Zone<D>| Stretch {
            list: sieve.add(&zone.region),
            shift: zone.shift,
            places: 0..0,
        };
        let before_repeats = zones.partition_point(|zone| !zone.is_repeat());
        Self {
            indices: Vec::new(),
            stretches: zones.into_iter().map(stretch).collect(),
            before_repeats,
        }
    }

    pub(super) fn len_without_repeats(&self) -> usize {
        self.stretches[..self.before_repeats].last().map_or(0, |stretch| stretch.places.end)
    }

    fn take_from(&mut self, sieve: &Sieve<D>) {
        self.indices.clear();
        for stretch in &mut self.stretches {
            let start = self.indices.len();
            sieve.append_indices(stretch.list, &mut self.indices);
            stretch.places = start..self.indices.len();
        }
    }

    /// The indices at `places`, in parts that each have one shift.
    #[inline]
    pub(super) fn parts(&self, places: Range<usize>) -> impl Iterator<Item = (&[u32], Point<D>)> {
        let Range { start, end } = places;
        let first = self.stretches.partition_point(|stretch| stretch.places.end <= start);
        let stretches =
            self.stretches[first..].iter().take_while(move |one| one.places.start < end);
        stretches.map(move |Stretch { places, shift, .. }| {
            (&self.indices[places.start.max(start)..places.end.min(end)], *shift)
        })
    }

    #[inline]
    pub(super) fn all_parts(&self) -> impl Iterator<Item = (&[u32], Point<D>)> {
        self.parts(0..self.indices.len())
    }
}

/// What a rank sends of its particles.
pub(super) struct Exports<const D: usize> {
    pub(super) to_itself: Originals<D>,
    /// By link, as is the next.
    pub(super) to_neighbours: Vec<Originals<D>>,
    pub(super) ranks: Vec<Rank>,
}

/// Finds the repeats of a neighbour's other ghosts, so that they need not be sent. It makes the same
/// comparisons of the same numbers as that neighbour, and so has them in the order of its list.
pub(super) struct Repeater<const D: usize> {
    sieve: Sieve<D>,
    /// Where a ghost has no repeat.
    interior: Region<D>,
    originals: Originals<D>,
}

impl<const D: usize> Repeater<D> {
    fn new(tiling: &Tiling<D>) -> Self {
        let mut zones = tiling.own_zones();
        zones.retain(|zone| zone.shift == zone.repeat);
        let mut sieve = SieveBuilder::new(tiling.own);
        let originals = Originals::new(zones, &mut sieve);
        let mut interior = tiling.interior();
        for axis in (0..D).filter(|&axis| !tiling.space.is_spanned_by(&tiling.own, axis)) {
            interior.lower[axis] = f64::NEG_INFINITY;
            interior.upper[axis] = f64::INFINITY;
        }
        Self { sieve: sieve.build(), interior, originals }
    }

    /// Those of one neighbour's `ghosts` that have repeats.
    #[inline]
    pub(super) fn find<T>(
        &mut self,
        ghosts: &mut [T],
        point_of: impl FnMut(&mut T) -> Point<D>,
    ) -> &Originals<D> {
        if !self.originals.stretches.is_empty() {
            self.sieve.sift(ghosts, self.interior, point_of);
            self.originals.take_from(&self.sieve);
        }
        &self.originals
    }
}

pub(super) struct Ghosts<const D: usize> {
    pub(super) sieve: Sieve<D>,
    pub(super) repeater: Repeater<D>,
    pub(super) exports: Exports<D>,
    /// By link: where that neighbour's ghosts lie in a vector.
    pub(super) imports: Vec<Range<usize>>,
    /// Counts the times that the lists were made, so that no step follows two different ones.
    pub(super) generation: u64,
}

impl<const D: usize> Ghosts<D> {
    pub(super) fn new(tiling: &Tiling<D>) -> Self {
        let mut sieve = SieveBuilder::new(tiling.own);
        let to_itself = Originals::new(tiling.own_zones(), &mut sieve);
        let zones = tiling.neighbours.iter().map(|neighbour| tiling.zones_for(&neighbour.region));
        let to_neighbours = zones.map(|zones| Originals::new(zones, &mut sieve)).collect();
        let ranks = Vec::from_iter(tiling.neighbours.iter().map(|neighbour| neighbour.rank));
        Self {
            sieve: sieve.build(),
            repeater: Repeater::new(tiling),
            imports: vec![0..0; ranks.len()],
            exports: Exports { to_itself, to_neighbours, ranks },
            generation: 0,
        }
    }

    /// Takes the lists that the sieve has just made.
    pub(super) fn take_lists(&mut self) {
        let Exports { to_itself, to_neighbours, .. } = &mut self.exports;
        to_itself.take_from(&self.sieve);
        to_neighbours.iter_mut().for_each(|originals| originals.take_from(&self.sieve));
    }

    /// The lists as a pattern has them, for a rank with `owned` particles.
    pub(super) fn graph(&self, own_rank: Rank, owned: usize) -> Graph {
        let Exports { to_itself, to_neighbours, ranks } = &self.exports;
        let sent = |originals: &Originals<D>| {
            let indices = Vec::from_iter(originals.indices.iter().map(|&index| index as usize));
            Shape::indexed(&indices).expect("the indices are those of a vector")
        };
        let received = |range: &Range<usize>| {
            Shape::blocks(&[(range.start, range.len())]).expect("the range is part of a vector")
        };
        let ranks = ranks.iter().copied().chain([own_rank]);
        let own_images = owned..owned + to_itself.indices.len();
        Graph::new(
            ranks.clone().zip(to_neighbours.iter().chain([to_itself]).map(sent)).collect(),
            ranks.zip(self.imports.iter().chain([&own_images]).map(received)).collect(),
        )
    }
}
