//! Opens on every rank the very file that rank 0 has open.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};

use mpi_datatype_derive::MpiMessage;
use rustix::fs::OFlags;

use super::call::Call;
use super::draft::require_regular_file;
use super::invalid::changed;
use super::system::{FileSystem, boot_id};
use crate::base::error::Result;

/// What tells one file from another of the same name, also from host to host.
#[derive(Default, PartialEq, MpiMessage)]
#[mpi(crate = "crate")]
struct Identity {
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
    fn of(file: &File) -> io::Result<Self> {
        let about = file.metadata()?;
        Ok(Self {
            len: about.len(),
            modified: [about.mtime(), about.mtime_nsec()],
            inode: (FileSystem::of(file) == FileSystem::Unix).then(|| about.ino()),
            kernel: boot_id().map(str::to_owned),
            device: about.dev(),
        })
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

/// A file that all ranks have open for reading.
pub(super) struct Opened {
    pub(super) file: File,
    /// As rank 0 saw it before it read anything.
    identity: Identity,
}

impl Opened {
    /// Opens the file that the call's path means on rank 0. Collective.
    pub(super) fn on_all_ranks(call: &Call<'_>) -> Result<Self> {
        let found = call.on_first_rank(|| {
            // Opening a pipe would wait for a writer.
            require_regular_file(&fs::metadata(call.path())?)?;
            let file = File::open(call.path())?;
            let identity = Identity::of(&file)?;
            Ok((file, (path::absolute(call.path())?, identity)))
        })?;
        // While it is held open, no other file can take its inode.
        let (_held, about) = found.unzip();
        let (path, identity): (PathBuf, Identity) = call.broadcast(about)?;
        Ok(Self { file: open_to_read(call, &path, &identity)?, identity })
    }

    pub(super) fn len(&self) -> u64 {
        self.identity.len
    }

    /// The same on all ranks, and another for another version of the file.
    pub(super) fn description(&self) -> String {
        let Identity { len, modified: [seconds, nanoseconds], inode, .. } = self.identity;
        format!("{len} bytes, inode {inode:?} and time {seconds}.{nanoseconds:09}")
    }

    /// For rank 0. A rename over the file does no harm, but `numpy.save` and `cp` write into it.
    pub(super) fn require_unchanged(&self) -> io::Result<()> {
        if Identity::of(&self.file)? == self.identity { Ok(()) } else { Err(changed()) }
    }
}

/// Opens the file that rank 0 has found at an absolute path, and has the identity of. Collective.
fn open_to_read(call: &Call<'_>, path: &Path, identity: &Identity) -> Result<File> {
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

/// Opens the draft that rank 0 has made at an absolute path. Its name is random, so no rank can find
/// another file under it. Collective.
pub(super) fn open_to_write(call: &Call<'_>, draft: &Path) -> Result<File> {
    call.settle(open_shared(File::options().write(true), draft))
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
