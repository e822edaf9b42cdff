//! The bytes of an archive that belong to no member: the entries' headers, and the directory.
//!
//! The `zip` crate writes them to memory, and is told of each member only its length and CRC.

use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipWriter};

/// That of a `.npy` file's elements, which so stay aligned inside the archive.
const ALIGNMENT: u16 = 64;

/// Bytes for a place in a file.
pub(crate) struct Piece {
    pub(crate) offset: u64,
    pub(crate) bytes: Vec<u8>,
}

impl Piece {
    pub(crate) fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }
}

pub(crate) struct Outline {
    zip: ZipWriter<Recorder>,
    /// The recorder's, which is moved past each member.
    position: Arc<AtomicU64>,
}

impl Outline {
    pub(crate) fn new() -> Self {
        let position = Arc::<AtomicU64>::default();
        let recorder = Recorder { position: position.clone(), pieces: Vec::new() };
        Self { zip: ZipWriter::new(recorder), position }
    }

    /// Adds an entry, and says where its bytes begin.
    pub(crate) fn begin_member(&mut self, entry_name: &str) -> io::Result<u64> {
        // No time is recorded, so that equal data give equal files.
        let options = SimpleFileOptions::DEFAULT
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(DateTime::DEFAULT)
            .system(System::Unix)
            .large_file(true)
            .with_alignment(ALIGNMENT);
        self.zip.start_file(entry_name, options)?;
        Ok(self.position.load(Ordering::Relaxed))
    }

    pub(crate) fn end_member(&mut self, len: u64, crc: u32) -> io::Result<()> {
        self.position.fetch_add(len, Ordering::Relaxed);
        // SAFETY: this only sets two numbers. Wrong ones would spoil the archive, but no memory.
        Ok(unsafe { self.zip.set_file_metadata(len, crc) }?)
    }

    /// To be written in order: a piece may correct an earlier one, and the directory is last.
    pub(crate) fn finish(self) -> io::Result<Vec<Piece>> {
        Ok(self.zip.finish()?.pieces)
    }
}

struct Recorder {
    position: Arc<AtomicU64>,
    pieces: Vec<Piece>,
}

impl Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let offset = self.position.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        match self.pieces.last_mut() {
            Some(last) if last.end() == offset => last.bytes.extend(bytes),
            _ => self.pieces.push(Piece { offset, bytes: bytes.to_vec() }),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Recorder {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::Current(by) => self.position.load(Ordering::Relaxed).wrapping_add_signed(by),
            SeekFrom::End(by) => {
                self.pieces.iter().map(Piece::end).max().unwrap_or(0).wrapping_add_signed(by)
            }
        };
        self.position.store(position, Ordering::Relaxed);
        Ok(position)
    }
}
