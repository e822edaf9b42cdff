//! What an archive's directory says of one member, and the limits of both.

use std::ops::Range;

use mpi_datatype_derive::MpiMessage;

/// Every rank keeps the names.
pub(crate) const MOST_MEMBERS: usize = 100_000;
/// In bytes, names included.
pub(crate) const LARGEST_DIRECTORY: usize = 16 << 20;
/// Every rank gets a copy.
pub(crate) const LONGEST_TEXT: usize = 64 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, MpiMessage)]
#[mpi(crate = "crate")]
pub(crate) enum Kind {
    /// A `.npy` file.
    #[default]
    Array,
    Text,
}

#[derive(Clone, Copy, Default, MpiMessage)]
#[mpi(crate = "crate")]
pub(crate) struct Entry {
    pub(crate) kind: Kind,
    /// Where its bytes begin in the file.
    pub(crate) start: u64,
    /// Once inflated.
    pub(crate) len: u64,
    /// The bytes that it takes in the file, if it is compressed.
    pub(crate) deflated_len: Option<u64>,
    pub(crate) crc: u32,
}

impl Entry {
    /// Its place in the file, or where it would lie if it were not compressed.
    pub(crate) fn bytes(&self) -> Range<u64> {
        self.start..self.start + self.len
    }
}
