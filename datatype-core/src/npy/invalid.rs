//! The errors for a file whose contents are at fault.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

pub(super) fn invalid_data(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.into())
}

pub(super) fn changed() -> io::Error {
    invalid_data("it was cut short or overwritten while it was being read")
}

/// For bytes that the file had when it was opened.
pub(super) fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
        .map_err(|error| if error.kind() == ErrorKind::UnexpectedEof { changed() } else { error })
}
