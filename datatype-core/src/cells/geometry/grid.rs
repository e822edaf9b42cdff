//! Choosing how many ranks divide each axis of an array.

use std::collections::BTreeMap;

/// `given` with its zeros replaced, so that its product is `ranks`, if that can be done.
pub(super) fn complete(global: &[usize], given: &[usize], ranks: usize) -> Option<Vec<usize>> {
    let fixed = given.iter().try_fold(1, |fixed, &along| along.max(1).checked_mul(fixed))?;
    let free_axes = global.iter().zip(given).filter(|(_, along)| **along == 0);
    let free_lengths = Vec::from_iter(free_axes.map(|(length, _)| *length));
    if !ranks.is_multiple_of(fixed) || free_lengths.is_empty() && ranks != fixed {
        return None;
    }
    let mut chosen = least_surface(&free_lengths, ranks / fixed).into_iter();
    given.iter().map(|&along| if along == 0 { chosen.next() } else { Some(along) }).collect()
}

/// The grid of `ranks` ranks that leaves the fewest of them idle, and then gives the blocks
/// the least surface. Ties divide the first axes, whose faces are contiguous.
fn least_surface(global: &[usize], ranks: usize) -> Vec<usize> {
    let small = (1..=ranks.isqrt()).filter(|&divisor| ranks.is_multiple_of(divisor));
    let divisors: Vec<_> = small.flat_map(|divisor| [divisor, ranks / divisor]).collect();
    // For each number of ranks, the best way to lay them over the axes seen so far.
    let mut best = BTreeMap::from([(1, Candidate { busy: 1, surface: 0.0, grid: Vec::new() })]);
    for &length in global.iter().rev() {
        let mut next: BTreeMap<usize, Candidate> = BTreeMap::new();
        for (&used, inner) in &best {
            for &along in divisors.iter().filter(|&&along| (ranks / used).is_multiple_of(along)) {
                let candidate = inner.behind(length.max(1), along);
                if next.get(&(used * along)).is_none_or(|held| candidate.beats(held)) {
                    next.insert(used * along, candidate);
                }
            }
        }
        best = next;
    }
    best.remove(&ranks).map_or_else(Vec::new, |best| best.grid)
}

struct Candidate {
    /// How many ranks have cells.
    busy: usize,
    /// A block's surface over its volume, which is a sum over the axes.
    surface: f64,
    grid: Vec<usize>,
}

impl Candidate {
    fn behind(&self, length: usize, along: usize) -> Self {
        Self {
            busy: self.busy * along.min(length),
            surface: self.surface + along as f64 / length as f64,
            grid: [&[along], &self.grid[..]].concat(),
        }
    }

    fn beats(&self, other: &Self) -> bool {
        if self.busy != other.busy {
            self.busy > other.busy
        } else if (self.surface - other.surface).abs() > 1e-12 * self.surface {
            self.surface < other.surface
        } else {
            self.grid > other.grid
        }
    }
}
