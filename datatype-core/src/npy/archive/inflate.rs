//! Inflates a compressed member as it is asked for, in bounded memory.

use std::fs::File;
use std::io::{self, ErrorKind};

use crc32fast::Hasher;
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};

use super::super::invalid::{invalid_data, read_exact_at};

/// Each takes about 43 kB.
const MOST_LANES: usize = 1024;
const BUFFER_BYTES: usize = 64 << 10;

/// A deflated stream can only be read forward. So whoever reads several stretches of it by turns
/// gives each a *lane*, which keeps its own place.
pub(super) struct Inflater<'a> {
    input: Input<'a>,
    lanes: Vec<Lane>,
}

/// The compressed bytes.
struct Input<'a> {
    file: &'a File,
    start: u64,
    len: u64,
    buffer: Vec<u8>,
    /// Counted from `start`.
    buffer_offset: u64,
}

#[derive(Clone)]
struct Lane {
    state: Box<InflateState>,
    consumed: u64,
    /// How many bytes it has given, and their CRC.
    position: u64,
    crc: Hasher,
    has_ended: bool,
}

impl<'a> Inflater<'a> {
    /// For the `len` compressed bytes at `start`.
    pub(super) fn new(file: &'a File, start: u64, len: u64) -> Self {
        let input = Input { file, start, len, buffer: Vec::new(), buffer_offset: 0 };
        Self { input, lanes: Vec::new() }
    }

    /// Fills `bytes` from `offset` of the inflated member. A new lane starts where the last one is.
    pub(super) fn read(&mut self, lane: usize, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        if lane >= MOST_LANES {
            let reason = format!(
                "it is compressed and in Fortran order, with values of over {MOST_LANES} entries; \
                 save it in C order, or with `numpy.savez`"
            );
            return Err(io::Error::new(ErrorKind::FileTooLarge, reason));
        }
        while self.lanes.len() <= lane {
            self.lanes.push(self.lanes.last().cloned().unwrap_or_else(Lane::new));
        }
        let lane = &mut self.lanes[lane];
        if lane.position > offset {
            *lane = Lane::new();
        }
        lane.skip_to(offset, &mut self.input)?;
        lane.fill(bytes, &mut self.input)
    }

    /// The CRC of the member, which must have `len` bytes. `None` if nothing was read.
    pub(super) fn finish(mut self, len: u64) -> io::Result<Option<Hasher>> {
        let Some(mut lane) = self.lanes.into_iter().max_by_key(|lane| lane.position) else {
            return Ok(None);
        };
        lane.skip_to(len, &mut self.input)?;
        if lane.advance(&mut [0], &mut self.input)? > 0 {
            return Err(invalid_data(format!(
                "it is damaged: it inflates to more than the {len} bytes that it claims"
            )));
        }
        Ok(Some(lane.crc))
    }
}

impl Lane {
    fn new() -> Self {
        let state = InflateState::new_boxed(DataFormat::Raw);
        Self { state, consumed: 0, position: 0, crc: Hasher::new(), has_ended: false }
    }

    fn skip_to(&mut self, offset: u64, input: &mut Input<'_>) -> io::Result<()> {
        let mut skipped = Vec::new();
        while self.position < offset {
            skipped.resize((offset - self.position).min(BUFFER_BYTES as u64) as usize, 0);
            self.fill(&mut skipped, input)?;
        }
        Ok(())
    }

    fn fill(&mut self, mut bytes: &mut [u8], input: &mut Input<'_>) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.advance(bytes, input)? {
                0 => return Err(invalid_data("it is damaged: it inflates to less than it claims")),
                len => bytes = &mut bytes[len..],
            }
        }
        Ok(())
    }

    /// Gives some bytes, or none at the end of the stream.
    fn advance(&mut self, bytes: &mut [u8], input: &mut Input<'_>) -> io::Result<usize> {
        while !self.has_ended {
            let step = inflate(&mut self.state, input.from(self.consumed)?, bytes, MZFlush::None);
            self.consumed += step.bytes_consumed as u64;
            self.has_ended = step.status == Ok(MZStatus::StreamEnd);
            if step.bytes_written > 0 {
                self.position += step.bytes_written as u64;
                self.crc.update(&bytes[..step.bytes_written]);
                return Ok(step.bytes_written);
            }
            if !self.has_ended && step.bytes_consumed == 0 {
                return Err(invalid_data("it is damaged: its compressed bytes do not inflate"));
            }
        }
        Ok(0)
    }
}

impl Input<'_> {
    /// Some bytes from `offset` on, or none at the end.
    fn from(&mut self, offset: u64) -> io::Result<&[u8]> {
        let buffered = self.buffer_offset..self.buffer_offset + self.buffer.len() as u64;
        if !buffered.contains(&offset) {
            self.buffer.resize((self.len - offset).min(BUFFER_BYTES as u64) as usize, 0);
            self.buffer_offset = offset;
            read_exact_at(self.file, &mut self.buffer, self.start + offset)?;
        }
        Ok(&self.buffer[(offset - self.buffer_offset) as usize..])
    }
}
