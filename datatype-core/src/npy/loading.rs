//! Brings each rank its values: straight from the file where they lie in long runs, and otherwise
//! from the ranks that read the stripes.

use std::io;
use std::mem;
use std::ops::Range;

use super::call::Call;
use super::cells::{Cells, count_within};
use super::convert::{Destination, first_bytes};
use super::shuffle::{Shares, Shuffle};
use super::source::Source;
use super::stripes::{Stripes, Takers};
use crate::base::error::Result;
use crate::types::datatype::MpiDatatype;

/// A file system reads whole pages, so a run may cost one more at each end.
const RUN_OVERHEAD: u128 = 8 << 10;

/// Fills the `destinations` of this rank's blocks. Collective.
///
/// `holders` has the cells of every rank's blocks. They may overlap, and leave cells out.
/// `find_overlap` is collective.
pub(super) fn load<T: MpiDatatype>(
    call: &Call<'_>,
    source: &mut Source<'_, '_>,
    holders: &[Vec<Cells>],
    find_overlap: impl FnOnce() -> Result<bool>,
    destinations: &mut [Destination<'_, T>],
) -> Result<()> {
    let takers = if source.contents.is_deflated() { Takers::FirstRank } else { Takers::AllRanks };
    let stripes = Stripes::agree(call, source.contents.file(), source.extent, takers)?;
    let own = call.collective.rank() as usize;
    if takers == Takers::AllRanks
        && are_cheap_to_read_alone(source, holders)
        && !would_spoil_checksum(source, holders, find_overlap)?
    {
        let mut blocks = holders[own].iter().zip(destinations);
        return call.settle(blocks.try_for_each(|(cells, destination)| {
            read_alone(source, cells, stripes.values_each(), destination)
        }));
    }
    let mut scattering = Scattering {
        own,
        source,
        stripes: &stripes,
        holders,
        destinations,
        round: 0,
        taken: 0..0,
        stripe: Vec::new(),
        outcome: Ok(()),
    };
    let mut shuffle = Shuffle::default();
    for round in 0..stripes.rounds() {
        // Nothing is passed on unless all have read their stripes.
        call.settle(scattering.read(round))?;
        shuffle.run(call, &mut scattering)?;
    }
    call.settle(scattering.outcome)
}

/// Whether the file system would be asked for at most 1.1 times the array's bytes.
fn are_cheap_to_read_alone(source: &Source<'_, '_>, holders: &[Vec<Cells>]) -> bool {
    let cost = |cells: &Cells| {
        let reads = cells.run_count() as u128 * source.reads_for_a_run() as u128;
        cells.len() as u128 * source.extent.value_size as u128 + reads * RUN_OVERHEAD
    };
    holders.iter().flatten().map(cost).sum::<u128>() <= u128::from(source.extent.len()) * 11 / 10
}

/// Whether reading alone would count a byte twice, in a checksum that seems to cover the member.
/// Stripes never do.
fn would_spoil_checksum(
    source: &Source<'_, '_>,
    holders: &[Vec<Cells>],
    find_overlap: impl FnOnce() -> Result<bool>,
) -> Result<bool> {
    let wanted: u64 = holders.iter().flatten().map(|cells| cells.len() as u64).sum();
    if !source.contents.is_summed_in_pieces() || wanted < source.extent.values {
        return Ok(false);
    }
    Ok(wanted > source.extent.values || find_overlap()?)
}

/// Reads at most `most` values at a time.
fn read_alone<T: MpiDatatype>(
    source: &mut Source<'_, '_>,
    cells: &Cells,
    most: usize,
    destination: &mut Destination<'_, T>,
) -> io::Result<()> {
    let size = source.extent.value_size;
    let in_place = source.reads_for_a_run() == 1 && destination.can_be_read_into();
    let mut buffer = Vec::new();
    for first in (0..cells.len()).step_by(most) {
        let numbers = first..cells.len().min(first + most);
        let mut done = 0;
        if in_place {
            for run in cells.runs(numbers) {
                let numbers = first + done..first + done + run.len;
                destination.read_into(numbers, |rows| source.read_rows(run.index, rows))?;
                done += run.len;
            }
        } else {
            let bytes = first_bytes(&mut buffer, numbers.len() * size);
            for run in cells.runs(numbers.clone()) {
                source.read(run.index, &mut bytes[done * size..][..run.len * size])?;
                done += run.len;
            }
            destination.load(numbers, bytes)?;
        }
    }
    Ok(())
}

/// One rank's part in a round. A value that lies across two stripes is read with the first.
struct Scattering<'a, 'c, 'f, 'd, T> {
    own: usize,
    source: &'a mut Source<'c, 'f>,
    stripes: &'a Stripes,
    holders: &'a [Vec<Cells>],
    destinations: &'a mut [Destination<'d, T>],
    round: u64,
    /// The indices of the values that this rank has read in this round, and their bytes.
    taken: Range<u64>,
    stripe: Vec<u8>,
    /// Whether all values of the last round were valid.
    outcome: io::Result<()>,
}

impl<T: MpiDatatype> Scattering<'_, '_, '_, '_, T> {
    /// Reads this rank's stripe, from the first value that any rank wants to the last.
    fn read(&mut self, round: u64) -> io::Result<()> {
        mem::replace(&mut self.outcome, Ok(()))?;
        self.round = round;
        let stripe = self.stripe_of(self.own);
        let wanted = self.holders.iter().flatten().filter_map(|cells| {
            let numbers = Some(cells.within(&stripe)).filter(|numbers| !numbers.is_empty())?;
            Some(cells.index_of(numbers.start)..cells.index_of(numbers.end - 1) + 1)
        });
        self.taken = wanted.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        let len = (self.taken.end - self.taken.start) as usize * self.source.extent.value_size;
        self.source.read(self.taken.start, first_bytes(&mut self.stripe, len))
    }

    fn stripe_of(&self, rank: usize) -> Range<u64> {
        let bytes = self.stripes.of(rank, self.round);
        bytes.map_or(0..0, |bytes| self.source.extent.values_beginning(&bytes))
    }
}

impl<T: MpiDatatype> Shares for Scattering<'_, '_, '_, '_, T> {
    fn len_to(&self, rank: usize) -> usize {
        count_within(&self.holders[rank], &self.taken) * self.source.extent.value_size
    }

    fn len_from(&self, rank: usize) -> usize {
        count_within(&self.holders[self.own], &self.stripe_of(rank)) * self.source.extent.value_size
    }

    fn pack(&mut self, rank: usize, mut bytes: &mut [u8]) {
        let size = self.source.extent.value_size;
        let boxes = self.holders[rank].iter();
        for run in boxes.flat_map(|cells| cells.runs(cells.within(&self.taken))) {
            let room = bytes.split_off_mut(..run.len * size).expect("the message has every run");
            room.copy_from_slice(&self.stripe[run.bytes_from(self.taken.start, size)]);
        }
    }

    fn unpack(&mut self, rank: usize, mut bytes: &[u8]) {
        let theirs = self.stripe_of(rank);
        for (cells, destination) in self.holders[self.own].iter().zip(&mut *self.destinations) {
            let numbers = cells.within(&theirs);
            let len = numbers.len() * self.source.extent.value_size;
            let values = bytes.split_off(..len).expect("the message has every block");
            if self.outcome.is_ok() && !numbers.is_empty() {
                self.outcome = destination.load(numbers, values);
            }
        }
    }
}
