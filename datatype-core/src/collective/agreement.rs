//! The first step of every collective: the ranks learn whether all can go on with the same call.
//!
//! It is the same MPI call whatever the collective, so ranks in different ones still meet there.

use std::time::Instant;

use mpi::Rank;

use super::turn::Collective;
use crate::error::{ArgumentKind, Error, Result};
use crate::ffi::{abort, threads_may_overlap};
use crate::layout::{Fingerprint, short_name_of};
use crate::transfer::PATIENCE;
use crate::tuning::{self, Threshold};

/// What every rank must pass alike to a collective.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// The name of the call.
    pub(crate) call: &'static str,
    pub(crate) fingerprint: u64,
    /// 0 if there is none.
    pub(crate) root: Rank,
    /// The number of elements; 0 where it may differ.
    pub(crate) len: usize,
}

impl Terms {
    /// The call, the type, the root, the length and the tuning.
    #[inline]
    fn words(self) -> [i64; 5] {
        let tuning = digest(Threshold::COLLECTIVE.iter().map(|threshold| threshold.get() as i64));
        let call = digest(
            self.call
                .as_bytes()
                .chunks(8)
                .map(|bytes| bytes.iter().fold(0, |word, &byte| word << 8 | i64::from(byte))),
        );
        [call, self.fingerprint as i64, self.root.into(), self.len as i64, tuning]
    }
}

/// The sizes of the shortest and the longest of some messages.
#[derive(Clone, Copy)]
pub(crate) struct Extremes {
    pub(crate) smallest: usize,
    pub(crate) largest: usize,
}

impl Extremes {
    pub(crate) const NONE: Self = Self { smallest: isize::MAX as usize, largest: 0 };

    #[inline]
    pub(crate) fn with(self, size: usize) -> Self {
        Self { smallest: self.smallest.min(size), largest: self.largest.max(size) }
    }
}

#[inline]
fn digest(words: impl IntoIterator<Item = i64>) -> i64 {
    words.into_iter().fold(Fingerprint::new(), |hash, word| hash.word(word as u64)).finish() as i64
}

impl Collective<'_> {
    /// Fails on every rank if `local` failed on any, or if the ranks' terms differ. `T` is the type
    /// that the fingerprint stands for.
    #[inline]
    pub(crate) fn agree<T: ?Sized, V>(&self, terms: Terms, local: Result<V>) -> Result<V> {
        Ok(self.agree_on_sizes::<T, V>(terms, local, Extremes::NONE)?.0)
    }

    /// As [`agree`](Self::agree), and also gives the extremes of all ranks' `sizes`.
    #[inline]
    pub(crate) fn agree_on_sizes<T: ?Sized, V>(
        &self,
        terms: Terms,
        local: Result<V>,
        sizes: Extremes,
    ) -> Result<(V, Extremes)> {
        self.agree_or_explain(terms, local, sizes, &|| {
            let sides = self.two_sides(terms.fingerprint as i64, &short_name_of::<T>())?;
            Ok(differ(
                terms,
                &format!(
                    "some ranks passed a different type: {sides}; use the same definition on all"
                ),
            ))
        })
    }

    /// All ranks call `explain_types` if they are in the same call with different fingerprints.
    #[inline]
    pub(crate) fn agree_or_explain<V>(
        &self,
        terms: Terms,
        local: Result<V>,
        sizes: Extremes,
        explain_types: &dyn Fn() -> Result<Error>,
    ) -> Result<(V, Extremes)> {
        let local = self.check_rank("root", terms.root).and(local);
        // The maximum of a word and of its complement give the greatest and the least.
        let all_terms = digest(terms.words());
        // A ballot has no room for a fifth word, and sizes matter only if no rank objects.
        let vote = if local.is_err() { self.vote(true) } else { !(sizes.smallest as i64) };
        let ballot = [vote, sizes.largest as i64, all_terms, !all_terms];
        let [vote, largest, most, least] =
            if self.is_nested { self.count_in_time(terms, ballot) } else { self.max(ballot) }?;
        if vote > 0 {
            let reason = local.as_ref().err().map(Error::to_string).unwrap_or_default();
            let (rank, reason) = self.hear(vote, &reason)?;
            return Err(local.err().unwrap_or(Error::PeerFailed { rank, reason }));
        }
        if most != !least {
            return Err(self.disagreement(terms, explain_types)?);
        }
        Ok((local?, Extremes { smallest: !vote as usize, largest: largest as usize }))
    }

    #[cold]
    fn count_in_time(&self, terms: Terms, ballot: [i64; 4]) -> Result<[i64; 4]> {
        let deadline = Instant::now() + PATIENCE;
        self.max_polling(ballot, || {
            if Instant::now() > deadline {
                abort(&format!(
                    "a reduction's closure called `{}`, and the other ranks have not joined in \
                     {PATIENCE:?}; MPI may not run their closures at all, so move the call out",
                    terms.call
                ));
            }
            Ok(())
        })
    }

    #[cold]
    fn disagreement(
        &self,
        terms: Terms,
        explain_types: &dyn Fn() -> Result<Error>,
    ) -> Result<Error> {
        for (nth, word) in terms.words().into_iter().enumerate() {
            let (least, most) = self.max([word, !word]).map(|[most, least]| (!least, most))?;
            let cause = match nth {
                _ if least == most => continue,
                0 => {
                    let sides = self.two_sides(word, terms.call)?;
                    format!(
                        "some ranks made another collective call: {sides}; make the same calls in the same order"
                    )
                }
                1 => return explain_types(),
                2 => format!(
                    "the ranks name different roots, from rank {least} to rank {most}; name the same one on all"
                ),
                3 => format!(
                    "the ranks passed different lengths, from {least} to {most}; pass the same length on all"
                ),
                _ => format!(
                    "the ranks have different settings in {}; have `mpiexec` pass it to all",
                    tuning::VARIABLE
                ),
            };
            return Ok(differ(terms, &cause));
        }
        unreachable!("equal terms have equal digests")
    }

    /// The `name`s of rank 0 and of the first rank whose `word` is another.
    pub(crate) fn two_sides(&self, word: i64, name: &str) -> Result<String> {
        let [first_word] = self.max([if self.rank == 0 { word } else { i64::MIN }])?;
        let [vote] = self.max([self.vote(word != first_word)])?;
        let (first, (rank, other)) = (self.share_text(0, name)?, self.hear(vote, name)?);
        Ok(format!("rank 0 has `{first}`, and rank {rank} has `{other}`"))
    }

    /// A word whose maximum over the ranks names the lowest that objects, or is 0.
    fn vote(&self, objects: bool) -> i64 {
        if objects { self.size as i64 - i64::from(self.rank) } else { 0 }
    }

    /// The rank that has won a vote, and its `text`.
    #[cold]
    fn hear(&self, vote: i64, text: &str) -> Result<(Rank, String)> {
        let rank = (self.size as i64 - vote) as Rank;
        Ok((rank, self.share_text(rank, text)?))
    }

    fn share_text(&self, root: Rank, text: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.share(root, text.as_bytes())?).into_owned())
    }
}

fn differ(terms: Terms, cause: &str) -> Error {
    let threads = match threads_may_overlap() {
        true => {
            "; threads that share a communicator take turns in any order, so give each its own `duplicate`"
        }
        false => "",
    };
    ArgumentKind::RanksDiffer.error(format!("`{}` was called off: {cause}{threads}", terms.call))
}
