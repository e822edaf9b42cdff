//! Gather, scatter, all-gather and all-to-all of slices: the counts, and then the values in place.
//! Values with padding go from a copy, which has zeros there.
//!
//! The counts travel with the agreement if they fit its hold, and so do a few values. Where the
//! counts do not, short shares are padded to one size and bring their counts along.

use std::ops::Range;
use std::{iter, mem};

use mpi::Rank;

use super::agreement::Terms;
use super::slots::{Carried, JoinSlots, Slots};
use super::tally::{Ballot, Cargo};
use super::totals::{Load, MOST_UNEVEN_BYTES};
use super::turn::Collective;
use crate::base::error::{ArgumentKind, Fault, Result};
use crate::base::memory::{Byte, Scratch, as_bytes};
use crate::cells::pack::{accept, bytes_of, cleared_copy, room_for};
use crate::engine::ffi::{Flow, Readable, Writable};
use crate::types::datatype::MpiDatatype;

/// A rank copies about so many bytes of values with padding at a time.
const ROUND_BYTES: usize = 16 << 20;

/// Shares are padded to one size if that makes at most so many bytes for all ranks,
const MOST_PADDED_BYTES: usize = 16 << 10;
/// or at most so many for each, which is little more than its count.
const ALWAYS_PADDED_BYTES: usize = 16;

const COUNT_BYTES: usize = size_of::<usize>();

/// Which of MPI's calls moves the shares. It is the same on all ranks.
#[derive(Clone, Copy)]
enum Mover {
    /// A `v` collective.
    Offsets,
    /// `MPI_Alltoallw`, with a datatype for each rank.
    Datatypes,
}

impl Mover {
    fn new(all_fit: bool) -> Self {
        if all_fit { Self::Offsets } else { Self::Datatypes }
    }
}

impl Collective<'_> {
    /// Sends `items` by `flow`, in shares of `counts`. `target` gets what this rank receives, in
    /// rank order, and the counts of that are returned. `sent` is an error if an argument is bad.
    pub(crate) fn exchange_slices<T: MpiDatatype>(
        &self,
        call: &'static str,
        flow: Flow,
        sent: Result<(&[T], &[usize])>,
        target: &mut Vec<T>,
    ) -> Result<Vec<usize>> {
        let local = T::LAYOUT.refuse_opaque("checked on receipt").and(sent);
        let local = local.and_then(|sent| self.check_counts(call, flow, sent).map(|()| sent));
        let (items, counts) = local.as_ref().map_or((&[][..], &[][..]), |&sent| sent);
        let mut ballot = self.blank_ballot();
        let slots = Slots::new(flow, self.size(), ballot.room().len(), size_of::<T>());
        let load = self.agree_on_slices(call, flow, local, slots, &mut ballot)?;
        let longest = load.total;
        if longest == Load::MOST || longest.checked_mul(self.size()).is_none() {
            return Err(ArgumentKind::TooLarge.error(format!(
                "`{call}` was given {longest} values of `{}`, whose total may overflow; send their number instead",
                T::LAYOUT.name()
            )));
        }
        let incoming = (0..self.shares(flow).1).map(|index| {
            // SAFETY: it is only called if even the longest sender has got its counts in.
            (index, unsafe { slots.share(ballot.arrived(), index, self.rank() as usize) })
        });
        let received: Vec<usize> = match slots.carried(longest) {
            Carried::CountsAndValues => {
                let shares = incoming.map(|(index, share)| {
                    (share.len(), slots.values(ballot.arrived(), index, share))
                });
                // SAFETY: each share is values that its sender has put there.
                return unsafe { copy_shares(flow, shares, target) };
            }
            Carried::Counts => incoming.map(|(_, share)| share.len()).collect(),
            Carried::Nothing if is_worth_padding::<T>(load.largest_share, self.size()) => {
                return self.move_padded(flow, items, counts, load.largest_share, target);
            }
            Carried::Nothing => self.exchange_sizes(flow, counts.iter().copied())?,
        };
        let received_total: usize = received.iter().sum();
        // A user's `Drop` could panic, so the old values go once no rank depends on this one.
        let _old = mem::needs_drop::<T>().then(|| mem::take(target));
        let room = room_for(target, received_total);

        let own_bytes = items.len().max(received_total) * size_of::<T>();
        if T::LAYOUT.needs_clearing() && longest * size_of::<T>() > ROUND_BYTES {
            self.move_in_rounds(flow, items, counts, room, &received, own_bytes)
        } else {
            let bound =
                load.bound(flow, self.size(), received_total).saturating_mul(size_of::<T>());
            let mover = Mover::new(self.all_fit(bound, own_bytes)?);
            let cleared = T::LAYOUT.needs_clearing().then(|| cleared_copy(iter::once(items)));
            let from = cleared.as_ref().map_or(bytes_of(items), |cleared| cleared);
            let from_sizes = sizes_of::<T>(counts.iter().copied());
            let to_sizes = sizes_of::<T>(received.iter().copied());
            self.move_shares(mover, flow, (from, &from_sizes), (room, &to_sizes))
        }?;
        // SAFETY: the shares have filled the room.
        unsafe { accept_shares(flow, received, target) }
    }

    /// Puts what fits in this rank's slot of the blank `ballot`, and agrees.
    #[inline]
    fn agree_on_slices<T: MpiDatatype>(
        &self,
        call: &'static str,
        flow: Flow,
        local: Result<(&[T], &[usize])>,
        slots: Slots,
        ballot: &mut Ballot,
    ) -> Result<Load> {
        let (items, counts) = local.as_ref().map_or((&[][..], &[][..]), |&sent| sent);
        let mut fill = |values| slots.fill(ballot.room(), self.rank() as usize, counts, values);
        let cleared;
        match slots.carried(items.len()) {
            _ if counts.is_empty() => {}
            Carried::Nothing => {}
            Carried::Counts => fill(&[]),
            Carried::CountsAndValues if T::LAYOUT.needs_clearing() => {
                cleared = cleared_copy(iter::once(items));
                fill(&cleared);
            }
            Carried::CountsAndValues => fill(bytes_of(items)),
        }
        let terms = Terms { call, fingerprint: T::LAYOUT.fingerprint(), root: flow.root(), len: 0 };
        let own =
            Load { total: items.len(), largest_share: counts.iter().copied().max().unwrap_or(0) };
        let cargo = Some(Cargo { len: ballot.room().len(), combine: &mut JoinSlots });
        let wanted = |sizes| slots.wanted_bytes(Load::from_ballot(sizes).total);
        // SAFETY: each rank's hold is blank, or has its slot filled.
        let agreed = unsafe {
            self.agree_with_cargo::<T, _>(terms, local, own.into_ballot(), ballot, cargo, wanted)
        };
        agreed.map(|(_, sizes)| Load::from_ballot(sizes))
    }

    /// Each share follows its count in a space that would hold the `largest`, which takes one step.
    fn move_padded<T: MpiDatatype>(
        &self,
        flow: Flow,
        items: &[T],
        counts: &[usize],
        largest: usize,
        target: &mut Vec<T>,
    ) -> Result<Vec<usize>> {
        let space = COUNT_BYTES + largest * size_of::<T>();
        let cleared = T::LAYOUT.needs_clearing().then(|| cleared_copy(iter::once(items)));
        let mut unsent = cleared.as_ref().map_or(bytes_of(items), |cleared| cleared);
        let mut from = Scratch::new(counts.len() * space);
        from.clear();
        for (nth, &count) in counts.iter().enumerate() {
            let share = unsent.split_off(..count * size_of::<T>()).expect("the counts add up");
            from.extend_from_slice(as_bytes(&count.to_ne_bytes()));
            from.extend_from_slice(share);
            from.resize((nth + 1) * space, Byte::new(0));
        }
        let mut to = Scratch::new(self.shares(flow).1 * space);
        let shares = self.move_equal_bytes(flow, &from, &mut to)?.chunks(space).map(|space| {
            let (count, values) = space.split_first_chunk().expect("it starts with a count");
            let count = usize::from_ne_bytes(*count);
            (count, as_bytes(&values[..count * size_of::<T>()]))
        });
        // SAFETY: each share is values that its sender has put there.
        unsafe { copy_shares(flow, shares, target) }
    }

    fn check_counts<T: MpiDatatype>(
        &self,
        call: &str,
        flow: Flow,
        (items, counts): (&[T], &[usize]),
    ) -> Result<()> {
        let (rank, total) = (self.rank(), counts.iter().map(|&count| count as u128).sum::<u128>());
        Err(ArgumentKind::Length.error(if counts.len() != self.shares(flow).0 {
            format!("`{call}` was given {} counts on rank {rank}; pass one for each of the {} ranks", counts.len(), self.size())
        } else if total != items.len() as u128 {
            format!(
                "`{call}` was given counts that add up to {total} on rank {rank}, but {} values of `{}`; pass exactly the values that they count",
                items.len(),
                T::LAYOUT.name()
            )
        } else {
            return Ok(());
        }))
    }

    /// Moves an equal fraction of every share at a time, so that no rank's copies are large.
    /// `own_bytes` is the more of what this rank sends and receives.
    fn move_in_rounds<T: MpiDatatype>(
        &self,
        flow: Flow,
        items: &[T],
        counts: &[usize],
        room: &mut [Byte],
        received: &[usize],
        own_bytes: usize,
    ) -> Result<()> {
        let size = size_of::<T>();
        let rounds = self.largest_total(own_bytes)?.div_ceil(ROUND_BYTES);
        // Each fraction is rounded to whole values.
        let most_in_round = ROUND_BYTES.saturating_add(self.size().saturating_mul(size));
        let mover = Mover::new(most_in_round <= MOST_UNEVEN_BYTES);
        for round in 0..rounds {
            let outgoing = fractions(counts, round, rounds);
            let incoming = fractions(received, round, rounds);
            let from_sizes = sizes_of::<T>(outgoing.iter().map(Range::len));
            let to_sizes = sizes_of::<T>(incoming.iter().map(Range::len));
            let from = cleared_copy(outgoing.iter().map(|part| &items[part.clone()]));
            let mut to = Scratch::new(to_sizes.iter().sum());
            self.move_shares(mover, flow, (&from, &from_sizes), (&mut to, &to_sizes))?;

            let mut arrived = &to[..];
            for part in incoming {
                let place = &mut room[part.start * size..part.end * size];
                place.copy_from_slice(arrived.split_off(..place.len()).expect("it has every part"));
            }
        }
        Ok(())
    }

    /// Each side is its shares side by side, and their sizes. All of `to` is filled.
    fn move_shares(
        &self,
        mover: Mover,
        flow: Flow,
        from: (&[Byte], &[usize]),
        to: (&mut [Byte], &[usize]),
    ) -> Result<()> {
        match mover {
            Mover::Offsets => self.move_uneven(flow, from, to).map(drop),
            Mover::Datatypes => self.move_large(flow, from, to),
        }
    }

    /// As `move_uneven`, whose offsets end at 2 GiB.
    fn move_large(
        &self,
        flow: Flow,
        (mut from, from_sizes): (&[Byte], &[usize]),
        (mut to, to_sizes): (&mut [Byte], &[usize]),
    ) -> Result<()> {
        let shares = from_sizes
            .iter()
            .map(|&size| Readable::pieces(self.permit(), from.split_off(..size).into_iter()));
        let shares = shares.collect::<Result<Vec<_>>>()?;
        let sent = Vec::from_iter(
            (0..self.size()).map(|rank| Some(&shares[flow.share(self.rank() as usize, rank)?])),
        );
        let mut received = Vec::from_iter((0..self.size()).map(|_| None));
        for (index, &size) in to_sizes.iter().enumerate() {
            received[flow.sender(index)] =
                Some(Writable::pieces(self.permit(), to.split_off_mut(..size).into_iter())?);
        }
        assert!(to.is_empty() && received.iter().flatten().count() == to_sizes.len());
        self.move_pieces(&sent, received)
    }
}

fn is_worth_padding<T>(largest_share: usize, ranks: usize) -> bool {
    largest_share.saturating_mul(size_of::<T>())
        <= ALWAYS_PADDED_BYTES.max(MOST_PADDED_BYTES / ranks)
}

/// Makes `target` the incoming `shares`, each of which is a count and its bytes, and gives the counts.
///
/// # Safety
/// The bytes of each are so many values, initialised but for their padding.
#[inline]
unsafe fn copy_shares<'s, T: MpiDatatype>(
    flow: Flow,
    shares: impl Iterator<Item = (usize, &'s [Byte])> + Clone,
    target: &mut Vec<T>,
) -> Result<Vec<usize>> {
    let counts = Vec::from_iter(shares.clone().map(|(count, _)| count));
    let mut room = room_for(target, counts.iter().sum());
    for (_, bytes) in shares {
        room.split_off_mut(..bytes.len()).expect("there is room for all").copy_from_slice(bytes);
    }
    // SAFETY: by the caller's promise, they have filled the room.
    unsafe { accept_shares(flow, counts, target) }
}

/// Lengthens the empty `target` by shares of `counts`, if all are valid, and gives the counts back.
///
/// # Safety
/// They have been written to its room, but for their padding.
#[inline]
unsafe fn accept_shares<T: MpiDatatype>(
    flow: Flow,
    counts: Vec<usize>,
    target: &mut Vec<T>,
) -> Result<Vec<usize>> {
    let checked = counts.iter().enumerate().try_for_each(|(index, &count)| {
        let blame = |fault: Fault| {
            fault.blame(
                format!("[{}; {count}]", T::LAYOUT.name()),
                flow.sender(index) as Rank,
                None,
            )
        };
        // SAFETY: the caller's promise, and this is the next share.
        unsafe { accept(target, count) }.map_err(blame)
    });
    checked.map(|()| counts).inspect_err(|_| target.clear())
}

fn sizes_of<T>(counts: impl Iterator<Item = usize>) -> Vec<usize> {
    counts.map(|count| count * size_of::<T>()).collect()
}

/// For shares of `counts` that lie side by side, the indices that each moves in one of `rounds`.
fn fractions(counts: &[usize], round: usize, rounds: usize) -> Vec<Range<usize>> {
    let mut share_start = 0;
    let fraction = |&count: &usize| {
        let start_of =
            |round| share_start + (count as u128 * round as u128 / rounds as u128) as usize;
        let indices = start_of(round)..start_of(round + 1);
        share_start += count;
        indices
    };
    counts.iter().map(fraction).collect()
}
