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
use crate::layout::{Fingerprint, Scalar};
use crate::memory::Byte;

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

/// Appends the counts, and then the displacements, of parts that lie side by side.
fn place(sizes: &[usize], table: &mut Vec<c_int>) -> Result<()> {
    int_count(sizes.iter().sum())?;
    let counts = sizes.iter().map(|&size| size as c_int);
    table.extend(counts.clone());
    table.extend(counts.scan(0, |end, count| Some(std::mem::replace(end, *end + count))));
    Ok(())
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

    /// Collective: the sizes of an all-to-all, and the count of the ballots. Only a digest of each
    /// ballot rides with the sizes, so they are counted in full if those differ.
    pub(crate) fn exchange_sizes_and_ballots(
        self,
        size_for: impl Fn(usize) -> usize,
        mut ballot: Ballot,
    ) -> Result<(Vec<usize>, Ballot)> {
        let [vote, measure, ref terms @ ..] = ballot;
        let digest = terms
            .iter()
            .fold(Fingerprint::new().word(vote as u64), |hash, &word| hash.word(word as u64));
        let digest = digest.finish() as i64;
        let note = |at| [size_for(at % self.size) as i64, measure, digest];
        let mut notes: Vec<[i64; 3]> = (0..2 * self.size).map(note).collect();
        let (outgoing, incoming) = notes.split_at_mut(self.size);
        let (from, to) = (outgoing.as_ptr().cast(), incoming.as_mut_ptr().cast());
        let word = predefined(Scalar::I64).as_raw();
        // SAFETY: both halves have three words for every rank.
        unsafe { call!(MPI_Alltoall(from, 3, word, to, 3, word, self.comm)) }?;
        if incoming.iter().all(|note| note[2] == digest) {
            ballot[1] = incoming.iter().fold(measure, |most, note| most.max(note[1]));
        } else {
            ballot = self.max(ballot)?;
        }
        Ok((incoming.iter().map(|note| note[0] as usize).collect(), ballot))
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
        let (sends, receives) = (outgoing_sizes.len(), incoming_sizes.len());
        let mut table = Vec::with_capacity(2 * (sends + receives));
        place(outgoing_sizes, &mut table)?;
        place(incoming_sizes, &mut table)?;
        let [from_counts, from_starts, to_counts, to_starts] =
            [0, sends, 2 * sends, 2 * sends + receives].map(|at| table[at..].as_ptr());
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
