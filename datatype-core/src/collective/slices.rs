//! Gather, scatter, all-gather and all-to-all of slices: the counts, and then the values in place.

use std::mem;

use mpi::Rank;

use super::agreement::{Extremes, Terms};
use super::turn::Collective;
use crate::datatype::MpiDatatype;
use crate::error::{ArgumentKind, Fault, Result};
use crate::ffi::{Flow, Readable, Writable};
use crate::memory::{Byte, Written};
use crate::pack::{accept, bytes_of, room_for};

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
        let terms = Terms { call, fingerprint: T::LAYOUT.fingerprint, root: flow.root(), len: 0 };
        let len = local.as_ref().map_or(0, |(items, _)| items.len().min(isize::MAX as usize));
        let ((items, counts), Extremes { largest: longest, .. }) =
            self.agree_on_sizes::<T, _>(terms, local, Extremes::NONE.with(len))?;
        let Some(most) = longest.checked_mul(self.size).filter(|_| longest < isize::MAX as usize)
        else {
            return Err(ArgumentKind::TooLarge.error(format!(
                "`{call}` was given {longest} values of `{}`, whose total may overflow; send their number instead",
                T::LAYOUT.name()
            )));
        };
        let received = self.exchange_sizes(flow, counts.iter().copied())?;
        // A user's `Drop` could panic, so the old values go once no rank depends on this one.
        let _old = mem::needs_drop::<T>().then(|| mem::take(target));
        let [from_sizes, to_sizes] = [counts, &received]
            .map(|counts| Vec::from_iter(counts.iter().map(|count| count * size_of::<T>())));
        let (from, to) = (
            (bytes_of(items), &from_sizes[..]),
            (room_for(target, received.iter().sum()), &to_sizes[..]),
        );
        let written = match most.saturating_mul(size_of::<T>()) <= i32::MAX as usize {
            true => self.move_uneven(flow, from, to),
            false => self.move_large(flow, from, to),
        }?;
        let checked = received.iter().enumerate().try_for_each(|(index, &count)| {
            let blame = |fault: Fault| {
                fault.blame(
                    format!("[{}; {count}]", T::LAYOUT.name()),
                    flow.sender(index) as Rank,
                    None,
                )
            };
            accept(target, count, written).map_err(blame)
        });
        checked.map(|()| received).inspect_err(|_| target.clear())
    }

    fn check_counts<T: MpiDatatype>(
        &self,
        call: &str,
        flow: Flow,
        (items, counts): (&[T], &[usize]),
    ) -> Result<()> {
        let (rank, total) = (self.rank, counts.iter().map(|&count| count as u128).sum::<u128>());
        Err(ArgumentKind::Length.error(if counts.len() != self.shares(flow).0 {
            format!("`{call}` was given {} counts on rank {rank}; pass one for each of the {} ranks", counts.len(), self.size)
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

    /// As `move_uneven`, whose offsets end at 2 GiB.
    fn move_large(
        &self,
        flow: Flow,
        (mut from, from_sizes): (&[Byte], &[usize]),
        (mut to, to_sizes): (&mut [Byte], &[usize]),
    ) -> Result<Written> {
        let shares = from_sizes
            .iter()
            .map(|&size| Readable::pieces(self.permit, from.split_off(..size).into_iter()));
        let shares = shares.collect::<Result<Vec<_>>>()?;
        let sent = Vec::from_iter(
            (0..self.size).map(|rank| Some(&shares[flow.share(self.rank as usize, rank)?])),
        );
        let mut received = Vec::from_iter((0..self.size).map(|_| None));
        for (index, &size) in to_sizes.iter().enumerate() {
            received[flow.sender(index)] =
                Some(Writable::pieces(self.permit, to.split_off_mut(..size).into_iter())?);
        }
        self.move_pieces(&sent, received)
    }
}
