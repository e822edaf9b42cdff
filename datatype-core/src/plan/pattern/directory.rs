//! Finds the owners of ids, through a directory that is spread over all ranks.
//!
//! A hash of each id names its *keeper*. Owners tell the keepers what they own, and the keepers
//! answer those who ask. The hash scatters ids that are clustered or evenly spaced, so every keeper
//! has about the same number.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::vec;

use mpi::Rank;

use super::build::Build;
use super::value::Pattern;
use crate::base::error::{ArgumentKind, Error, Result};
use crate::cells::geometry::ByRank;

/// What a rank tells a keeper: ids that it owns with their indices, and ids that it wants. The derives
/// cannot be used inside this crate, so this and the next travel as tuples.
type Entries = (Vec<(u64, usize)>, Vec<u64>);

/// The owner and index of each id that was wanted, or else a bad id that the rank has named.
type Answer = Result<Vec<(usize, usize)>, BadId>;

/// An id, and two of its owners if it has any.
type BadId = (u64, Option<(Rank, Rank)>);

/// The finalizer of SplitMix64, in which each bit of the id changes half of the result's.
fn scramble(mut id: u64) -> u64 {
    id = (id ^ id >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    id = (id ^ id >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    id ^ id >> 31
}

fn keeper_of(id: u64, ranks: usize) -> Rank {
    ((u128::from(scramble(id)) * ranks as u128) >> 64) as Rank
}

/// For a keeper's table. The standard hasher would take most of a build's time.
#[derive(Default)]
struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the keys are `u64`s");
    }

    /// Not the hash that chose the keeper, whose first bits are alike in all of one table's ids.
    fn write_u64(&mut self, id: u64) {
        self.0 = scramble(!id);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// A keeper's answers, to each rank that wants an id or has named a bad one.
fn answer(entries: &[(Rank, Entries)]) -> Vec<(Rank, Answer)> {
    let count = entries.iter().map(|(_, (owned, _))| owned.len()).sum();
    let mut owners =
        HashMap::with_capacity_and_hasher(count, BuildHasherDefault::<IdHasher>::default());
    let mut owned_twice = BTreeMap::new();
    for (rank, (owned, _)) in entries {
        for &(id, index) in owned {
            if let Some((earlier, _)) = owners.insert(id, (*rank as usize, index)) {
                owned_twice.entry(id).or_insert((earlier as Rank, *rank));
            }
        }
    }
    let answer_to = |(owned, wanted): &Entries| -> Answer {
        let mut named = owned.iter().map(|(id, _)| id).chain(wanted);
        if !owned_twice.is_empty()
            && let Some((id, ranks)) = named.find_map(|id| owned_twice.get_key_value(id))
        {
            return Err((*id, Some(*ranks)));
        }
        wanted.iter().map(|id| owners.get(id).copied().ok_or((*id, None))).collect()
    };
    let answers = entries.iter().map(|(rank, entries)| (*rank, answer_to(entries)));
    answers.filter(|(_, answer)| !answer.as_ref().is_ok_and(Vec::is_empty)).collect()
}

impl Build<'_> {
    /// See [`Pattern::by_ids`].
    pub(super) fn ids(&self, owned_ids: &[u64], ghost_ids: &[u64]) -> Result<Pattern> {
        let ranks = self.collective.size();
        let mut keepers = ByRank::<Entries>::new(ranks);
        for (index, &id) in owned_ids.iter().enumerate() {
            let (owned, _) = keepers.of(keeper_of(id, ranks)).expect("a keeper is a rank");
            owned.push((id, index));
        }
        for &id in ghost_ids {
            let (_, wanted) = keepers.of(keeper_of(id, ranks)).expect("a keeper is a rank");
            wanted.push(id);
        }
        let kept = self.collective.exchange_sparsely(self.call, Ok(&keepers.into_named()[..]))?;
        let answers = answer(&kept);
        drop(kept);
        let answers = self.collective.exchange_sparsely(self.call, Ok(&answers[..]))?;
        let ghosts = self.read_answers(answers, ghost_ids);
        self.owners(owned_ids.len(), ghosts.as_deref().map_err(Error::clone))
    }

    /// Local. Each keeper has answered in the order in which it was asked.
    fn read_answers(
        &self,
        answers: Vec<(Rank, Answer)>,
        ghost_ids: &[u64],
    ) -> Result<Vec<(Rank, usize)>> {
        let ranks = self.collective.size();
        let mut keepers = ByRank::<vec::IntoIter<(usize, usize)>>::new(ranks);
        for (keeper, answer) in answers {
            let owners = answer.map_err(|bad| self.refusal(bad))?;
            *keepers.of(keeper).expect("a keeper is a rank") = owners.into_iter();
        }
        let owner_of = |&id: &u64| {
            let found = keepers.of(keeper_of(id, ranks)).and_then(Iterator::next);
            let (owner, index) = found.expect("the keeper has answered for every id");
            (owner as Rank, index)
        };
        Ok(ghost_ids.iter().map(owner_of).collect())
    }

    #[cold]
    fn refusal(&self, (id, owners): BadId) -> Error {
        match owners {
            None => ArgumentKind::OutOfBounds.error(format!(
                "rank {} wants the id {id}, which no rank owns; list it among one rank's own ids",
                self.collective.rank()
            )),
            Some((first, second)) if first == second => ArgumentKind::Overlap.error(format!(
                "the id {id} has two owners, as rank {first} lists it twice; list each own id once"
            )),
            Some((first, second)) => ArgumentKind::Overlap.error(format!(
                "the id {id} has two owners, ranks {first} and {second}; let one own it, and the \
                 other list it as a ghost"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(miri, ignore = "it has no unsafe code, and is long")]
    fn clustered_ids_are_kept_evenly() {
        for ranks in [3, 64, 100] {
            for (first, step) in [(0, 1), (u64::MAX - 200_000, 1), (7, 64), (0, 100), (0, 1 << 44)]
            {
                let mut kept = vec![0; ranks];
                for nth in 0..1000 * ranks as u64 {
                    kept[keeper_of(first + nth * step, ranks) as usize] += 1;
                }
                assert!(kept.iter().all(|count| (850..1150).contains(count)), "{step}: {kept:?}");
            }
        }
    }
}
