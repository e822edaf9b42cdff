//! What Linux can tell or do beyond POSIX. Elsewhere each call does the cautious thing.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

/// The same for all processes of one running kernel, containers included, and for no others.
pub(super) fn boot_id() -> Option<&'static str> {
    static ID: OnceLock<Option<String>> = OnceLock::new();
    let id = ID.get_or_init(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").ok());
    id.as_deref().map(str::trim).filter(|id| !id.is_empty())
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum FileSystem {
    /// Local disks, NFS, Lustre, GPFS and their like.
    Unix,
    /// Each mount may number the inodes in its own way.
    Fuse,
    /// As `Fuse`; and a lock keeps others from writing.
    Smb,
}

impl FileSystem {
    #[cfg(target_os = "linux")]
    pub(super) fn of(file: &File) -> Self {
        // The numbers of statfs(2).
        match rustix::fs::fstatfs(file).map(|about| about.f_type as u32) {
            Ok(0x6573_5546) => Self::Fuse,
            Ok(0xff53_4d42 | 0xfe53_4d42) => Self::Smb,
            _ => Self::Unix,
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn of(_: &File) -> Self {
        Self::Unix
    }
}

/// Sets space aside, so that a full disk shows before anything is written. The file keeps its
/// length, so that a write that is lost at its end shows too.
#[cfg(target_os = "linux")]
pub(super) fn reserve(file: &File, bytes: Range<u64>) -> io::Result<()> {
    use rustix::io::Errno;
    let len = bytes.end - bytes.start;
    match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, bytes.start, len) {
        Err(error @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => Err(error.into()),
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn reserve(_: &File, _: Range<u64>) -> io::Result<()> {
    Ok(())
}

/// Sends bytes that have just been written on to the disk, which then works while the next are
/// gathered. An error is kept for the sync at the end.
#[cfg(target_os = "linux")]
pub(super) fn start_writeback(file: &File, bytes: Range<u64>) {
    use std::ffi::{c_int, c_uint};
    use std::os::fd::AsRawFd;

    const SYNC_FILE_RANGE_WRITE: c_uint = 2;
    unsafe extern "C" {
        fn sync_file_range(file: c_int, offset: i64, len: i64, flags: c_uint) -> c_int;
    }
    let len = (bytes.end - bytes.start) as i64;
    // SAFETY: the file is open, and the call touches no memory.
    unsafe { sync_file_range(file.as_raw_fd(), bytes.start as i64, len, SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn start_writeback(_: &File, _: Range<u64>) {}
