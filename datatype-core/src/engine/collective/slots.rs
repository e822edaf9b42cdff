//! The cargo of a collective on slices. Each sender has a slot of the hold, for its counts and then
//! its values, as far as they fit.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::memory::{Byte, as_bytes, assume_initialised};
use crate::engine::ffi::{Combine, Flow};

type Count = u32;
const COUNT_BYTES: usize = size_of::<Count>();

/// The hold starts with the range of its bytes that have been filled.
type Offset = u16;
const RANGE_BYTES: usize = 2 * size_of::<Offset>();

/// Values in the hold reach every rank in every step, so they ask for no more than this.
const MOST_BYTES_FOR_VALUES: usize = 1 << 10;

/// What fits a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Carried {
    Nothing,
    Counts,
    CountsAndValues,
}

/// How a hold is divided.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    flow: Flow,
    senders: usize,
    /// Of one sender.
    counts_bytes: usize,
    slot_bytes: usize,
    value_size: usize,
}

impl Slots {
    #[inline]
    pub(super) fn new(flow: Flow, ranks: usize, hold_bytes: usize, value_size: usize) -> Self {
        let (senders, shares) = match flow {
            Flow::Gather(_) | Flow::AllGather => (ranks, 1),
            Flow::Scatter(_) => (1, ranks),
            Flow::AllToAll => (ranks, ranks),
        };
        let slot_bytes = hold_bytes.saturating_sub(RANGE_BYTES) / senders;
        Self { flow, senders, counts_bytes: shares * COUNT_BYTES, slot_bytes, value_size }
    }

    /// The hold that would carry all counts, and the values too if they are few. No sender has more
    /// than `longest`.
    #[inline]
    pub(super) fn wanted_bytes(self, longest: usize) -> usize {
        let hold = |values: usize| {
            let slot = values.saturating_mul(self.value_size).saturating_add(self.counts_bytes);
            slot.saturating_mul(self.senders).saturating_add(RANGE_BYTES)
        };
        if hold(longest) <= MOST_BYTES_FOR_VALUES { hold(longest) } else { hold(0) }
    }

    /// For a sender of `total` values. One with fewer gets at least as much in.
    #[inline]
    pub(super) fn carried(self, total: usize) -> Carried {
        match self.slot_bytes.checked_sub(self.counts_bytes) {
            Some(_) if Count::try_from(total).is_err() => Carried::Nothing,
            Some(room) if total.saturating_mul(self.value_size) <= room => Carried::CountsAndValues,
            Some(_) => Carried::Counts,
            None => Carried::Nothing,
        }
    }

    #[inline]
    fn start_of(self, sender: usize) -> usize {
        let nth = if matches!(self.flow, Flow::Scatter(_)) { 0 } else { sender };
        RANGE_BYTES + nth * self.slot_bytes
    }

    /// Fills the slot of `sender`, which has the room.
    #[inline]
    pub(super) fn fill(self, hold: &mut [Byte], sender: usize, counts: &[usize], values: &[Byte]) {
        let start = self.start_of(sender);
        let filled = start..start + self.counts_bytes + values.len();
        let (for_counts, for_values) = hold[filled.clone()].split_at_mut(self.counts_bytes);
        for (place, &count) in for_counts.chunks_exact_mut(COUNT_BYTES).zip(counts) {
            place.copy_from_slice(as_bytes(&(count as Count).to_ne_bytes()));
        }
        for_values.copy_from_slice(values);
        write_range(hold, filled);
    }

    /// Which of its sender's values are the incoming share `index` of `receiver`.
    ///
    /// # Safety
    /// `hold` has arrived, and all senders have filled in their counts.
    #[inline]
    pub(super) unsafe fn share(self, hold: &[Byte], index: usize, receiver: usize) -> Range<usize> {
        let sender = self.flow.sender(index);
        let counts = &hold[self.start_of(sender)..][..self.counts_bytes];
        // SAFETY: the caller's promise.
        let (counts, _) = unsafe { assume_initialised(counts) }.as_chunks();
        let count = |nth: usize| Count::from_ne_bytes(counts[nth]) as usize;
        let share = self.flow.share(sender, receiver).expect("it has a share from that rank");
        let start = (0..share).map(count).sum();
        start..start + count(share)
    }

    /// The bytes of that `share`, if the values have been carried.
    #[inline]
    pub(super) fn values(self, hold: &[Byte], index: usize, share: Range<usize>) -> &[Byte] {
        let values = &hold[self.start_of(self.flow.sender(index)) + self.counts_bytes..];
        &values[share.start * self.value_size..share.end * self.value_size]
    }
}

/// Joins the filled slots of lower ranks to those of higher ones. It only copies them, since values
/// may have padding.
pub(super) struct JoinSlots;

// SAFETY: `right` again starts with a range, and has the slots of both sides.
unsafe impl Combine for JoinSlots {
    unsafe fn combine(&mut self, left: &[Byte], right: &mut [Byte]) -> Result<()> {
        // SAFETY: each side starts with a range, which in a blank hold is empty.
        let (lower, higher) = unsafe { (read_range(left), read_range(right)) };
        if !lower.is_empty() {
            right[lower.clone()].copy_from_slice(&left[lower.clone()]);
            write_range(right, lower.start..lower.end.max(higher.end));
        }
        Ok(())
    }
}

#[inline]
fn write_range(hold: &mut [Byte], filled: Range<usize>) {
    let offset = |at| Offset::try_from(at).expect("no hold is that large").to_ne_bytes();
    let offsets = [offset(filled.start), offset(filled.end)];
    hold[..RANGE_BYTES].copy_from_slice(as_bytes(offsets.as_flattened()));
}

/// # Safety
/// It has been written.
#[inline]
unsafe fn read_range(hold: &[Byte]) -> Range<usize> {
    // SAFETY: the caller's promise.
    let (offsets, _) = unsafe { assume_initialised(&hold[..RANGE_BYTES]) }.as_chunks();
    Offset::from_ne_bytes(offsets[0]).into()..Offset::from_ne_bytes(offsets[1]).into()
}
