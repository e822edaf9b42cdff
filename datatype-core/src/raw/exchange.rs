//! Collectives that move a different number of bytes to or from each rank.

use std::ffi::c_int;

use mpi::Rank;
use mpi::ffi::MPI_Datatype;
use mpi::raw::AsRaw;

use super::datatype::{int_count, predefined};
use super::group::{Ballot, Group};
use super::outcome::call;
use super::region::Region;
use crate::error::Result;
use crate::layout::Scalar;
use crate::scratch::Byte;

/// Who sends to whom.
#[derive(Clone, Copy)]
pub(crate) enum Pattern {
    Gather(Rank),
    Scatter(Rank),
    AllGather,
    AllToAll,
}

impl Pattern {
    /// Which of `sender`'s outgoing parts goes to `receiver`, if any.
    pub(crate) fn part(self, sender: usize, receiver: usize) -> Option<usize> {
        match self {
            Self::Gather(root) => (receiver == root as usize).then_some(0),
            Self::Scatter(root) => (sender == root as usize).then_some(receiver),
            Self::AllGather => Some(0),
            Self::AllToAll => Some(receiver),
        }
    }
}

/// One side of `MPI_Alltoallw`: for each rank, any pieces of memory.
pub(crate) struct Parts {
    /// Every piece is addressed from here. It is on the heap so that it can neither move, nor be
    /// mistaken by MPI for the other side's.
    base: Box<u8>,
    counts: Vec<c_int>,
    datatypes: Vec<MPI_Datatype>,
    regions: Vec<Region<'static>>,
}

impl Parts {
    pub(crate) fn empty(group: Group<'_>) -> Self {
        let datatypes = vec![predefined(Scalar::U8).as_raw(); group.size];
        Self { base: Box::new(0), counts: vec![0; group.size], datatypes, regions: Vec::new() }
    }

    /// Makes `pieces` the part for each of `ranks`.
    pub(crate) fn set(
        &mut self,
        group: Group<'_>,
        ranks: impl IntoIterator<Item = usize>,
        pieces: impl Iterator<Item = *const [Byte]>,
    ) -> Result<()> {
        let region = Region::pieces(group.session, &raw const *self.base, pieces)?;
        for rank in ranks {
            (self.counts[rank], self.datatypes[rank]) = (region.count, region.datatype);
        }
        self.regions.push(region);
        Ok(())
    }
}

/// The counts and displacements of parts that lie side by side.
fn packed(sizes: &[usize]) -> Result<(Vec<c_int>, Vec<c_int>)> {
    let mut end = 0;
    let place = |&size: &usize| {
        end += size;
        Ok((int_count(size)?, int_count(end - size)?))
    };
    sizes.iter().map(place).collect()
}

impl Group<'_> {
    /// Collective: turns the sizes of this rank's outgoing parts into those of its incoming ones.
    pub(crate) fn exchange_sizes(self, pattern: Pattern, outgoing: &[usize]) -> Result<Vec<usize>> {
        let me = self.rank as usize;
        let parts = (0..self.size).filter_map(|receiver| pattern.part(me, receiver)).max();
        assert_eq!(outgoing.len(), parts.map_or(0, |last| last + 1));
        let mut incoming =
            vec![0usize; (0..self.size).filter_map(|sender| pattern.part(sender, me)).count()];
        let (from, to) = (outgoing.as_ptr().cast(), incoming.as_mut_ptr().cast());
        let word = predefined(Scalar::integer(false, size_of::<usize>())).as_raw();
        // SAFETY: each array has one word for every part that the pattern gives this rank.
        unsafe {
            match pattern {
                Pattern::Gather(root) => {
                    call!(MPI_Gather(from, 1, word, to, 1, word, root, self.comm))
                }
                Pattern::Scatter(root) => {
                    call!(MPI_Scatter(from, 1, word, to, 1, word, root, self.comm))
                }
                Pattern::AllGather => call!(MPI_Allgather(from, 1, word, to, 1, word, self.comm)),
                Pattern::AllToAll => call!(MPI_Alltoall(from, 1, word, to, 1, word, self.comm)),
            }
        }?;
        Ok(incoming)
    }

    /// Collective: the sizes of an all-to-all, and the count of the ballots that ride with them.
    pub(crate) fn exchange_sizes_and_ballots(
        self,
        size_for: impl Fn(usize) -> usize,
        ballot: Ballot,
    ) -> Result<(Vec<usize>, Ballot)> {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct Note(i64, Ballot);

        let outgoing: Vec<Note> =
            (0..self.size).map(|rank| Note(size_for(rank) as i64, ballot)).collect();
        let mut incoming = outgoing.clone();
        let (words, word) = (ballot.len() as c_int + 1, predefined(Scalar::I64).as_raw());
        let (from, to) = (outgoing.as_ptr().cast(), incoming.as_mut_ptr().cast());
        // SAFETY: both arrays have `words` words for every rank.
        unsafe { call!(MPI_Alltoall(from, words, word, to, words, word, self.comm)) }?;
        let most = incoming
            .iter()
            .fold(ballot, |most, note| std::array::from_fn(|at| most[at].max(note.1[at])));
        Ok((incoming.iter().map(|note| note.0 as usize).collect(), most))
    }

    /// Collective: moves parts that lie side by side, in rank order.
    ///
    /// # Safety
    /// The sizes are as [`exchange_sizes`](Self::exchange_sizes) took and gave them, and add up to
    /// the lengths of their buffers.
    pub(crate) unsafe fn exchange_packed(
        self,
        pattern: Pattern,
        (outgoing, outgoing_sizes): (&[Byte], &[usize]),
        (incoming, incoming_sizes): (&mut [Byte], &[usize]),
    ) -> Result<()> {
        let (sent, received) = (int_count(outgoing.len())?, int_count(incoming.len())?);
        let (from, to) = (outgoing.as_ptr().cast(), incoming.as_mut_ptr().cast());
        let (sends, receives) = (packed(outgoing_sizes)?, packed(incoming_sizes)?);
        let (from_counts, from_starts) = (sends.0.as_ptr(), sends.1.as_ptr());
        let (to_counts, to_starts) = (receives.0.as_ptr(), receives.1.as_ptr());
        let (byte, comm) = (predefined(Scalar::U8).as_raw(), self.comm);
        // SAFETY: the caller's promise. MPI reads the arrays of a rooted call only on the root.
        unsafe {
            match pattern {
                Pattern::Gather(root) => {
                    call!(MPI_Gatherv(from, sent, byte, to, to_counts, to_starts, byte, root, comm))
                }
                Pattern::Scatter(root) => call!(MPI_Scatterv(
                    from,
                    from_counts,
                    from_starts,
                    byte,
                    to,
                    received,
                    byte,
                    root,
                    comm
                )),
                Pattern::AllGather => {
                    call!(MPI_Allgatherv(from, sent, byte, to, to_counts, to_starts, byte, comm))
                }
                Pattern::AllToAll => call!(MPI_Alltoallv(
                    from,
                    from_counts,
                    from_starts,
                    byte,
                    to,
                    to_counts,
                    to_starts,
                    byte,
                    comm
                )),
            }
        }
    }

    /// Collective: moves parts of any size from and to where they lie.
    ///
    /// # Safety
    /// The outgoing pieces are readable and the incoming ones writable, and each part is as long
    /// as its counterpart on the other rank.
    pub(crate) unsafe fn exchange_in_place(
        self,
        outgoing: &Parts,
        incoming: &mut Parts,
    ) -> Result<()> {
        let starts = vec![0; self.size];
        let (from, to) = ((&raw const *outgoing.base).cast(), (&raw mut *incoming.base).cast());
        // SAFETY: the caller's promise; each array has an entry for every rank.
        unsafe {
            call!(MPI_Alltoallw(
                from,
                outgoing.counts.as_ptr(),
                starts.as_ptr(),
                outgoing.datatypes.as_ptr(),
                to,
                incoming.counts.as_ptr(),
                starts.as_ptr(),
                incoming.datatypes.as_ptr(),
                self.comm,
            ))
        }
    }
}
