//! Gathers the ranks' values into stripes, and writes each stripe with one call.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::archive::Checksum;
use super::call::Call;
use super::cells::{Cells, count_within};
use super::convert::{Converter, first_bytes};
use super::shuffle::{Shares, Shuffle};
use super::stripes::{Extent, Stripes};
use super::system::start_writeback;
use crate::base::error::Result;
use crate::types::datatype::MpiDatatype;

/// Asking whether any rank has failed holds all up for the slowest, so it is done this seldom.
const ROUNDS_BETWEEN_CHECKS: u64 = 64;

/// One of this rank's blocks.
pub(super) struct Part<'a, T> {
    pub(super) converter: Converter<'a, T>,
    pub(super) data: &'a [T],
}

/// Writes the array whose cells the ranks hold, each once. Collective.
///
/// `holders` has the cells of every rank's blocks, and `parts` the values of this rank's. What this
/// rank writes is added to the `checksum`.
pub(super) fn store<T: MpiDatatype>(
    call: &Call<'_>,
    file: &File,
    stripes: &Stripes,
    holders: &[Vec<Cells>],
    parts: &[Part<'_, T>],
    mut checksum: Option<&mut Checksum>,
) -> Result<()> {
    let mut gathering = Gathering {
        own: call.collective.rank() as usize,
        extent: stripes.extent,
        stripes,
        holders,
        parts,
        round: 0,
        taken: 0..0,
        stripe: Vec::new(),
    };
    let mut shuffle = Shuffle::default();
    let mut outcome = Ok(());
    for round in 0..stripes.rounds() {
        gathering.begin(round);
        // A rank that has failed still sends its values, since others wait for them.
        shuffle.run(call, &mut gathering)?;
        outcome = outcome.and_then(|()| gathering.write(file, checksum.as_deref_mut()));
        if (round + 1).is_multiple_of(ROUNDS_BETWEEN_CHECKS) {
            outcome = Ok(call.settle(outcome)?);
        }
    }
    call.settle(outcome)
}

/// One rank's part in a round. A value that lies across two stripes goes whole to both.
struct Gathering<'a, T> {
    own: usize,
    extent: Extent,
    stripes: &'a Stripes,
    holders: &'a [Vec<Cells>],
    parts: &'a [Part<'a, T>],
    round: u64,
    /// The indices of the values in this rank's stripe, and room for their bytes.
    taken: Range<u64>,
    stripe: Vec<u8>,
}

impl<T: MpiDatatype> Gathering<'_, T> {
    fn begin(&mut self, round: u64) {
        self.round = round;
        self.taken = self.taken_by(self.own);
    }

    fn taken_by(&self, rank: usize) -> Range<u64> {
        self.stripes.of(rank, self.round).map_or(0..0, |bytes| self.extent.values_touching(&bytes))
    }

    fn taken_len(&self) -> usize {
        (self.taken.end - self.taken.start) as usize
    }

    /// The block of this rank's that has all of its stripe, which then needs no gathering.
    fn sole_holder(&self) -> Option<usize> {
        let has_all = |cells: &Cells| cells.within(&self.taken).len() == self.taken_len();
        self.holders[self.own].iter().position(has_all)
    }

    fn write(&mut self, file: &File, checksum: Option<&mut Checksum>) -> io::Result<()> {
        let Some(place) = self.stripes.of(self.own, self.round) else { return Ok(()) };
        let values = if let Some(nth) = self.sole_holder() {
            let Part { converter, data } = &self.parts[nth];
            let numbers = self.holders[self.own][nth].within(&self.taken);
            converter.stored_bytes(numbers, data, &mut self.stripe)
        } else {
            &self.stripe
        };
        let skipped = (place.start - self.extent.offset_of(self.taken.start)) as usize;
        let bytes = &values[skipped..][..(place.end - place.start) as usize];
        if let Some(checksum) = checksum {
            checksum.add(place.start, bytes);
        }
        file.write_all_at(bytes, place.start)?;
        start_writeback(file, place);
        Ok(())
    }
}

impl<T: MpiDatatype> Shares for Gathering<'_, T> {
    fn len_to(&self, rank: usize) -> usize {
        if rank == self.own && self.sole_holder().is_some() {
            return 0;
        }
        count_within(&self.holders[self.own], &self.taken_by(rank)) * self.extent.value_size
    }

    fn len_from(&self, rank: usize) -> usize {
        count_within(&self.holders[rank], &self.taken) * self.extent.value_size
    }

    fn pack(&mut self, rank: usize, mut bytes: &mut [u8]) {
        let theirs = self.taken_by(rank);
        for (cells, Part { converter, data }) in self.holders[self.own].iter().zip(self.parts) {
            let numbers = cells.within(&theirs);
            let len = numbers.len() * self.extent.value_size;
            let room = bytes.split_off_mut(..len).expect("the message has every block");
            if !numbers.is_empty() {
                converter.store(numbers, data, room);
            }
        }
    }

    fn unpack(&mut self, rank: usize, mut bytes: &[u8]) {
        let size = self.extent.value_size;
        let len = self.taken_len() * size;
        let stripe = first_bytes(&mut self.stripe, len);
        let boxes = self.holders[rank].iter();
        for run in boxes.flat_map(|cells| cells.runs(cells.within(&self.taken))) {
            let values = bytes.split_off(..run.len * size).expect("the message has every run");
            stripe[run.bytes_from(self.taken.start, size)].copy_from_slice(values);
        }
    }
}
