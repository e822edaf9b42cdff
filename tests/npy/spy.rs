//! Watches allocations, and MPI-IO through the profiling interface.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};

use mpi::ffi::{self, MPI_Datatype, MPI_File, MPI_Offset, MPI_Status};

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
    static SIZES: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    /// Called before each transfer, with the number of those before it.
    pub static BEFORE_TRANSFER: Cell<Option<fn(usize)>> = const { Cell::new(None) };
}

struct Measuring;

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

pub fn largest_allocation(body: impl FnOnce()) -> usize {
    LARGEST.set(0);
    body();
    LARGEST.get()
}

/// The bytes that this rank passes to each write or collective read of `body`.
pub fn transfer_sizes(body: impl FnOnce()) -> Vec<usize> {
    SIZES.take();
    body();
    SIZES.take()
}

macro_rules! watch {
    ($name:ident, $real:ident, $buffer:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            file: MPI_File,
            offset: MPI_Offset,
            buffer: $buffer,
            count: c_int,
            datatype: MPI_Datatype,
            status: *mut MPI_Status,
        ) -> c_int {
            BEFORE_TRANSFER.get().inspect(|hook| hook(SIZES.with_borrow(Vec::len)));
            let mut size = 0;
            // SAFETY: the caller's arguments.
            unsafe {
                ffi::PMPI_Type_size(datatype, &mut size);
                SIZES.with_borrow_mut(|sizes| sizes.push(count as usize * size as usize));
                ffi::$real(file, offset, buffer, count, datatype, status)
            }
        }
    };
}

watch!(MPI_File_write_at_all, PMPI_File_write_at_all, *const c_void);
watch!(MPI_File_write_at, PMPI_File_write_at, *const c_void);
watch!(MPI_File_read_at_all, PMPI_File_read_at_all, *mut c_void);
