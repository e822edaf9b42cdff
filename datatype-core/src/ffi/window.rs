//! Memory that the ranks of one host share.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr;

use mpi::ffi::{self, MPI_Aint, MPI_Win};

use super::communicator::Comm;
use super::environment::{call, output};
use super::permit::Permit;
use crate::error::Result;

/// Every segment starts at a multiple of this. Open MPI 4 itself aligns to 8 bytes only.
pub(crate) const SEGMENT_ALIGNMENT: usize = 128;

/// A segment for each rank of a communicator. Freeing it is collective, so a drop only leaks it.
pub(crate) struct Window {
    raw: MPI_Win,
    segments: Vec<*mut [u8]>,
}

// SAFETY: the handle and the addresses are valid on every thread of the process.
unsafe impl Send for Window {}
// SAFETY: a shared window only tells its addresses.
unsafe impl Sync for Window {}

impl Window {
    /// Collective over ranks that can share memory, each of which gets at least its own `bytes`.
    /// From now on, errors on `host` return rather than abort.
    pub(crate) fn allocate(host: Comm<'_>, bytes: usize) -> Result<Self> {
        let (size, mut base) = ((bytes + SEGMENT_ALIGNMENT) as MPI_Aint, ptr::null_mut::<u8>());
        // SAFETY: the communicator is live, and each call writes its results.
        unsafe {
            call!(MPI_Comm_set_errhandler(host.raw, ffi::RSMPI_ERRORS_RETURN))?;
            let mut info = output(|info| call!(MPI_Info_create(info)))?;
            // Lets each segment have pages of its own, near its rank. It is only a hint.
            ffi::MPI_Info_set(info, c"alloc_shared_noncontig".as_ptr(), c"true".as_ptr());
            let base = &raw mut base;
            let raw = output(|new| {
                call!(MPI_Win_allocate_shared(size, 1, info, host.raw, base.cast(), new))
            });
            ffi::MPI_Info_free(&mut info);
            let raw = raw?;
            // Mappings start on pages, so every rank rounds a segment's address up alike.
            let segment = |rank| {
                let size = output(|size| {
                    call!(MPI_Win_shared_query(raw, rank, size, &mut 0, base.cast()))
                })?;
                let start = (*base).map_addr(|address| address.next_multiple_of(SEGMENT_ALIGNMENT));
                let bytes = (size as usize).saturating_sub(SEGMENT_ALIGNMENT);
                Ok(ptr::slice_from_raw_parts_mut(start, bytes))
            };
            Ok(Self { raw, segments: (0..host.size as c_int).map(segment).collect::<Result<_>>()? })
        }
    }

    /// Where `bytes` of a rank's segment start. They are mapped until the window is freed.
    pub(crate) fn address(&self, rank: usize, bytes: Range<usize>) -> *mut u8 {
        let segment = self.segments[rank];
        assert!(bytes.start <= bytes.end && bytes.end <= segment.len());
        segment.cast::<u8>().wrapping_add(bytes.start)
    }

    /// Collective over the window's ranks.
    pub(crate) fn free(mut self, _: Permit) -> Result<()> {
        // SAFETY: the window is live.
        unsafe { call!(MPI_Win_free(&mut self.raw)) }
    }
}

/// How many bytes are left for windows, where the system tells. MPI may hang when asked for more,
/// or succeed and leave the first write to kill the process.
pub(crate) fn free_shared_bytes() -> Option<usize> {
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    {
        unsafe extern "C" {
            fn statvfs(path: *const std::ffi::c_char, words: *mut [usize; 32]) -> c_int;
        }
        let mut words = [0; 32];
        // SAFETY: the words are more than a `struct statvfs`, which starts with five of them.
        if unsafe { statvfs(c"/dev/shm".as_ptr(), &mut words) } == 0 {
            let [_, block, all, _, available, ..] = words;
            // A file system without a limit has no blocks.
            return (all > 0).then(|| block.saturating_mul(available));
        }
    }
    None
}
