//! Counts allocations, windows and reductions, and can make MPI refuse a window or lack the room.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{c_int, c_void};

use mpi::ffi::{self, MPI_Aint, MPI_Comm, MPI_Datatype, MPI_Info, MPI_Op, MPI_Win};

thread_local! {
    pub static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    pub static HEAP_BYTES: Cell<isize> = const { Cell::new(0) };
    pub static REDUCTIONS: Cell<usize> = const { Cell::new(0) };
    pub static LIVE_WINDOWS: Cell<isize> = const { Cell::new(0) };
    pub static REFUSES_WINDOWS: Cell<bool> = const { Cell::new(false) };
    /// Until the next window is made, file systems seem to have no room.
    pub static SEEMS_FULL: Cell<bool> = const { Cell::new(false) };
}

struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HEAP_BYTES.set(HEAP_BYTES.get().wrapping_add_unsigned(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.set(HEAP_BYTES.get().wrapping_sub_unsigned(layout.size()));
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
    SEEMS_FULL.set(false);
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

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
#[unsafe(no_mangle)]
unsafe extern "C" fn statvfs(path: *const std::ffi::c_char, words: *mut usize) -> c_int {
    const AVAILABLE_BLOCKS: usize = 4;
    unsafe extern "C" {
        fn statvfs64(path: *const std::ffi::c_char, words: *mut usize) -> c_int;
    }
    // SAFETY: as above, and the two calls fill the same struct.
    unsafe {
        let code = statvfs64(path, words);
        if SEEMS_FULL.get() {
            words.add(AVAILABLE_BLOCKS).write(0);
        }
        code
    }
}
