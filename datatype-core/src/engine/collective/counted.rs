//! An agreement that counts the messages for each rank. That spares a sparse exchange the round which
//! otherwise finds its end.

use mpi::Rank;

use super::agreement::{Extremes, Terms};
use super::tally::Cargo;
use super::turn::Collective;
use crate::base::error::Result;
use crate::base::memory::{Byte, assume_initialised};
use crate::engine::ffi::Combine;
use crate::engine::transfer::Senders;

/// A count has one byte, and this stands for all that are too large for it.
const MANY: u8 = u8::MAX;

impl Collective<'_> {
    /// As [`agree`](Self::agree). It also tells how many of all ranks' `destinations` are this rank, if
    /// the hold has a byte for each rank and none gets [`MANY`].
    pub(super) fn agree_and_count<M, V>(
        &self,
        terms: Terms,
        local: Result<V>,
        destinations: impl Iterator<Item = Rank>,
    ) -> Result<(V, Senders)> {
        let (ranks, mut ballot) = (self.size(), self.blank_ballot());
        let counts = ballot.room().get_mut(..ranks).filter(|_| local.is_ok());
        let has_counts = counts.is_some();
        if let Some(counts) = counts {
            for rank in destinations {
                // SAFETY: a blank hold is all zeros.
                unsafe { add_to(&mut counts[rank as usize], 1) };
            }
        }
        let combine = &mut AddCounts;
        let cargo = has_counts.then_some(Cargo { len: ranks, combine });
        // SAFETY: each rank's counts have been written.
        let (value, _) = unsafe {
            self.agree_with_cargo::<M, _>(terms, local, Extremes::NONE, &mut ballot, cargo, |_| {
                ranks
            })
        }?;
        // SAFETY: they are sums of those counts.
        let counts = has_counts.then(|| unsafe { assume_initialised(&ballot.arrived()[..ranks]) });
        let own = counts.filter(|all| !all.contains(&MANY)).map(|all| all[self.rank() as usize]);
        Ok((value, own.map_or(Senders::Unknown, |count| Senders::Known(count.into(), None))))
    }
}

struct AddCounts;

// SAFETY: any byte is a count.
unsafe impl Combine for AddCounts {
    unsafe fn combine(&mut self, left: &[Byte], right: &mut [Byte]) -> Result<()> {
        for (more, count) in left.iter().zip(right) {
            // SAFETY: the caller's promise, and counts have no padding.
            unsafe { add_to(count, more.assume_init()) };
        }
        Ok(())
    }
}

/// # Safety
/// The count has been written.
#[inline]
unsafe fn add_to(count: &mut Byte, more: u8) {
    // SAFETY: the caller's promise.
    count.write(unsafe { count.assume_init() }.saturating_add(more));
}
