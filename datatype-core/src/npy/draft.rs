//! The file that a checkpoint is written to, until it is whole and takes the target's place.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use tempfile::NamedTempFile;

use super::access::Access;
use super::archive::Piece;
use super::sweep;
use super::system::reserve;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// A draft's name has this many characters of the target's.
const CHARACTERS_KEPT: usize = 32;

/// Removed when dropped.
pub(super) struct Draft {
    file: NamedTempFile,
    target: PathBuf,
    /// That of the file which is there now.
    access: Option<Access>,
}

impl Draft {
    /// A new file beside `path`.
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        let (target, previous) = follow_links(path)?;
        if let Some(previous) = &previous {
            // A rename would heed neither: it replaces devices, and files that are read-only.
            require_regular_file(previous)?;
            rustix::fs::access(&target, rustix::fs::Access::WRITE_OK)?;
        }
        let (Some(directory), Some(name)) = (target.parent(), target.file_name()) else {
            return Err(Errno::NOENT.into());
        };
        let name: String = name.to_string_lossy().chars().take(CHARACTERS_KEPT).collect();
        let prefix = format!(".{name}{}", sweep::INFIX);
        let mode = if previous.is_some() { 0o600 } else { 0o666 };
        let file = tempfile::Builder::new()
            .prefix(&prefix)
            .rand_bytes(sweep::RANDOM_CHARACTERS)
            .suffix(sweep::SUFFIX)
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(directory)
            .map_err(|error| {
                let kind = error.kind();
                io::Error::new(kind, format!("no file can be made in {directory:?}: {kind}"))
            })?;
        sweep::claim(file.as_file())?;
        // An abandoned draft may have the very space that this one needs.
        sweep::sweep(directory, &file.as_file().metadata()?);
        let access = previous.map(|previous| Access::of(&target, &previous));
        Ok(Self { file, target, access })
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    /// Sets space aside for `bytes` that are about to be written.
    pub(super) fn reserve(&self, bytes: Range<u64>) -> io::Result<()> {
        reserve(self.file.as_file(), bytes)
    }

    /// Adds the `pieces` in order, and replaces the target. Whatever else has been written is
    /// synced, and ends at `written_len`.
    ///
    /// The last piece should be the one without which nothing loads the file, since a killed job
    /// leaves its draft behind.
    pub(super) fn commit(self, written_len: Option<u64>, pieces: &[Piece]) -> io::Result<()> {
        // Opened afresh, since a network file system may have kept the old length.
        let file = File::options().write(true).open(self.path())?;
        let found = file.metadata()?.len();
        if let Some(len) = written_len.filter(|&len| len != found) {
            let reason = format!(
                "the file has {found} of {len} bytes; the disk may be full, or a quota used up"
            );
            return Err(io::Error::new(ErrorKind::WriteZero, reason));
        }
        pieces.iter().try_for_each(|piece| file.write_all_at(&piece.bytes, piece.offset))?;
        // An archive without members is shorter than the draft's mark.
        if let Some(len) = pieces.iter().map(Piece::end).max().filter(|&len| len < found)
            && written_len.is_none()
        {
            file.set_len(len)?;
        }
        if let Some(access) = &self.access {
            access.grant(&file)?;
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
