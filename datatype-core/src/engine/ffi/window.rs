//! Memory that the ranks of one host share.

use std::ffi::c_int;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::{ptr, slice};

use mpi::ffi::{self, MPI_Aint, MPI_Win};

use super::communicator::Comm;
use crate::base::error::Result;
use crate::runtime::ffi::Permit;
use crate::runtime::ffi::{call, output};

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
            call!(MPI_Comm_set_errhandler(host.raw(), ffi::RSMPI_ERRORS_RETURN))?;
            let mut info = output(|info| call!(MPI_Info_create(info)))?;
            // Lets each segment have pages of its own, near its rank. It is only a hint.
            _ = call!(MPI_Info_set(info, c"alloc_shared_noncontig".as_ptr(), c"true".as_ptr()));
            let base = &raw mut base;
            let raw = output(|new| {
                call!(MPI_Win_allocate_shared(size, 1, info, host.raw(), base.cast(), new))
            });
            _ = call!(MPI_Info_free(&mut info));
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
            Ok(Self {
                raw,
                segments: (0..host.size() as c_int).map(segment).collect::<Result<_>>()?,
            })
        }
    }

    /// Where `bytes` of a rank's segment start. They are mapped until the window is freed, but may
    /// be touched only once they [have pages](Self::get_pages).
    pub(crate) fn address(&self, rank: usize, bytes: Range<usize>) -> *mut u8 {
        let segment = self.segments[rank];
        assert!(bytes.start <= bytes.end && bytes.end <= segment.len());
        segment.cast::<u8>().wrapping_add(bytes.start)
    }

    /// Has the system give pages to `bytes` of a segment, and tells whether it had enough.
    ///
    /// MPI only maps a window. If there is no page when a byte is first touched, the process dies
    /// of `SIGBUS`. A system call that touches it fails instead, so one fills the bytes with zeros.
    ///
    /// # Safety
    /// No process is using the bytes.
    pub(crate) unsafe fn get_pages(&self, rank: usize, bytes: Range<usize>) -> bool {
        let len = bytes.len();
        // SAFETY: the bytes are mapped, and by the caller's promise nothing else reaches them.
        let bytes = unsafe { slice::from_raw_parts_mut(self.address(rank, bytes), len) };
        File::open("/dev/zero").and_then(|mut zeros| zeros.read_exact(bytes)).is_ok()
    }

    /// Collective over the window's ranks.
    pub(crate) fn free(mut self, _: Permit) -> Result<()> {
        // SAFETY: the window is live.
        unsafe { call!(MPI_Win_free(&mut self.raw)) }
    }
}
