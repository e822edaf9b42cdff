//! Finds the particles in each of many regions, with one pass over the particles.
//!
//! That pass keeps those in the *rim* of the block. Regions are then cut out of the rim one axis at a
//! time, and share the cuts that they have in common. So the 26 regions around a block take about as many
//! comparisons as its six faces. No loop branches on a position.

use std::collections::BTreeMap;
use std::ops::Range;

use super::space::{Point, Region};

/// The rim makes room for this many particles at a time.
const BATCH: usize = 1024;

/// Names one of a sieve's lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct List(usize);

const WHOLE_RIM: List = List(0);

/// Makes a list of those in an earlier one that lie in an interval.
struct Cut {
    of: List,
    axis: usize,
    interval: Range<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct RimParticle<const D: usize> {
    pub(super) point: Point<D>,
    pub(super) index: u32,
}

/// Its vectors only grow, and are longer than what is in use.
#[derive(Default)]
pub(super) struct Sieve<const D: usize> {
    /// Each makes the next list after the whole rim.
    cuts: Vec<Cut>,
    rim: Vec<RimParticle<D>>,
    /// All lists end to end, as places in the rim.
    places: Vec<u32>,
    lists: Vec<Range<usize>>,
}

/// Collects the regions of a sieve, all of whose particles lie in one block.
pub(super) struct SieveBuilder<const D: usize> {
    block: Region<D>,
    cuts: Vec<Cut>,
    known: BTreeMap<(List, usize, [u64; 2]), List>,
}

impl<const D: usize> SieveBuilder<D> {
    pub(super) fn new(block: Region<D>) -> Self {
        Self { block, cuts: Vec::new(), known: BTreeMap::new() }
    }

    /// The list that is to have the rim's particles in `region`.
    pub(super) fn add(&mut self, region: &Region<D>) -> List {
        let Region { lower, upper } = region.within(&self.block);
        let mut list = WHOLE_RIM;
        for axis in 0..D {
            let interval = lower[axis]..upper[axis];
            if interval != (self.block.lower[axis]..self.block.upper[axis]) {
                let key = (list, axis, [interval.start, interval.end].map(f64::to_bits));
                list = *self.known.entry(key).or_insert_with(|| {
                    self.cuts.push(Cut { of: list, axis, interval });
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
        let mut count = 0;
        for (nth, batch) in items.chunks_mut(BATCH).enumerate() {
            if self.rim.len() < count + batch.len() {
                self.rim.resize(count + BATCH, RimParticle { point: [0.0; D], index: 0 });
            }
            let rim = &mut self.rim[..];
            for (index, item) in (nth * BATCH..).zip(batch) {
                let point = point_of(item);
                rim[count] = RimParticle { point, index: index as u32 };
                count += usize::from(!interior.contains(&point));
            }
        }
        self.cut(count);
        &self.rim[..count]
    }

    fn cut(&mut self, rim_len: usize) {
        let Self { cuts, rim, places, lists } = self;
        let make_room = |places: &mut Vec<u32>, len: usize| {
            if places.len() < len {
                places.resize(len, 0);
            }
        };
        make_room(places, rim_len);
        places[..rim_len].iter_mut().zip(0..).for_each(|(place, nth)| *place = nth);
        lists.clear();
        lists.push(0..rim_len);
        let mut end = rim_len;
        for Cut { of, axis, interval } in cuts.iter() {
            let earlier = lists[of.0].clone();
            make_room(places, end + earlier.len());
            let (done, room) = places.split_at_mut(end);
            let kept = keep_within(rim, &done[earlier], *axis, interval.clone(), room);
            lists.push(end..end + kept);
            end += kept;
        }
    }

    /// The indices of the items in `list`, in rising order.
    #[inline]
    pub(super) fn indices(&self, list: List) -> impl Iterator<Item = u32> {
        let rim = &self.rim[..];
        self.places[self.lists[list.0].clone()].iter().map(|&place| rim[place as usize].index)
    }
}

/// Copies to `room` those `places` whose particles lie in `interval`, and counts them.
fn keep_within<const D: usize>(
    rim: &[RimParticle<D>],
    places: &[u32],
    axis: usize,
    interval: Range<f64>,
    room: &mut [u32],
) -> usize {
    assert!(axis < D);
    let mut kept = 0;
    for &place in places {
        let x = rim[place as usize].point[axis];
        room[kept] = place;
        kept += usize::from((interval.start <= x) & (x < interval.end));
    }
    kept
}
