//! The error for a file whose contents are at fault.

use std::io::{self, ErrorKind};

pub(super) fn invalid_data(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.into())
}
