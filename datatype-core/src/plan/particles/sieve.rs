//! Finds the particles in each of many regions, with one pass over the particles.
//!
//! That pass keeps those in the *rim* of the block. Regions are then cut out of the rim one axis at a
//! time, and share the cuts that they have in common. So the 26 regions around a block take about as many
//! comparisons as its six faces. No loop branches on a position.

use std::collections::BTreeMap;
use std::ops::Range;

use super::space::{Point, Region};

/// The rim is picked from this many particles at a time, which stay in cache. A `u8` counts them.
const BATCH: usize = 256;

/// Names one of a sieve's lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct List(usize);

const WHOLE_RIM: List = List(0);

/// Makes a list of those in an earlier one that lie in an interval.
struct Cut {
    of: List,
    axis: usize,
    /// Each end is `None` where it is the block's, and so needs no comparison.
    lower: Option<f64>,
    upper: Option<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct RimParticle<const D: usize> {
    pub(super) point: Point<D>,
    pub(super) index: u32,
}

#[derive(Default)]
pub(super) struct Sieve<const D: usize> {
    /// Each makes the next list after the whole rim.
    cuts: Vec<Cut>,
    rim: Vec<RimParticle<D>>,
    /// The cuts' lists end to end, as places in the rim. It only grows, and has room after them.
    places: Vec<u32>,
    /// The first is of the rim itself, and the others are of `places`.
    lists: Vec<Range<usize>>,
}

/// Collects the regions of a sieve, all of whose particles lie in one block.
pub(super) struct SieveBuilder<const D: usize> {
    block: Region<D>,
    cuts: Vec<Cut>,
    known: BTreeMap<(List, usize, [Option<u64>; 2]), List>,
}

impl<const D: usize> SieveBuilder<D> {
    pub(super) fn new(block: Region<D>) -> Self {
        Self { block, cuts: Vec::new(), known: BTreeMap::new() }
    }

    /// The list that is to have the rim's particles in `region`.
    pub(super) fn add(&mut self, region: &Region<D>) -> List {
        let mut list = WHOLE_RIM;
        for axis in 0..D {
            let lower = Some(region.lower[axis]).filter(|&end| end > self.block.lower[axis]);
            let upper = Some(region.upper[axis]).filter(|&end| end < self.block.upper[axis]);
            if lower.is_some() || upper.is_some() {
                let key = (list, axis, [lower, upper].map(|end| end.map(f64::to_bits)));
                list = *self.known.entry(key).or_insert_with(|| {
                    self.cuts.push(Cut { of: list, axis, lower, upper });
                    List(self.cuts.len())
                });
            }
        }
        list
    }

    pub(super) fn build(self) -> Sieve<D> {
        Sieve { cuts: self.cuts, ..Sieve::default() }
    }
}

impl<const D: usize> Sieve<D> {
    /// Makes all lists from those `items` that are not in the `interior`, and gives those. Every index
    /// fits a `u32`.
    #[inline]
    pub(super) fn sift<T>(
        &mut self,
        items: &mut [T],
        interior: Region<D>,
        mut point_of: impl FnMut(&mut T) -> Point<D>,
    ) -> &[RimParticle<D>] {
        self.rim.clear();
        let mut aside = [0_u8; BATCH];
        for (nth, batch) in items.chunks_mut(BATCH).enumerate() {
            let mut count = 0;
            for (place, item) in batch.iter_mut().enumerate() {
                aside[count % BATCH] = place as u8;
                count += usize::from(!interior.contains(&point_of(item)));
            }
            self.rim.extend(aside[..count].iter().map(|&place| {
                let place = usize::from(place);
                RimParticle {
                    point: point_of(&mut batch[place]),
                    index: (nth * BATCH + place) as u32,
                }
            }));
        }
        self.cut();
        &self.rim
    }

    fn cut(&mut self) {
        let Self { cuts, rim, places, lists } = self;
        let rim = &rim[..];
        lists.clear();
        lists.push(0..rim.len());
        let mut end = 0;
        for cut in cuts.iter() {
            let earlier = lists[cut.of.0].clone();
            if places.len() < end + earlier.len() {
                places.resize(end + earlier.len(), 0);
            }
            let (done, room) = places.split_at_mut(end);
            let axis = cut.axis;
            let kept = if cut.of == WHOLE_RIM {
                cut.keep(
                    rim.iter().enumerate().map(move |(place, one)| (place as u32, one.point[axis])),
                    room,
                )
            } else {
                cut.keep(
                    done[earlier]
                        .iter()
                        .map(move |&place| (place, rim[place as usize].point[axis])),
                    room,
                )
            };
            lists.push(end..end + kept);
            end += kept;
        }
    }

    /// Appends the indices of the items in `list`, in rising order.
    pub(super) fn append_indices(&self, list: List, to: &mut Vec<u32>) {
        let (rim, range) = (&self.rim[..], self.lists[list.0].clone());
        if list == WHOLE_RIM {
            to.extend(rim[range].iter().map(|particle| particle.index));
        } else {
            to.extend(self.places[range].iter().map(|&place| rim[place as usize].index));
        }
    }
}

impl Cut {
    /// Writes to `room` the places whose coordinates pass, and counts them.
    #[inline(always)]
    fn keep(&self, coordinates: impl Iterator<Item = (u32, f64)>, room: &mut [u32]) -> usize {
        let lower = self.lower.unwrap_or(f64::NEG_INFINITY);
        match (self.lower, self.upper) {
            (_, None) => keep_if(coordinates, room, |x| lower <= x),
            (None, Some(upper)) => keep_if(coordinates, room, |x| x < upper),
            (Some(_), Some(upper)) => keep_if(coordinates, room, |x| (lower <= x) & (x < upper)),
        }
    }
}

#[inline(never)]
fn keep_if(
    coordinates: impl Iterator<Item = (u32, f64)>,
    room: &mut [u32],
    passes: impl Fn(f64) -> bool,
) -> usize {
    let mut kept = 0;
    for (place, x) in coordinates {
        room[kept] = place;
        kept += usize::from(passes(x));
    }
    kept
}
