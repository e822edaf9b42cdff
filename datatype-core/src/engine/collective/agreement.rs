//! The first step of every collective: the ranks learn whether all can go on with the same call.
//!
//! It is the same MPI call whatever the collective, so ranks in different ones still meet there.
//! A call may put cargo in its ballot, which then needs no round of its own.

use std::fmt;

use mpi::Rank;

use super::ballot::{Objection, Words, count_polling};
use super::hold::Hold;
use super::reduction::Reducer;
use super::tally::{Ballot, Cargo};
use super::turn::Collective;
use crate::base::error::{ArgumentKind, Error, Result};
use crate::engine::ffi::Reach;
use crate::runtime::ffi::{is_finalized, threads_may_overlap};
use crate::types::layout::{Fingerprint, short_name_of};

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
    /// The call, the type, the root and the length.
    #[inline(always)]
    fn words(self) -> [i64; 4] {
        let (words, rest) = self.call.as_bytes().as_chunks();
        let rest = rest.iter().fold(0, |word, &byte| word << 8 | i64::from(byte));
        let call = digest(words.iter().map(|word| i64::from_le_bytes(*word)).chain([rest]));
        [call, self.fingerprint as i64, self.root.into(), self.len as i64]
    }
}

/// What rank 0 has, and the first rank that has something else.
pub(crate) struct TwoSides {
    pub(crate) first: String,
    pub(crate) rank: Rank,
    pub(crate) other: String,
}

impl fmt::Display for TwoSides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, rank, other } = self;
        write!(f, "rank 0 has `{first}`, and rank {rank} has `{other}`")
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
        self.agree_or_explain(terms, local, sizes, &|| self.name_both_types::<T>(terms))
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
        let words = self.words(terms, local.is_err(), sizes);
        // SAFETY: there is no cargo.
        let tally = unsafe { self.count(&mut self.blank_ballot(), words, None) }?;
        self.conclude(terms, local, tally, |_| Hold::SMALLEST, explain_types)
    }

    /// As [`agree_on_sizes`](Self::agree_on_sizes), with the [blank](Self::blank_ballot) `ballot`, in
    /// whose hold the `cargo` has been put. `wanted_bytes` gives the hold that this call would like
    /// next time, from nothing but the terms and the agreed sizes.
    ///
    /// # Safety
    /// On every rank that has these terms and no error, the cargo is fit to be a side of its
    /// combination.
    #[inline(always)]
    pub(super) unsafe fn agree_with_cargo<T: ?Sized, V>(
        &self,
        terms: Terms,
        local: Result<V>,
        sizes: Extremes,
        ballot: &mut Ballot,
        cargo: Option<Cargo<'_>>,
        wanted_bytes: impl FnOnce(Extremes) -> usize,
    ) -> Result<(V, Extremes)> {
        let local = self.check_rank("root", terms.root).and(local);
        let words = self.words(terms, local.is_err(), sizes);
        // SAFETY: the caller's promise.
        let tally = unsafe { self.count(ballot, words, cargo) }?;
        let wanted = |sizes| self.hold_for(wanted_bytes(sizes)).unwrap_or(Hold::SMALLEST);
        self.conclude(terms, local, tally, wanted, &|| self.name_both_types::<T>(terms))
    }

    /// Whether the ranks wait for one another in a non-blocking reduction. MPI would run an operation
    /// of that on whichever thread polls, so it has a built-in one, and carries no cargo.
    #[inline]
    pub(super) fn must_poll(&self) -> bool {
        self.is_nested || self.levels.any_serialized
    }

    /// The smallest hold for a cargo of `bytes`, if that should travel in a ballot at all.
    #[inline]
    pub(super) fn hold_for(&self, bytes: usize) -> Option<Hold> {
        Hold::fitting(bytes, self.size(), self.levels.any_network)
    }

    /// For the next agreement. It has the same size on all ranks, whatever their calls.
    #[inline(always)]
    pub(super) fn blank_ballot(&self) -> Ballot {
        Ballot::blank((!self.must_poll()).then(|| self.kept().forecast.next()))
    }

    #[inline(always)]
    fn words(&self, terms: Terms, has_failed: bool, sizes: Extremes) -> Words {
        let objection = match self.overlap() {
            Some(overlap) => Some(Objection::Overlap(overlap)),
            None => has_failed.then_some(Objection::Failure),
        };
        let all_terms = digest(terms.words()) & !1;
        self.needs_closing.set(false);
        Words {
            vote: objection.map_or(!(sizes.smallest as i64), |objection| objection.vote(**self)),
            largest: sizes.largest as i64,
            terms: all_terms | i64::from(self.may_be_shared),
            least_terms: !all_terms,
        }
    }

    /// Reduces the ranks' ballots, which have one size.
    ///
    /// # Safety
    /// As [`agree_with_cargo`](Self::agree_with_cargo).
    pub(super) unsafe fn count(
        &self,
        ballot: &mut Ballot,
        words: Words,
        cargo: Option<Cargo<'_>>,
    ) -> Result<Words> {
        if ballot.hold().is_none() {
            return count_polling(**self, words.to_array(), self.is_nested).map(Words::from_array);
        }
        let reducer = Reducer::new(self, ballot.size(), false)?;
        // SAFETY: the caller's promise. The reducer is for one whole ballot, and reaches all ranks.
        unsafe {
            ballot.count(words, cargo, |own, tally, teller| {
                reducer.run(Reach::All, own, tally, teller)
            })
        }
    }

    #[inline(always)]
    fn conclude<V>(
        &self,
        terms: Terms,
        local: Result<V>,
        tally: Words,
        wanted: impl FnOnce(Extremes) -> Hold,
        explain_types: &dyn Fn() -> Result<Error>,
    ) -> Result<(V, Extremes)> {
        if !tally.is_unanimous() {
            return Err(self.refusal(terms, local.err(), tally, explain_types)?);
        }
        let sizes = Extremes { smallest: !tally.vote as usize, largest: tally.largest as usize };
        self.kept().forecast.record(wanted(sizes));
        self.needs_closing.set(tally.terms & 1 != 0);
        Ok((local?, sizes))
    }

    /// Why the call is off. `own` is this rank's error, if it has one.
    #[cold]
    fn refusal(
        &self,
        terms: Terms,
        own: Option<Error>,
        tally: Words,
        explain_types: &dyn Fn() -> Result<Error>,
    ) -> Result<Error> {
        match Objection::elected(tally.vote, **self) {
            Some((Objection::Overlap(overlap), rank)) => Ok(overlap.error(rank)),
            Some((Objection::Failure, rank)) => {
                let reason = own.as_ref().map(Error::to_string).unwrap_or_default();
                let reason = self.share_text(rank, &reason)?;
                Ok(own.unwrap_or(Error::PeerFailed { rank, reason }))
            }
            None => self.disagreement(terms, explain_types),
        }
    }

    #[cold]
    fn name_both_types<T: ?Sized>(&self, terms: Terms) -> Result<Error> {
        let sides = self.two_sides(terms.fingerprint as i64, &short_name_of::<T>())?;
        let cause =
            format!("some ranks passed a different type: {sides}; use the same definition on all");
        Ok(differ(terms, &cause))
    }

    /// Agrees once more, if threads may share the communicator on any rank. A rank votes before it
    /// waits for the others, so only now can it tell of a thread that has come since.
    #[inline]
    pub(super) fn close(&self) -> Result<()> {
        if self.needs_closing.get() { self.agree_to_close() } else { Ok(()) }
    }

    #[cold]
    fn agree_to_close(&self) -> Result<()> {
        let terms = Terms { call: "the end of a collective", fingerprint: 0, root: 0, len: 0 };
        let agreed = if is_finalized() { Ok(()) } else { self.agree::<(), _>(terms, Ok(())) };
        self.needs_closing.set(false);
        agreed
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
                _ => format!(
                    "the ranks passed different lengths, from {least} to {most}; pass the same length on all"
                ),
            };
            return Ok(differ(terms, &cause));
        }
        unreachable!("equal terms have equal digests")
    }

    /// The `name`s of rank 0 and of the first rank whose `word` is another. Some rank's is.
    pub(crate) fn two_sides(&self, word: i64, name: &str) -> Result<TwoSides> {
        let [first_word] = self.max([if self.rank() == 0 { word } else { i64::MIN }])?;
        let rank = self.first_to_object(word != first_word)?.expect("the words differ");
        Ok(TwoSides { first: self.share_text(0, name)?, rank, other: self.share_text(rank, name)? })
    }

    /// For a later step of a call that was agreed on: the lowest rank that has a complaint, and that
    /// complaint.
    #[cfg(feature = "npy")]
    pub(crate) fn first_complaint<M: crate::types::codec::MpiMessage + Default>(
        &self,
        own: Option<M>,
    ) -> Result<Option<(Rank, M)>> {
        let Some(rank) = self.first_to_object(own.is_some())? else { return Ok(None) };
        let mut complaint = own.unwrap_or_default();
        self.broadcast_message(rank, &mut complaint)?;
        Ok(Some((rank, complaint)))
    }

    fn first_to_object(&self, objects: bool) -> Result<Option<Rank>> {
        let [vote] = self.max([if objects { Objection::Failure.vote(**self) } else { 0 }])?;
        Ok(Objection::elected(vote, **self).map(|(_, rank)| rank))
    }

    #[cold]
    fn share_text(&self, root: Rank, text: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.share(root, text.as_bytes())?).into_owned())
    }
}

fn differ(terms: Terms, cause: &str) -> Error {
    let threads = match threads_may_overlap() {
        true => {
            "; threads that share a communicator may come in any order, so give each its own `ThreadCommunicator`"
        }
        false => "",
    };
    ArgumentKind::RanksDiffer.error(format!("`{}` was called off: {cause}{threads}", terms.call))
}
