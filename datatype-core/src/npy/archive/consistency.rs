//! Checks an archive's directory against its members' own headers, as NumPy does.
//!
//! No CRC covers the directory, and the `zip` crate believes it. A damaged name would give one member's
//! data for another's, and a damaged count would hide members. The crate cannot do this for us, since it
//! shows only the last record of each name.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;

use zip::ZipArchive;
use zip::result::{ZipError, ZipResult};

use super::entry::LARGEST_DIRECTORY;

const RECORD_SIGNATURE: &[u8] = b"PK\x01\x02";
const RECORD_BYTES: usize = 46;
const LOCAL_HEADER_BYTES: usize = 30;
const ZIP64_FIELD: u64 = 1;
/// Stands for a number that is in the ZIP64 field.
const IN_ZIP64_FIELD: u64 = u32::MAX as u64;

/// A member's record in the directory.
struct Record {
    name: Vec<u8>,
    /// Of the member's own header, from the start of the archive.
    header_offset: u64,
    /// In the file.
    end: u64,
}

pub(super) fn check(zip: &ZipArchive<impl Read + Seek>, file: &File) -> ZipResult<()> {
    let start = zip.central_directory_start();
    let mut names = HashSet::new();
    let mut at = start;
    while at - start <= LARGEST_DIRECTORY as u64
        && let Some(Record { name, header_offset, end }) = Record::read(file, at)?
    {
        if local_name(file, zip.offset().saturating_add(header_offset))? != name {
            return Err(damage("a member has two different names"));
        }
        names.insert(name);
        at = end;
    }
    match names.len() == zip.len() {
        true => Ok(()),
        false => Err(damage("it lists another number of members than it counts")),
    }
}

impl Record {
    /// `None` where the directory ends.
    fn read(file: &File, at: u64) -> ZipResult<Option<Self>> {
        if bytes_at(file, at, RECORD_SIGNATURE.len())? != RECORD_SIGNATURE {
            return Ok(None);
        }
        let fixed = bytes_at(file, at, RECORD_BYTES)?;
        let [name_len, extra_len, comment_len] =
            [28, 30, 32].map(|start| number(&fixed[start..start + 2]) as usize);
        let [packed_len, len, offset] = [20, 24, 42].map(|start| number(&fixed[start..start + 4]));
        let mut name = bytes_at(file, at + RECORD_BYTES as u64, name_len + extra_len)?;
        let extra = name.split_off(name_len);
        let header_offset = match offset {
            IN_ZIP64_FIELD => {
                let place = [len, packed_len].iter().filter(|&&len| len == IN_ZIP64_FIELD).count();
                zip64_number(&extra, place).ok_or(damage("a member has no offset"))?
            }
            _ => offset,
        };
        let end = at + (RECORD_BYTES + name_len + extra_len + comment_len) as u64;
        Ok(Some(Self { name, header_offset, end }))
    }
}

/// The number at that `place` in the ZIP64 one of a record's extra `fields`.
fn zip64_number(mut fields: &[u8], place: usize) -> Option<u64> {
    loop {
        let (heading, rest) = fields.split_at_checked(4)?;
        let (body, later) = rest.split_at_checked(number(&heading[2..]) as usize)?;
        if number(&heading[..2]) == ZIP64_FIELD {
            return body.chunks_exact(8).nth(place).map(number);
        }
        fields = later;
    }
}

fn local_name(file: &File, header: u64) -> io::Result<Vec<u8>> {
    let name_len = number(&bytes_at(file, header, LOCAL_HEADER_BYTES)?[26..28]);
    bytes_at(file, header + LOCAL_HEADER_BYTES as u64, name_len as usize)
}

fn bytes_at(file: &File, at: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    file.read_exact_at(&mut bytes, at).map(|()| bytes)
}

/// Little-endian.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn damage(what: &'static str) -> ZipError {
    ZipError::InvalidArchive(what.into())
}
