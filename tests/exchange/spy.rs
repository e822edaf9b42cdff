//! Counts allocations, windows, splits and reductions, and can make MPI refuse a window or a
//! duplicate, or divide the ranks into hosts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{c_int, c_void};

use mpi::ffi::{self, MPI_Aint, MPI_Comm, MPI_Datatype, MPI_Info, MPI_Op, MPI_Request, MPI_Win};

thread_local! {
    pub static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    pub static HEAP_BYTES: Cell<isize> = const { Cell::new(0) };
    /// As `HEAP_BYTES`, and the most that has been, but without the buffers of messages, which are
    /// aligned to cache lines and take no pages until they are used.
    pub static TABLE_BYTES: Cell<isize> = const { Cell::new(0) };
    pub static MOST_TABLE_BYTES: Cell<isize> = const { Cell::new(0) };
    /// The collectives that this crate calls, other than `MPI_Allreduce`.
    pub static OTHER_COLLECTIVES: Cell<usize> = const { Cell::new(0) };
    pub static REDUCTIONS: Cell<usize> = const { Cell::new(0) };
    pub static LIVE_WINDOWS: Cell<isize> = const { Cell::new(0) };
    pub static REFUSES_WINDOWS: Cell<bool> = const { Cell::new(false) };
    pub static WINDOWS_MADE: Cell<usize> = const { Cell::new(0) };
    pub static REFUSES_DUPLICATES: Cell<bool> = const { Cell::new(false) };
    /// The host that this rank claims to be on.
    pub static HOST: Cell<Option<c_int>> = const { Cell::new(None) };
    pub static SPLITS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HEAP_BYTES.set(HEAP_BYTES.get().wrapping_add_unsigned(layout.size()));
        if layout.align() < 64 {
            TABLE_BYTES.set(TABLE_BYTES.get().wrapping_add_unsigned(layout.size()));
            MOST_TABLE_BYTES.set(MOST_TABLE_BYTES.get().max(TABLE_BYTES.get()));
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.set(HEAP_BYTES.get().wrapping_sub_unsigned(layout.size()));
        if layout.align() < 64 {
            TABLE_BYTES.set(TABLE_BYTES.get().wrapping_sub_unsigned(layout.size()));
        }
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Win_allocate_shared(
    size: MPI_Aint,
    unit: c_int,
    info: MPI_Info,
    comm: MPI_Comm,
    base: *mut c_void,
    window: *mut MPI_Win,
) -> c_int {
    if REFUSES_WINDOWS.get() {
        return ffi::MPI_ERR_NO_MEM as c_int;
    }
    LIVE_WINDOWS.set(LIVE_WINDOWS.get() + 1);
    WINDOWS_MADE.set(WINDOWS_MADE.get() + 1);
    // SAFETY: the caller's arguments are passed on unchanged.
    unsafe { ffi::PMPI_Win_allocate_shared(size, unit, info, comm, base, window) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Win_free(window: *mut MPI_Win) -> c_int {
    LIVE_WINDOWS.set(LIVE_WINDOWS.get() - 1);
    // SAFETY: as above.
    unsafe { ffi::PMPI_Win_free(window) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Allreduce(
    from: *const c_void,
    to: *mut c_void,
    count: c_int,
    datatype: MPI_Datatype,
    operation: MPI_Op,
    comm: MPI_Comm,
) -> c_int {
    REDUCTIONS.set(REDUCTIONS.get() + 1);
    // SAFETY: as above.
    unsafe { ffi::PMPI_Allreduce(from, to, count, datatype, operation, comm) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Comm_split_type(
    comm: MPI_Comm,
    kind: c_int,
    key: c_int,
    info: MPI_Info,
    new: *mut MPI_Comm,
) -> c_int {
    SPLITS.set(SPLITS.get() + 1);
    // SAFETY: as above.
    unsafe {
        match HOST.get() {
            Some(host) => ffi::PMPI_Comm_split(comm, host, key, new),
            None => ffi::PMPI_Comm_split_type(comm, kind, key, info, new),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Comm_dup(comm: MPI_Comm, new: *mut MPI_Comm) -> c_int {
    if REFUSES_DUPLICATES.get() {
        return ffi::MPI_ERR_INTERN as c_int;
    }
    // SAFETY: as above.
    unsafe { ffi::PMPI_Comm_dup(comm, new) }
}

macro_rules! counted {
    ($($name:ident, $real:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            OTHER_COLLECTIVES.set(OTHER_COLLECTIVES.get() + 1);
            // SAFETY: as above.
            unsafe { ffi::$real($($argument),*) }
        }
    )*};
}

type From = *const c_void;
type To = *mut c_void;

counted! {
    MPI_Iallreduce, PMPI_Iallreduce(
        a: From, b: To, n: c_int, t: MPI_Datatype, op: MPI_Op, c: MPI_Comm, r: *mut MPI_Request);
    MPI_Bcast, PMPI_Bcast(a: To, n: c_int, t: MPI_Datatype, root: c_int, c: MPI_Comm);
    MPI_Allgather, PMPI_Allgather(
        a: From, n: c_int, t: MPI_Datatype, b: To, m: c_int, u: MPI_Datatype, c: MPI_Comm);
    MPI_Alltoall, PMPI_Alltoall(
        a: From, n: c_int, t: MPI_Datatype, b: To, m: c_int, u: MPI_Datatype, c: MPI_Comm);
}
