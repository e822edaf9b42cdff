//! Watches allocations, and the C library's calls on files, which it can make fail.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_long, c_void};

/// One call that moves data. Headers, which lie at the start of a file, are left out.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub offset: u64,
    pub len: usize,
}

/// Runs before each transfer, with the number of those before it. It may give an `errno` to fail with.
pub type Hook = fn(usize) -> Option<c_int>;

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
    static TRANSFERS: RefCell<Vec<Transfer>> = const { RefCell::new(Vec::new()) };
    /// Set while transfers are watched.
    static HOOK: Cell<Option<Hook>> = const { Cell::new(None) };
    /// While this is set, syncing a file fails with it.
    pub static SYNC_ERROR: Cell<Option<c_int>> = const { Cell::new(None) };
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

/// What this rank reads and writes during `body`.
pub fn transfers(body: impl FnOnce()) -> Vec<Transfer> {
    with_hook(|_| None, body);
    TRANSFERS.take()
}

pub fn with_hook<V>(hook: Hook, body: impl FnOnce() -> V) -> V {
    TRANSFERS.take();
    HOOK.set(Some(hook));
    let value = body();
    HOOK.set(None);
    value
}

fn fail(errno: c_int) -> c_long {
    // SAFETY: this is the thread's own `errno`.
    unsafe { *libc::__errno_location() = errno };
    -1
}

fn watch(offset: i64, call: impl FnOnce() -> c_long) -> isize {
    let Some(hook) = HOOK.get().filter(|_| offset > 0) else { return call() as isize };
    let moved = hook(TRANSFERS.with_borrow(Vec::len)).map_or_else(call, fail);
    let transfer = Transfer { offset: offset as u64, len: moved.max(0) as usize };
    TRANSFERS.with_borrow_mut(|transfers| transfers.push(transfer));
    moved as isize
}

macro_rules! positional {
    ($($name:ident => $number:ident,)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(file: c_int, bytes: *mut c_void, len: usize, at: i64) -> isize {
            // SAFETY: the caller's arguments.
            watch(at, || unsafe { libc::syscall(libc::$number, file, bytes, len, at) })
        }
    )+};
}

positional! {
    pread => SYS_pread64,
    pread64 => SYS_pread64,
    pwrite => SYS_pwrite64,
    pwrite64 => SYS_pwrite64,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readv(file: c_int, parts: *const libc::iovec, count: c_int) -> isize {
    // SAFETY: the caller's arguments. A socket has no position, and so is not watched.
    unsafe {
        let at = HOOK.get().map_or(0, |_| libc::lseek(file, 0, libc::SEEK_CUR));
        watch(at, || libc::syscall(libc::SYS_readv, file, parts, count))
    }
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(file: c_int) -> c_int {
    // SAFETY: the call touches no memory.
    let sync = || unsafe { libc::syscall(libc::SYS_fdatasync, file) };
    SYNC_ERROR.get().map_or_else(sync, fail) as c_int
}
