//! The ZIP around the members of a `.npz`. Nothing here knows of ranks or arrays.

mod checksum;
mod consistency;
mod contents;
mod directory;
mod entry;
mod inflate;
mod names;
#[allow(unsafe_code)]
mod outline;

pub(super) use checksum::Checksum;
pub(super) use contents::Contents;
pub(super) use directory::Directory;
pub(super) use entry::{Entry, Kind, LARGEST_DIRECTORY, LONGEST_TEXT, MOST_MEMBERS};
pub(super) use names::{LONGEST_NAME, entry_name, shown};
pub(super) use outline::{Outline, Piece};
