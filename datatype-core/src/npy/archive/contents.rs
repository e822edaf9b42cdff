//! The bytes of a `.npy` file or of a member, by their offsets in the file.
//!
//! A compressed member's offsets are those that it would have if it were stored.

use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut, Read, Seek, SeekFrom};
use std::ops::Range;

use crc32fast::Hasher;

use super::super::invalid::{changed, invalid_data, read_exact_at};
use super::checksum::Checksum;
use super::entry::Entry;
use super::inflate::Inflater;

pub(crate) struct Contents<'a> {
    file: &'a File,
    bytes: Range<u64>,
    form: Form<'a>,
}

enum Form<'a> {
    /// A whole file, which has no CRC.
    Bare,
    /// With the checksum of all that this rank has read.
    Stored(Checksum),
    Deflated(Inflater<'a>),
}

impl<'a> Contents<'a> {
    pub(crate) fn of_file(file: &'a File, len: u64) -> Self {
        Self { file, bytes: 0..len, form: Form::Bare }
    }

    pub(crate) fn of_member(file: &'a File, entry: &Entry) -> Self {
        let form = match entry.deflated_len {
            None => Form::Stored(Checksum::ending_at(entry.bytes().end)),
            Some(len) => Form::Deflated(Inflater::new(file, entry.start, len)),
        };
        Self { file, bytes: entry.bytes(), form }
    }

    pub(crate) fn file(&self) -> &'a File {
        self.file
    }

    pub(crate) fn bytes(&self) -> Range<u64> {
        self.bytes.clone()
    }

    /// Then only one rank should read, and forward.
    pub(crate) fn is_deflated(&self) -> bool {
        matches!(self.form, Form::Deflated(_))
    }

    /// Then no byte may be read twice, on any rank, and the CRC is known only if all are read.
    pub(crate) fn is_summed_in_pieces(&self) -> bool {
        matches!(self.form, Form::Stored(_))
    }

    /// Offsets should rise within a `lane`. Lanes are numbered from 0, in the order of the file.
    pub(crate) fn read(&mut self, lane: usize, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        match &mut self.form {
            _ if bytes.is_empty() => Ok(()),
            Form::Bare => read_exact_at(self.file, bytes, offset),
            Form::Stored(checksum) => {
                read_exact_at(self.file, bytes, offset).map(|()| checksum.add(offset, bytes))
            }
            Form::Deflated(inflater) => inflater.read(lane, offset - self.bytes.start, bytes),
        }
    }

    /// As [`read`](Self::read), into several places. It must not be deflated.
    pub(crate) fn read_rows(&mut self, offset: u64, mut rows: &mut [IoSliceMut]) -> io::Result<()> {
        assert!(!self.is_deflated());
        let mut piece = Hasher::new();
        let mut total = 0;
        // No other process shares this position.
        self.file.seek(SeekFrom::Start(offset))?;
        while !rows.is_empty() {
            let len = match self.file.read_vectored(rows) {
                Ok(0) => return Err(changed()),
                Ok(len) => len,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            if self.is_summed_in_pieces() {
                hash_start(rows, len, &mut piece);
            }
            total += len as u64;
            IoSliceMut::advance_slices(&mut rows, len);
        }
        if let Form::Stored(checksum) = &mut self.form {
            checksum.add_hashed(offset, total, piece);
        }
        Ok(())
    }

    /// The bytes from `offset` to the end.
    pub(crate) fn stream_from(&mut self, offset: u64) -> impl Read {
        Stream { contents: self, offset }
    }

    /// This rank's share of the member's checksum.
    pub(crate) fn into_checksum(self) -> io::Result<Checksum> {
        let mut share = Checksum::ending_at(self.bytes.end);
        let len = self.bytes.end - self.bytes.start;
        match self.form {
            Form::Bare => {}
            Form::Stored(checksum) => share = checksum,
            Form::Deflated(inflater) => {
                if let Some(whole) = inflater.finish(len)? {
                    share.add_hashed(self.bytes.start, len, whole);
                }
            }
        }
        Ok(share)
    }
}

impl Entry {
    /// Fails if the `shares` cover the member, and its bytes are not those that were written.
    pub(crate) fn check(&self, shares: &[Checksum]) -> io::Result<()> {
        match Checksum::of_whole(shares, self.len) {
            Some(found) if found != self.crc => Err(invalid_data(format!(
                "it is damaged: its CRC-32 is {found:08x}, but was {:08x} when it was written",
                self.crc
            ))),
            _ => Ok(()),
        }
    }
}

/// Hashes the first `len` bytes of `rows`.
fn hash_start(rows: &[IoSliceMut], mut len: usize, hasher: &mut Hasher) {
    for row in rows {
        let filled = row.len().min(len);
        hasher.update(&row[..filled]);
        len -= filled;
        if len == 0 {
            break;
        }
    }
}

struct Stream<'c, 'a> {
    contents: &'c mut Contents<'a>,
    offset: u64,
}

impl Read for Stream<'_, '_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let Self { contents, offset } = self;
        let len = (contents.bytes.end - *offset).min(bytes.len() as u64) as usize;
        let bytes = &mut bytes[..len];
        let len = if matches!(contents.form, Form::Bare) {
            contents.file.seek(SeekFrom::Start(*offset))?;
            contents.file.read(bytes)?
        } else {
            contents.read(0, *offset, bytes).map(|()| len)?
        };
        *offset += len as u64;
        Ok(len)
    }
}
