//! The ranks of a communicator, and how they agree that a collective may go ahead.

use std::ffi::c_int;
use std::marker::PhantomData;

use mpi::Rank;
use mpi::ffi::{self, MPI_Comm};
use mpi::raw::AsRaw;
use mpi::topology::Communicator;

use super::datatype::predefined;
use super::outcome::call;
use super::region::Region;
use super::session::Session;
use crate::error::{ArgumentKind, Error, Result};
use crate::layout::{Fingerprint, Scalar, short_name_of};

/// A live intracommunicator.
#[derive(Clone, Copy)]
pub(crate) struct Group<'c> {
    pub(crate) session: Session,
    pub(super) comm: MPI_Comm,
    pub(crate) rank: Rank,
    pub(crate) size: usize,
    _comm: PhantomData<&'c ()>,
}

/// The integers that [`Group::share`] moves.
pub(crate) trait Unsigned: Copy + Default {}

impl Unsigned for u8 {}
impl Unsigned for usize {}

/// One rank's side of an agreement: its vote, its measure, and words that all must have alike.
pub(crate) type Ballot = [i64; 10];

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

impl<'c> Group<'c> {
    /// `T` is the type to name if MPI cannot be used.
    pub(crate) fn of<T: ?Sized>(comm: &'c (impl Communicator + ?Sized)) -> Result<Self> {
        let session = Session::enter::<T>()?;
        if comm.test_inter() {
            return Err(ArgumentKind::Communicator.error(
                "this collective needs an intracommunicator; `merge` the intercommunicator first",
            ));
        }
        Ok(Self {
            session,
            comm: comm.as_raw(),
            rank: comm.rank(),
            size: comm.size() as usize,
            _comm: PhantomData,
        })
    }

    /// Collective. Fails on every rank if `local` failed on any, or if the ranks' terms differ.
    /// Otherwise gives back `local`'s value, and the largest `measure` of any rank's.
    pub(crate) fn agree<T: ?Sized, V>(
        self,
        terms: Terms,
        local: Result<V>,
        measure: impl FnOnce(&V) -> usize,
    ) -> Result<(V, usize)> {
        self.agree_by::<T, V>(terms, local, measure, |_, ballot| self.max(ballot))
    }

    /// As [`agree`](Self::agree), for a collective that can carry the ballots in its own traffic.
    /// `count` gives the greatest of each word over all ranks.
    pub(crate) fn agree_by<T: ?Sized, V>(
        self,
        terms: Terms,
        local: Result<V>,
        measure: impl FnOnce(&V) -> usize,
        count: impl FnOnce(Option<&V>, Ballot) -> Result<Ballot>,
    ) -> Result<(V, usize)> {
        let local = self.check_rank("root", terms.root).and(local);
        let call = Fingerprint::new().name(terms.call).finish() as i64;
        let (kind, root, len) = (terms.fingerprint as i64, i64::from(terms.root), terms.len as i64);
        let (vote, measure) = (self.vote(local.is_err()), local.as_ref().map_or(0, measure) as i64);
        // The maximum of a word and of its complement give the greatest and the least.
        let ballot = [vote, measure, call, !call, kind, !kind, root, !root, len, !len];
        let most = count(local.as_ref().ok(), ballot)?;
        let value = self.settle(most[0], local)?;
        let range =
            |at: usize| Some((!most[at + 1], most[at])).filter(|(least, most)| least != most);
        let disagreement = if range(2).is_some() {
            "some ranks made another collective call; make the same calls in the same order"
                .to_owned()
        } else if range(4).is_some() {
            format!(
                "some ranks passed a different type than `{}`; use the same definition on all",
                short_name_of::<T>()
            )
        } else if let Some((least, most)) = range(6) {
            format!(
                "the ranks name different roots, from rank {least} to rank {most}; name the same one on all"
            )
        } else if let Some((least, most)) = range(8) {
            format!(
                "the ranks passed different lengths, from {least} to {most}; pass the same length on all"
            )
        } else {
            return Ok((value, most[1] as usize));
        };
        Err(ArgumentKind::RanksDiffer
            .error(format!("`{}` was called off: {disagreement}", terms.call)))
    }

    /// Whether the counted ballots show one call that failed on no rank, but with different types.
    pub(crate) fn only_types_differ(most: &Ballot) -> bool {
        let [vote, _, call, not_call, kind, not_kind, ..] = *most;
        vote == 0 && call == !not_call && kind != !not_kind
    }

    pub(crate) fn check_rank(self, role: &str, rank: Rank) -> Result<()> {
        if usize::try_from(rank).is_ok_and(|rank| rank < self.size) {
            return Ok(());
        }
        let last = self.size - 1;
        Err(ArgumentKind::Rank.error(format!(
            "the {role} is rank {rank}, but the communicator has only ranks 0 to {last}"
        )))
    }

    /// A word whose maximum over the ranks names the lowest that failed, or is 0.
    pub(crate) fn vote(self, failed: bool) -> i64 {
        if failed { self.size as i64 - i64::from(self.rank) } else { 0 }
    }

    /// Collective unless `vote`, the maximum of all, is 0: tells every rank why one failed. A rank
    /// that failed keeps its own error.
    pub(crate) fn settle<V>(self, vote: i64, local: Result<V>) -> Result<V> {
        if vote == 0 {
            return local;
        }
        let rank = (self.size as i64 - vote) as Rank;
        let reason =
            self.share_text(rank, local.as_ref().err().map(Error::to_string).unwrap_or_default())?;
        local.and(Err(Error::PeerFailed { rank, reason }))
    }

    /// Collective: `root`'s text.
    pub(crate) fn share_text(self, root: Rank, text: String) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.share(root, text.into_bytes())?).into_owned())
    }

    /// Collective: `root`'s numbers.
    pub(crate) fn share<N: Unsigned>(self, root: Rank, mut numbers: Vec<N>) -> Result<Vec<N>> {
        let [len] = self.max([if self.rank == root { numbers.len() as i64 } else { 0 }])?;
        numbers.resize(len as usize, N::default());
        let number = predefined(Scalar::integer(false, size_of::<N>()));
        let region =
            Region::items(self.session, numbers.as_mut_ptr().cast(), numbers.len(), number)?;
        // SAFETY: the numbers are ours, as many on every rank, and take any bits.
        unsafe { self.broadcast(root, &region) }?;
        Ok(numbers)
    }

    /// Collective: the greatest of each word. Signed, because some MPIs misorder unsigned ones.
    pub(crate) fn max<const N: usize>(self, words: [i64; N]) -> Result<[i64; N]> {
        let (mut most, word) = ([0i64; N], predefined(Scalar::I64).as_raw());
        // SAFETY: both arrays hold `N` words.
        unsafe {
            call!(MPI_Allreduce(
                words.as_ptr().cast(),
                most.as_mut_ptr().cast(),
                N as c_int,
                word,
                ffi::RSMPI_MAX,
                self.comm
            ))
        }?;
        Ok(most)
    }

    /// # Safety
    /// The region is readable on `root` and writable elsewhere, and as long on every rank.
    pub(crate) unsafe fn broadcast(self, root: Rank, data: &Region<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(MPI_Bcast(data.start, data.count, data.datatype, root, self.comm)) }
    }
}
