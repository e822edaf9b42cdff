//! Removes the drafts that killed jobs have left, and none that a job may still be writing.
//!
//! A writer locks its draft, and the kernel lets go when the process ends. But on some network file
//! systems a lock silently holds only on its own host. So the writer also marks the draft with its
//! kernel and mount. A free lock proves the writer dead to those who have the same; all others
//! also wait until nothing has been written for a day.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::system::{FileSystem, boot_id};
use crate::types::layout::Fingerprint;

/// A draft is named `.NAME.draft-XXXXXX.partial`.
pub(super) const INFIX: &str = ".draft-";
pub(super) const RANDOM_CHARACTERS: usize = 6;
pub(super) const SUFFIX: &str = ".partial";

const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// A directory of more files is listed only so often, or writing many would take quadratic time.
const MANY_FILES: usize = 1000;
const BETWEEN_LONG_SWEEPS: Duration = Duration::from_secs(60 * 60);
static LAST_LONG_SWEEP: Mutex<Option<(PathBuf, Instant)>> = Mutex::new(None);

/// Shows that `draft` is in use, until it is closed. The header will overwrite the mark.
pub(super) fn claim(draft: &File) -> io::Result<()> {
    let is_locked = FileSystem::of(draft) != FileSystem::Smb && draft.try_lock().is_ok();
    match mark(&draft.metadata()?) {
        Some(mark) if is_locked => draft.write_all_at(mark.as_bytes(), 0),
        _ => Ok(()),
    }
}

/// Names the processes that are sure to see each other's locks on this file.
fn mark(draft: &Metadata) -> Option<String> {
    Some(format!("draft {:016x}\n", Fingerprint::new().name(boot_id()?).word(draft.dev()).finish()))
}

/// Removes the abandoned drafts of the user whose `new` draft is in `directory`. Whatever cannot be
/// listed, opened or removed stays.
pub(super) fn sweep(directory: &Path, new: &Metadata) {
    let last = || LAST_LONG_SWEEP.lock().unwrap_or_else(PoisonError::into_inner);
    let is_recent = |(swept, when): &(PathBuf, Instant)| {
        swept == directory && when.elapsed() < BETWEEN_LONG_SWEEPS
    };
    if last().as_ref().is_some_and(is_recent) {
        return;
    }
    let mut files = 0;
    for entry in fs::read_dir(directory).into_iter().flatten().map_while(Result::ok) {
        files += 1;
        if is_draft(&entry.file_name()) && is_abandoned(&entry.path(), new).unwrap_or(false) {
            _ = fs::remove_file(entry.path());
        }
    }
    if files > MANY_FILES {
        *last() = Some((directory.to_owned(), Instant::now()));
    }
}

fn is_draft(name: &OsStr) -> bool {
    let middle = name.to_str().and_then(|name| name.strip_prefix('.')?.strip_suffix(SUFFIX));
    middle.and_then(|middle| middle.rsplit_once(INFIX)).is_some_and(|(_, random)| {
        random.len() == RANDOM_CHARACTERS && random.bytes().all(|it| it.is_ascii_alphanumeric())
    })
}

fn is_abandoned(path: &Path, new: &Metadata) -> io::Result<bool> {
    let found = fs::symlink_metadata(path)?;
    if !found.is_file() || found.uid() != new.uid() || found.ino() == new.ino() {
        return Ok(false);
    }
    let mut file = File::open(path)?;
    let about = file.metadata()?;
    // Both times are by the file system's clock, which may not be this host's.
    let idle = new.modified()?.duration_since(about.modified()?).unwrap_or_default();
    // A writer locks before it marks, so the mark is read first.
    let is_from_here = mark(&about).is_some_and(|mark| {
        let mut start = vec![0; mark.len()];
        file.read_exact(&mut start).is_ok() && start == mark.as_bytes()
    });
    if !is_from_here && idle < ABANDONED_AFTER {
        return Ok(false);
    }
    Ok(match file.try_lock_shared() {
        Ok(()) => true,
        Err(TryLockError::WouldBlock) => false,
        // The file system has no locks.
        Err(TryLockError::Error(_)) => !is_from_here,
    })
}
