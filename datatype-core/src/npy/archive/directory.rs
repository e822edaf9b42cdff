//! Finds an archive's members.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::super::invalid::invalid_data;
use super::consistency;
use super::entry::{Entry, Kind, LARGEST_DIRECTORY, MOST_MEMBERS};
use super::names::{member_of, shown};

/// The record that ends an archive lies within this many bytes of its end, comment included.
const LONGEST_END: u64 = 66 << 10;
/// What the `zip` crate may read besides the directory: in the search for it, and of each entry.
const SEARCH_BYTES: u64 = 8 << 20;
/// The best that deflate can do is a match of 258 bytes in two bits.
const BEST_COMPRESSION: u64 = 1032;
/// An error lists this many members.
const MOST_NAMES_SHOWN: usize = 50;

pub(crate) struct Directory {
    zip: ZipArchive<Rationed>,
    file_len: u64,
    /// In the archive's order.
    members: Vec<Member>,
    by_name: HashMap<String, usize>,
}

struct Member {
    name: String,
    kind: Kind,
    /// Among the archive's entries.
    index: usize,
}

impl Directory {
    /// Of two entries with one name, the later counts, as in NumPy.
    pub(crate) fn read(file: &File) -> io::Result<Self> {
        let file_len = file.metadata()?.len();
        check_end(file, file_len)?;
        let left = LARGEST_DIRECTORY as u64 + SEARCH_BYTES;
        let mut rationed = Rationed { file: BufReader::new(file.try_clone()?), left };
        rationed.rewind()?;
        let zip = ZipArchive::new(rationed).map_err(explain)?;
        consistency::check(&zip, file).map_err(explain)?;

        let mut entries = Vec::new();
        for (index, (raw, decoded)) in zip.file_names_raw().zip(zip.file_names()).enumerate() {
            // Many tools write UTF-8 without saying so.
            let name = str::from_utf8(raw).map(Into::into).or(decoded).map_err(explain)?;
            let is_folder = name.ends_with('/');
            entries.extend((!is_folder).then_some((index, name.into_owned())));
        }
        let all = entries.iter().map(|(_, entry)| member_of(entry));
        let texts: HashSet<_> =
            all.filter_map(|(name, kind)| (kind == Kind::Text).then_some(name)).collect();
        let mut members = Vec::<Member>::new();
        let mut by_name = HashMap::new();
        for (index, entry) in entries {
            let (name, kind) = member_of(&entry);
            // Beside an entry `a`, the array `a.npy` goes by its full name.
            let name = if kind == Kind::Array && texts.contains(&name) { entry } else { name };
            let place = *by_name.entry(name.clone()).or_insert(members.len());
            let member = Member { name, kind, index };
            if place < members.len() { members[place] = member } else { members.push(member) }
        }
        Ok(Self { zip, file_len, members, by_name })
    }

    pub(crate) fn members(&self) -> Vec<(String, Kind)> {
        self.members.iter().map(|member| (member.name.clone(), member.kind)).collect()
    }

    pub(crate) fn entry(&mut self, name: &str) -> io::Result<Entry> {
        // Not `NotFound`: a program that hears that starts afresh, and overwrites the checkpoint.
        let place = *self.by_name.get(name).ok_or_else(|| invalid_data(self.absence()))?;
        let Member { kind, index, .. } = self.members[place];
        let found = self.zip.by_index_raw(index).map_err(explain)?;
        if found.encrypted() {
            return Err(invalid_data("it is encrypted; pack it again without a password"));
        }
        let start = found.data_start().expect("the entry's header has been read");
        let (len, packed_len) = (found.size(), found.compressed_size());
        let deflated_len = match found.compression() {
            CompressionMethod::STORE => None,
            CompressionMethod::DEFLATE => Some(packed_len),
            other => {
                return Err(invalid_data(format!(
                    "it is compressed by the method {other}; pack it again with deflate, as \
                     `numpy.savez_compressed` does, or without compression"
                )));
            }
        };
        let is_possible = match deflated_len {
            None => len == packed_len,
            Some(_) => len / BEST_COMPRESSION <= packed_len,
        };
        if !is_possible || packed_len > self.file_len.saturating_sub(start) {
            return Err(invalid_data(format!(
                "it is damaged: it claims {len} bytes, packed in {packed_len} from byte {start} of \
                 a file of {}",
                self.file_len
            )));
        }
        Ok(Entry { kind, start, len, deflated_len, crc: found.crc32() })
    }

    fn absence(&self) -> String {
        let first = self.members.iter().take(MOST_NAMES_SHOWN);
        let names = Vec::from_iter(first.map(|member| shown(&member.name))).join(", ");
        match self.members.len().saturating_sub(MOST_NAMES_SHOWN) {
            _ if names.is_empty() => "it is absent; the file has no members".to_owned(),
            0 => format!("it is absent; the file has {names}"),
            more => format!("it is absent; the file has {names} and {more} more"),
        }
    }
}

/// Refuses two kinds of file before the `zip` crate sees them. It would search all of one that is
/// cut short, and set memory aside for as many members as one claims.
fn check_end(file: &File, file_len: u64) -> io::Result<()> {
    const END: &[u8] = b"PK\x05\x06";
    const ZIP64_END: &[u8] = b"PK\x06\x06";
    /// How far that record lies before the other, and where it has the number of entries.
    const ZIP64_DISTANCE: usize = 76;
    const ZIP64_COUNT: usize = 32;

    let mut tail = vec![0; file_len.min(LONGEST_END) as usize];
    let tail_start = file_len - tail.len() as u64;
    file.read_exact_at(&mut tail, tail_start)?;
    let Some(end) = tail.windows(END.len()).rposition(|bytes| bytes == END) else {
        let mut start = vec![0; file_len.min(2) as usize];
        file.read_exact_at(&mut start, 0)?;
        return Err(invalid_data(match &start[..] {
            b"\x93N" => "it is a .npy file; read it with `npy::read` or `npy::read_list`",
            start if b"PK".starts_with(start) => "it is cut short: its directory is missing",
            _ => "it is not a zip archive, as a .npz is",
        }));
    };
    let zip64 = end.checked_sub(ZIP64_DISTANCE).map(|start| &tail[start..]);
    let count = zip64.filter(|record| record.starts_with(ZIP64_END)).map_or(0, |record| {
        u64::from_le_bytes(*record[ZIP64_COUNT..].first_chunk().expect("the record is whole"))
    });
    if count > MOST_MEMBERS as u64 {
        let reason = format!("it has {count} members, and the limit is {MOST_MEMBERS}");
        return Err(io::Error::new(ErrorKind::FileTooLarge, reason));
    }
    Ok(())
}

fn explain(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) if is_not_about_contents(&error) => error,
        other => invalid_data(format!("it is damaged or cut short: {other}")),
    }
}

/// An offset that is nonsense gives `InvalidInput`.
fn is_not_about_contents(error: &io::Error) -> bool {
    error.kind() == ErrorKind::FileTooLarge
        || (error.raw_os_error().is_some() && error.kind() != ErrorKind::InvalidInput)
}

/// A file of which only so many bytes can be read. Members' own bytes do not pass through it.
struct Rationed {
    file: BufReader<File>,
    left: u64,
}

impl Read for Rationed {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(bytes)?;
        self.left = self.left.checked_sub(len as u64).ok_or_else(|| {
            let reason =
                format!("its directory is damaged, or past the limit of {LARGEST_DIRECTORY} bytes");
            io::Error::new(ErrorKind::FileTooLarge, reason)
        })?;
        Ok(len)
    }
}

impl Seek for Rationed {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }

    /// Unlike a seek, this keeps the buffer.
    fn stream_position(&mut self) -> io::Result<u64> {
        self.file.stream_position()
    }
}
