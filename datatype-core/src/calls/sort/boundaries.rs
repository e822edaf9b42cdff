//! Where one rank's part of the sorted items ends and the next begins, found as in histogram sort
//! with sampling (Harsh, Kale and Solomonik, 2019). No MPI calls.
//!
//! In each round the ranks share a few samples for each open boundary, and count how many items come
//! before each. The nearest samples then enclose the boundary, and the next round samples only between
//! those. All decisions rest on those counts, so the ranks make them alike whatever the keys do.

use crate::types::layout::Fingerprint;

/// Of all ranks together, for each open boundary.
const SAMPLES_PER_BOUNDARY: u64 = 16;
const FEWEST_SAMPLES: u64 = 64;

/// A boundary may miss its place by the mean number of items divided by this.
const TOLERANCE_DIVISOR: u64 = 4;

/// A place in the order of all items.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Cut {
    /// How many items come before it on all ranks,
    all: u64,
    /// and on this one.
    own: usize,
}

struct Boundary {
    /// How many items would come before it in an even division.
    target: u64,
    /// The nearest known cut that is not past the target,
    below: Cut,
    /// and the nearest that is.
    above: Cut,
}

impl Boundary {
    fn nearest(&self) -> Cut {
        let is_below = self.target - self.below.all <= self.above.all - self.target;
        if is_below { self.below } else { self.above }
    }
}

/// Those between the ranks, in order.
pub(super) struct Boundaries {
    list: Vec<Boundary>,
    tolerance: u64,
    own_len: usize,
}

impl Boundaries {
    /// There are `total` items, and at least one. This rank has `own_len` of them.
    pub(super) fn new(ranks: usize, total: u64, own_len: usize) -> Self {
        let boundary = |rank| Boundary {
            target: (u128::from(total) * rank as u128 / ranks as u128) as u64,
            below: Cut { all: 0, own: 0 },
            above: Cut { all: total, own: own_len },
        };
        let tolerance = total / ranks as u64 / TOLERANCE_DIVISOR;
        Self { list: (1..ranks).map(boundary).collect(), tolerance, own_len }
    }

    fn open(&self) -> impl Iterator<Item = &Boundary> {
        let is_open = |boundary: &&Boundary| {
            boundary.nearest().all.abs_diff(boundary.target) > self.tolerance
        };
        self.list.iter().filter(is_open)
    }

    pub(super) fn are_settled(&self) -> bool {
        self.open().next().is_none()
    }

    /// The positions of this rank's samples for a round, in order.
    ///
    /// All ranks take their candidates at one stride, so each gives as many as its share. They start
    /// at different ones, or ranks with like items would all give the same.
    pub(super) fn sample(&self, rank: u64, round: u64) -> Vec<usize> {
        let mut gaps = Vec::from_iter(self.open().map(|open| (open.below, open.above)));
        let samples = (gaps.len() as u64 * SAMPLES_PER_BOUNDARY).max(FEWEST_SAMPLES);
        gaps.dedup_by_key(|(below, _)| below.all);
        let candidates: u64 = gaps.iter().map(|(below, above)| above.all - below.all).sum();
        let stride = candidates.div_ceil(samples).max(1);
        let first = Fingerprint::new().word(rank).word(round).word(0).finish() % stride;

        let mut positions = Vec::new();
        let mut skipped = first as usize;
        for (below, above) in gaps {
            let mut position = below.own.saturating_add(skipped);
            while position < above.own {
                positions.push(position);
                position = position.saturating_add(stride as usize);
            }
            skipped = position - above.own.max(below.own);
        }
        positions
    }

    /// `all` and `own` tell for each sample, in order, how many items come before it.
    pub(super) fn narrow(&mut self, all: &[u64], own: &[u64]) {
        let cut = |nth: usize| Some(Cut { all: *all.get(nth)?, own: own[nth] as usize });
        for Boundary { target, below, above } in &mut self.list {
            let next = all.partition_point(|before| before <= target);
            if let Some(nearer) =
                next.checked_sub(1).and_then(cut).filter(|cut| cut.all > below.all)
            {
                *below = nearer;
            }
            if let Some(nearer) = cut(next).filter(|cut| cut.all < above.all) {
                *above = nearer;
            }
        }
    }

    /// How many of this rank's items go to each rank, unless the keys have contradicted themselves.
    pub(super) fn counts(&self) -> Option<Vec<usize>> {
        let ends = self.list.iter().map(|boundary| boundary.nearest().own).chain([self.own_len]);
        let mut start = 0;
        let counts = ends.map(|end| end.checked_sub(std::mem::replace(&mut start, end)));
        counts.collect::<Option<_>>().filter(|_| self.are_settled())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays all ranks, where `place(rank, position)` is an item's place in the order of all. It
    /// gives the samples of each round, and checks the parts.
    fn play(lens: &[usize], place: impl Fn(usize, usize) -> u64) -> Vec<usize> {
        let (ranks, total) = (lens.len(), lens.iter().sum::<usize>());
        let new = |&len| Boundaries::new(ranks, total as u64, len);
        let mut each_rank = Vec::from_iter(lens.iter().map(new));
        let mut rounds = Vec::new();
        while !each_rank[0].are_settled() {
            let mut all = Vec::new();
            for (rank, boundaries) in each_rank.iter().enumerate() {
                let positions = boundaries.sample(rank as u64, rounds.len() as u64);
                all.extend(positions.into_iter().map(|position| place(rank, position)));
            }
            all.sort_unstable();
            for (rank, boundaries) in each_rank.iter_mut().enumerate() {
                let mut places = (0..lens[rank]).map(|position| place(rank, position)).peekable();
                let mut before = 0;
                let own = all.iter().map(|&sample| {
                    while places.next_if(|&place| place < sample).is_some() {
                        before += 1;
                    }
                    before
                });
                boundaries.narrow(&all, &Vec::from_iter(own));
            }
            rounds.push(all.len());
        }
        let counts = Vec::from_iter(each_rank.iter().map(|rank| rank.counts().unwrap()));
        for receiver in 0..ranks {
            let part: usize = counts.iter().map(|counts| counts[receiver]).sum();
            assert!(part <= (2 * total / ranks).max(1), "{part} of {total}");
        }
        rounds
    }

    #[test]
    #[cfg_attr(miri, ignore = "it is slow there, and has no unsafe code")]
    fn samples_grow_as_the_ranks_and_rounds_hardly() {
        for ranks in [2, 7, 512] {
            for len in [1, 3, 1000] {
                let mut on_one = vec![0; ranks];
                on_one[1] = len * ranks / 2;
                for rounds in [
                    play(&vec![len; ranks], |rank, position| (position * ranks + rank) as u64),
                    play(&vec![len; ranks], |rank, position| (rank * len + position) as u64),
                    play(&on_one, |_, position| position as u64),
                ] {
                    assert!(rounds.len() <= 3, "{rounds:?}");
                    assert!(rounds.iter().sum::<usize>() <= 18 * ranks + 128, "{rounds:?}");
                }
            }
        }
    }
}
