//! The agreement of a reduction, which carries a small operand along.

use super::agreement::{Extremes, Terms};
use super::ballot::Words;
use super::hold::Hold;
use super::tally::{Ballot, Cargo};
use super::turn::Collective;
use crate::base::error::Result;
use crate::base::memory::Byte;
use crate::engine::ffi::Combine;

/// An operand of up to so many bytes always travels in the agreement's own round, if any does.
pub(crate) const SMALL_OPERAND_BYTES: usize = Hold::SMALLEST.bytes();

impl Collective<'_> {
    /// Whether [`agree_and_reduce`](Self::agree_and_reduce) takes an operand of `bytes`.
    #[inline]
    pub(crate) fn can_carry(&self, bytes: usize) -> bool {
        bytes > 0 && !self.must_poll() && self.hold_for(bytes).is_some()
    }

    /// As [`agree`](Self::agree), and fills `result` with all ranks' operands, combined in rank order.
    ///
    /// # Safety
    /// On every rank with these terms, `operand` is fit to be a side of `combine`.
    ///
    /// # Panics
    /// Unless it [can carry](Self::can_carry) the operand, and `result` is as long.
    #[inline]
    pub(crate) unsafe fn agree_and_reduce<T: ?Sized>(
        &self,
        terms: Terms,
        operand: &[Byte],
        result: &mut [Byte],
        combine: &mut dyn Combine,
    ) -> Result<()> {
        let len = operand.len();
        let wanted = self.hold_for(len).expect("the operand fits a hold");
        let mut ballot = self.blank_ballot();
        // Even a larger hold will not do. MPI could combine it in another order, and the last bits of
        // a sum would depend on the calls before it.
        let is_carried = ballot.hold() == Some(wanted);
        if is_carried {
            ballot.room()[..len].copy_from_slice(operand);
        }
        let (cargo, sizes) = (is_carried.then_some(Cargo { len, combine }), Extremes::NONE);
        // SAFETY: the caller's promise.
        unsafe {
            self.agree_with_cargo::<T, _>(terms, Ok(()), sizes, &mut ballot, cargo, |_| len)
        }?;
        if !is_carried {
            ballot = Ballot::blank(Some(wanted));
            ballot.room()[..len].copy_from_slice(operand);
            // SAFETY: the caller's promise, and all ranks have these terms.
            unsafe { self.count(&mut ballot, Words::CONSENT, Some(Cargo { len, combine })) }?;
        }
        result.copy_from_slice(&ballot.arrived()[..len]);
        Ok(())
    }
}
