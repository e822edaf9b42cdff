//! Opens on every rank the very file that rank 0 has open.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use mpi_datatype_derive::MpiMessage;
use rustix::fs::OFlags;

use super::call::Call;
use super::invalid::invalid_data;
use super::system::{FileSystem, boot_id};
use crate::base::error::Result;

/// What tells one file from another of the same name, also from host to host.
#[derive(Default, PartialEq, MpiMessage)]
#[mpi(crate = "crate")]
pub(super) struct Identity {
    len: u64,
    /// Seconds and nanoseconds.
    modified: [i64; 2],
    /// `None` where each mount numbers the files in its own way.
    inode: Option<u64>,
    /// The device's number means something only to this kernel.
    kernel: Option<String>,
    device: u64,
}

impl Identity {
    pub(super) fn of(file: &File) -> io::Result<Self> {
        let about = file.metadata()?;
        Ok(Self {
            len: about.len(),
            modified: [about.mtime(), about.mtime_nsec()],
            inode: (FileSystem::of(file) == FileSystem::Unix).then(|| about.ino()),
            kernel: boot_id().map(str::to_owned),
            device: about.dev(),
        })
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    fn is_same_file(&self, other: &Self) -> bool {
        let is_same_version = self.len == other.len && self.modified == other.modified;
        if self.inode.is_none() || other.inode.is_none() {
            return is_same_version;
        }
        let is_same_host = self.kernel.is_some() && self.kernel == other.kernel;
        is_same_version
            && self.inode == other.inode
            && (!is_same_host || self.device == other.device)
    }
}

/// Opens the file that rank 0 has found at an absolute path, and has the identity of. Collective.
pub(super) fn open_to_read(call: &Call<'_>, path: &Path, identity: &Identity) -> Result<File> {
    let open = || {
        // If this rank has a pipe under that name, it must not wait for a writer.
        let mut options = File::options();
        options.read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed());
        let file = open_shared(&options, path)?;
        if !Identity::of(&file)?.is_same_file(identity) {
            return Err(not_shared(
                "it is not the file that rank 0 found: either it was replaced just now, or",
            ));
        }
        rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
        Ok(file)
    };
    call.settle(open())
}

/// Opens the draft whose absolute path rank 0 has. Its name is random, so no rank can find another
/// file under it. Collective.
pub(super) fn open_to_write(call: &Call<'_>, draft: Option<&Path>) -> Result<File> {
    let path: PathBuf = call.broadcast(draft.map(Path::to_owned))?;
    call.settle(open_shared(File::options().write(true), &path))
}

fn open_shared(options: &OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path).map_err(|error| match error.kind() {
        // A program that hears `NotFound` starts afresh, and overwrites the checkpoint.
        ErrorKind::NotFound => {
            not_shared("the file that rank 0 has open is not there, so it seems that")
        }
        _ => error,
    })
}

fn not_shared(evidence: &str) -> io::Error {
    let reason = format!(
        "{evidence} each host has its own, as in /tmp; all ranks must see the same directory"
    );
    io::Error::new(ErrorKind::InvalidInput, reason)
}

pub(super) fn changed() -> io::Error {
    invalid_data("it was cut short or overwritten while it was being read")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_counts_only_on_one_host_and_an_inode_only_where_it_is_stable() {
        let identity = |kernel: &str, device, inode| Identity {
            kernel: Some(kernel.to_owned()),
            device,
            inode,
            ..Identity::default()
        };
        let first = identity("a", 1, Some(7));
        assert!(first.is_same_file(&identity("b", 2, Some(7))));
        assert!(first.is_same_file(&identity("a", 2, None)));
        assert!(!first.is_same_file(&identity("a", 2, Some(7))));
        assert!(!first.is_same_file(&identity("b", 1, Some(8))));
        assert!(!first.is_same_file(&Identity { modified: [0, 1], ..identity("b", 1, Some(7)) }));
    }
}
