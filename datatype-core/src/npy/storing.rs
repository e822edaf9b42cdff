//! Gathers the ranks' values into stripes, and writes each stripe with one call.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::call::Call;
use super::cells::Cells;
use super::convert::{Converter, first_bytes};
use super::shuffle::{Shares, Shuffle};
use super::stripes::{Extent, Stripes};
use super::system::start_writeback;
use crate::base::error::Result;
use crate::types::datatype::MpiDatatype;

/// Asking whether any rank has failed holds all up for the slowest, so it is done this seldom.
const ROUNDS_BETWEEN_CHECKS: u64 = 64;

/// Writes and syncs the array whose cells the ranks hold, each once. Collective.
///
/// `holders` has the cells of every rank, and `data` is this rank's slice.
pub(super) fn store<T: MpiDatatype>(
    call: &Call<'_>,
    file: &File,
    extent: Extent,
    holders: &[Cells],
    converter: &Converter<'_, T>,
    data: &[T],
) -> Result<()> {
    let stripes = Stripes::agree(call, file, extent)?;
    let mut gathering = Gathering {
        own: call.collective.rank() as usize,
        extent,
        stripes: &stripes,
        holders,
        converter,
        data,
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
        outcome = outcome.and_then(|()| gathering.write(file));
        if (round + 1).is_multiple_of(ROUNDS_BETWEEN_CHECKS) {
            outcome = Ok(call.settle(outcome)?);
        }
    }
    let has_written = stripes.of(gathering.own, 0).is_some();
    call.settle(outcome.and_then(|()| if has_written { file.sync_data() } else { Ok(()) }))
}

/// One rank's part in a round. A value that lies across two stripes goes whole to both.
struct Gathering<'a, T> {
    own: usize,
    extent: Extent,
    stripes: &'a Stripes,
    holders: &'a [Cells],
    converter: &'a Converter<'a, T>,
    data: &'a [T],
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

    /// Whether this rank's stripe has only its own values, which then need no gathering.
    fn is_all_own(&self) -> bool {
        self.holders[self.own].within(&self.taken).len() == self.taken_len()
    }

    fn write(&mut self, file: &File) -> io::Result<()> {
        let Some(place) = self.stripes.of(self.own, self.round) else { return Ok(()) };
        let values = if self.is_all_own() {
            let numbers = self.holders[self.own].within(&self.taken);
            self.converter.stored_bytes(numbers, self.data, &mut self.stripe)
        } else {
            &self.stripe
        };
        let skipped = (place.start - self.extent.offset_of(self.taken.start)) as usize;
        file.write_all_at(&values[skipped..][..(place.end - place.start) as usize], place.start)?;
        start_writeback(file, place);
        Ok(())
    }
}

impl<T: MpiDatatype> Shares for Gathering<'_, T> {
    fn len_to(&self, rank: usize) -> usize {
        if rank == self.own && self.is_all_own() {
            return 0;
        }
        self.holders[self.own].within(&self.taken_by(rank)).len() * self.extent.value_size
    }

    fn len_from(&self, rank: usize) -> usize {
        self.holders[rank].within(&self.taken).len() * self.extent.value_size
    }

    fn pack(&mut self, rank: usize, bytes: &mut [u8]) {
        self.converter.store(self.holders[self.own].within(&self.taken_by(rank)), self.data, bytes);
    }

    fn unpack(&mut self, rank: usize, mut bytes: &[u8]) {
        let size = self.extent.value_size;
        let len = self.taken_len() * size;
        let stripe = first_bytes(&mut self.stripe, len);
        let cells = &self.holders[rank];
        for run in cells.runs(cells.within(&self.taken)) {
            let values = bytes.split_off(..run.len * size).expect("the message has every run");
            stripe[run.bytes_from(self.taken.start, size)].copy_from_slice(values);
        }
    }
}
