//! Reduction of fixed-size elements with a closure, which must stay on its caller's thread.
//!
//! MPI may run a user operation on any thread that drives its progress. Open MPI 5 does by default
//! between hosts, where `han` builds a commutative reduction from non-blocking ones, and other
//! libraries can be set to. So if any rank may have several threads inside MPI, the partial results
//! travel point to point, and this module combines them.

use mpi::Rank;

use super::turn::Collective;
use crate::base::error::Result;
use crate::base::memory::{Byte, Scratch};
use crate::engine::ffi::{Combine, Comm, Operation, Reach, combine_or_abort};
use crate::engine::transfer::REDUCTION_TAG;

/// From this size, partners combine a half each, which takes one more step but less work.
const HALVING_BYTES: usize = 16 << 10;

/// How one reduction is carried out. All ranks choose alike.
pub(crate) enum Reducer<'c> {
    ByMpi(Operation<'c>),
    ByMessages { comm: Comm<'c>, element_size: usize },
}

impl<'c> Reducer<'c> {
    #[inline(always)]
    pub(crate) fn new(
        collective: &'c Collective<'_>,
        element_size: usize,
        commutative: bool,
    ) -> Result<Self> {
        let comm = **collective;
        // A single rank combines nothing.
        if collective.levels.any_multiple && comm.size() > 1 {
            Ok(Self::ByMessages { comm, element_size })
        } else {
            collective.kept().operations.get(comm, element_size, commutative).map(Self::ByMpi)
        }
    }

    /// As [`Operation::run`].
    ///
    /// # Safety
    /// The same.
    pub(crate) unsafe fn run(
        &self,
        reach: Reach,
        operand: &[Byte],
        result: &mut [Byte],
        combine: &mut dyn Combine,
    ) -> Result<()> {
        let (comm, element_size) = match *self {
            Self::ByMpi(ref operation) => {
                // SAFETY: the caller's promise.
                return unsafe { operation.run(reach, operand, result, combine) };
            }
            Self::ByMessages { comm, element_size } => (comm, element_size),
        };
        let mut rounds =
            Rounds { comm, element_size, incoming: Scratch::new(operand.len()), combine };
        match reach {
            Reach::Root(root) if root != comm.rank() => {
                rounds.reduce(&mut Scratch::joining([operand].into_iter()))
            }
            Reach::All | Reach::Root(_) => {
                result.copy_from_slice(operand);
                rounds.reduce(result)
            }
            Reach::InclusivePrefix => {
                result.copy_from_slice(operand);
                rounds.scan(0, result)
            }
            Reach::ExclusivePrefix => rounds.exclusive_scan(operand, result),
        }
    }
}

/// One rank's part in a reduction over two or more. Partial results always stand for consecutive
/// ranks, and the lower ones go on the left, so the closure need not be commutative.
///
/// The `values` of every method are whole elements: a copy of the operand, or a partial result.
struct Rounds<'r> {
    comm: Comm<'r>,
    element_size: usize,
    /// Room for another rank's partial result.
    incoming: Scratch,
    combine: &'r mut dyn Combine,
}

/// The largest power of two of the ranks, which pair up in a butterfly. Each of the first `extra`
/// members also stands for the rank above it.
#[derive(Clone, Copy)]
struct Butterfly {
    members: usize,
    extra: usize,
}

impl Butterfly {
    fn of(ranks: usize) -> Self {
        let members = 1 << ranks.ilog2();
        Self { members, extra: ranks - members }
    }

    fn rank_of(self, member: usize) -> Rank {
        (member + member.min(self.extra)) as Rank
    }

    fn member_for(self, rank: Rank) -> usize {
        let rank = rank as usize;
        if rank < 2 * self.extra { rank / 2 } else { rank - self.extra }
    }
}

impl Rounds<'_> {
    /// Turns every rank's `values` into the combination of all.
    fn reduce(&mut self, values: &mut [Byte]) -> Result<()> {
        let (comm, butterfly) = (self.comm, Butterfly::of(self.comm.size()));
        let member = butterfly.member_for(comm.rank());
        let representative = butterfly.rank_of(member);
        if representative != comm.rank() {
            send(comm, representative, values)?;
            return receive(comm, representative, values);
        }
        let represented = (member < butterfly.extra).then_some(comm.rank() + 1);
        if let Some(represented) = represented {
            self.swap(None, &[], Some(represented), values.len())?;
            // SAFETY: so many bytes have just come.
            unsafe { self.absorb(represented, values) };
        }
        self.pair_up(butterfly, 1, values)?;
        represented.map_or(Ok(()), |represented| send(comm, represented, values))
    }

    /// The steps of the butterfly from `distance` on, of which there is at least one.
    fn pair_up(
        &mut self,
        butterfly: Butterfly,
        distance: usize,
        values: &mut [Byte],
    ) -> Result<()> {
        let comm = self.comm;
        let partner = butterfly.rank_of(butterfly.member_for(comm.rank()) ^ distance);
        let go_on = |rounds: &mut Self, values: &mut [Byte]| match 2 * distance < butterfly.members
        {
            true => rounds.pair_up(butterfly, 2 * distance, values),
            false => Ok(()),
        };
        let half = values.len() / self.element_size / 2 * self.element_size;
        if half == 0 || values.len() < HALVING_BYTES {
            self.swap(Some(partner), values, Some(partner), values.len())?;
            // SAFETY: so many bytes have just come.
            unsafe { self.absorb(partner, values) };
            return go_on(self, values);
        }
        let (front, back) = values.split_at_mut(half);
        let (kept, given) = if comm.rank() < partner { (front, back) } else { (back, front) };
        self.swap(Some(partner), given, Some(partner), kept.len())?;
        // SAFETY: so many bytes have just come.
        unsafe { self.absorb(partner, kept) };
        go_on(self, kept)?;
        comm.shift(REDUCTION_TAG, Some(partner), kept, Some(partner), given)
    }

    /// Combines into `values` those of all lower ranks from `first` on. Only those ranks call it.
    fn scan(&mut self, first: Rank, values: &mut [Byte]) -> Result<()> {
        let (rank, size) = (self.comm.rank() as usize, self.comm.size());
        let mut distance = 1;
        loop {
            let destination = (rank + distance < size).then(|| (rank + distance) as Rank);
            let source = (rank >= first as usize + distance).then(|| (rank - distance) as Rank);
            let len = if source.is_some() { values.len() } else { 0 };
            self.swap(destination, values, source, len)?;
            if let Some(source) = source {
                // SAFETY: so many bytes have just come.
                unsafe { self.absorb(source, values) };
            }
            distance *= 2;
            if distance >= size {
                return Ok(());
            }
        }
    }

    /// A scan of the operands, after each has moved one rank up.
    fn exclusive_scan(&mut self, operand: &[Byte], result: &mut [Byte]) -> Result<()> {
        let comm = self.comm;
        if comm.rank() == 0 {
            return send(comm, 1, operand);
        }
        let above = Some(comm.rank() + 1).filter(|&above| (above as usize) < comm.size());
        comm.shift(REDUCTION_TAG, above, operand, Some(comm.rank() - 1), result)?;
        self.scan(1, result)
    }

    /// Sends `sent` while `len` bytes arrive in `incoming`.
    fn swap(
        &mut self,
        destination: Option<Rank>,
        sent: &[Byte],
        source: Option<Rank>,
        len: usize,
    ) -> Result<()> {
        self.comm.shift(REDUCTION_TAG, destination, sent, source, &mut self.incoming[..len])
    }

    /// Combines what has come from `source` into `values`.
    ///
    /// # Safety
    /// The last [`swap`](Self::swap) has received as many bytes as `values` has.
    unsafe fn absorb(&mut self, source: Rank, values: &mut [Byte]) {
        let (comm, theirs) = (self.comm, &mut self.incoming[..values.len()]);
        let mut combine = |left: &[Byte], right: &mut [Byte]| {
            // SAFETY: one side is `values`, and by the caller's promise MPI has filled the other.
            let combine = || unsafe { self.combine.combine(left, right) };
            comm.while_reducing(|| combine_or_abort(combine));
        };
        if source < comm.rank() {
            combine(theirs, values);
        } else {
            combine(values, theirs);
            values.copy_from_slice(theirs);
        }
    }
}

fn send(comm: Comm<'_>, destination: Rank, values: &[Byte]) -> Result<()> {
    comm.shift(REDUCTION_TAG, Some(destination), values, None, &mut [])
}

fn receive(comm: Comm<'_>, source: Rank, values: &mut [Byte]) -> Result<()> {
    comm.shift(REDUCTION_TAG, None, &[], Some(source), values)
}
