//! The file that a checkpoint is written to, until it is whole and takes the target's place.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{self, Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use tempfile::NamedTempFile;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// A draft's name has this many characters of the target's.
const CHARACTERS_KEPT: usize = 32;

/// Removed when dropped.
pub(super) struct Draft {
    file: NamedTempFile,
    target: PathBuf,
    previous: Option<Metadata>,
    /// The file system has set aside all the space, so no write can find it full.
    pub(super) is_reserved: bool,
}

impl Draft {
    /// An empty file beside `path`, which will grow to `len` bytes.
    pub(super) fn create(path: &Path, len: u64) -> io::Result<Self> {
        let (target, previous) = follow_links(path)?;
        if let Some(previous) = &previous {
            // A rename would heed neither: it replaces devices, and files that are read-only.
            require_regular_file(previous)?;
            access(&target, Access::WRITE_OK)?;
        }
        let (Some(directory), Some(name)) = (target.parent(), target.file_name()) else {
            return Err(Errno::NOENT.into());
        };
        let name = name.to_string_lossy().replace(':', "-");
        let prefix = format!(".{}.", name.chars().take(CHARACTERS_KEPT).collect::<String>());
        let mode = if previous.is_some() { 0o600 } else { 0o666 };
        let file = tempfile::Builder::new()
            .prefix(&prefix)
            .suffix(".partial")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(directory)
            .map_err(|error| {
                let kind = error.kind();
                io::Error::new(kind, format!("no file can be made in {directory:?}: {kind}"))
            })?;
        let is_reserved = reserve(file.as_file(), len)?;
        Ok(Self { file, target, previous, is_reserved })
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    /// Replaces the target, once `data_len` bytes have been synced after the room for the header.
    pub(super) fn commit(self, header: &[u8], data_len: u64) -> io::Result<()> {
        // Opened afresh, since a network file system may have kept the old length.
        let file = File::options().write(true).open(self.path())?;
        // The header comes last, so that nothing loads a draft that a killed job left behind.
        file.write_all_at(header, 0)?;
        let (found, len) = (file.metadata()?.len(), header.len() as u64 + data_len);
        if found != len {
            return Err(lost_bytes(&format!("the file has {found} of {len} bytes")));
        }
        if let Some(previous) = &self.previous {
            // Only root may keep the owner, only a member the group, and some file systems neither.
            _ = fchown(&file, Some(previous.uid()), None);
            _ = fchown(&file, None, Some(previous.gid()));
            if file.metadata()?.permissions() != previous.permissions() {
                file.set_permissions(previous.permissions())?;
            }
        }
        file.sync_all()?;
        self.file.persist(&self.target).map_err(|failure| failure.error)?;
        // Not every directory can be opened or synced. Either way, a crash leaves a whole file.
        _ = self.target.parent().map(|directory| File::open(directory)?.sync_all());
        Ok(())
    }
}

/// The file that `path` leads to, which need not exist yet.
fn follow_links(path: &Path) -> io::Result<(PathBuf, Option<Metadata>)> {
    let mut path = path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => path = path.with_file_name(fs::read_link(&path)?),
            Ok(found) => return Ok((path, Some(found))),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok((path, None)),
            Err(error) => return Err(error),
        }
    }
    Err(Errno::LOOP.into())
}

pub(super) fn require_regular_file(found: &Metadata) -> io::Result<()> {
    match found {
        _ if found.is_file() => Ok(()),
        _ if found.is_dir() => Err(Errno::ISDIR.into()),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file")),
    }
}

/// Past this limit, a write would end the process with a signal.
pub(super) fn check_size_limit(len: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if limit < len => Err(io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it takes {len} bytes, but `ulimit -f` allows a file only {limit}"),
        )),
        _ => Ok(()),
    }
}

/// For a write that failed although MPI reported no error.
pub(super) fn lost_bytes(evidence: &str) -> io::Error {
    let reason = format!("{evidence}; the disk may be full, or a quota used up");
    io::Error::new(ErrorKind::WriteZero, reason)
}

/// The file keeps its length, so that a write that is lost at its end shows.
#[cfg(target_os = "linux")]
fn reserve(file: &File, len: u64) -> io::Result<bool> {
    const BLOCK_BYTES: u64 = 512;
    match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, len) {
        // Some file systems agree, and set nothing aside.
        Ok(()) => Ok(file.metadata()?.blocks() >= len / BLOCK_BYTES),
        Err(error @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => Err(error.into()),
        Err(_) => Ok(false),
    }
}

#[cfg(not(target_os = "linux"))]
fn reserve(_: &File, _: u64) -> io::Result<bool> {
    Ok(false)
}
