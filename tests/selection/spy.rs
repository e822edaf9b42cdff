//! Watches allocations, and MPI calls through the profiling interface.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static COMMITS: Cell<usize> = const { Cell::new(0) };
    static FREED: RefCell<Option<Vec<MPI_Datatype>>> = const { RefCell::new(None) };
    static SENT: Cell<Option<Sent>> = const { Cell::new(None) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How often `body` allocates from Rust.
pub fn allocations(body: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    body();
    ALLOCATIONS.get() - before
}

/// How many datatypes this thread has committed.
pub fn commits() -> usize {
    COMMITS.get()
}

/// The datatypes that `body` frees on this thread.
pub fn freed(body: impl FnOnce()) -> Vec<MPI_Datatype> {
    FREED.set(Some(Vec::new()));
    body();
    FREED.take().unwrap()
}

/// The buffer arguments of an `MPI_Send`.
#[derive(Clone, Copy)]
pub struct Sent {
    pub start: *const c_void,
    pub count: c_int,
    pub datatype: MPI_Datatype,
}

pub fn last_send() -> Sent {
    SENT.get().expect("something was sent")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Type_commit(datatype: *mut MPI_Datatype) -> c_int {
    COMMITS.set(COMMITS.get() + 1);
    // SAFETY: the caller's own arguments.
    unsafe { ffi::PMPI_Type_commit(datatype) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Type_free(datatype: *mut MPI_Datatype) -> c_int {
    // SAFETY: the caller's own arguments.
    unsafe {
        _ = FREED.try_with(|freed| freed.borrow_mut().as_mut().map(|freed| freed.push(*datatype)));
        ffi::PMPI_Type_free(datatype)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Send(
    start: *const c_void,
    count: c_int,
    datatype: MPI_Datatype,
    rank: c_int,
    tag: c_int,
    comm: MPI_Comm,
) -> c_int {
    SENT.set(Some(Sent { start, count, datatype }));
    // SAFETY: the caller's own arguments.
    unsafe { ffi::PMPI_Send(start, count, datatype, rank, tag, comm) }
}
