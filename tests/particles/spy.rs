//! Counts allocations, collective calls and messages, and can divide the ranks into hosts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{c_int, c_void};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Info, MPI_Op, MPI_Request};

thread_local! {
    pub static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    pub static COLLECTIVES: Cell<usize> = const { Cell::new(0) };
    pub static MESSAGES: Cell<usize> = const { Cell::new(0) };
    /// The host that this rank claims to be on.
    pub static HOST: Cell<Option<c_int>> = const { Cell::new(None) };
}

#[derive(Debug, PartialEq)]
pub struct Costs {
    pub allocations: usize,
    pub collectives: usize,
    pub messages: usize,
}

pub fn costs_of(work: impl FnOnce()) -> Costs {
    [&ALLOCATIONS, &COLLECTIVES, &MESSAGES].iter().for_each(|count| count.set(0));
    work();
    Costs {
        allocations: ALLOCATIONS.get(),
        collectives: COLLECTIVES.get(),
        messages: MESSAGES.get(),
    }
}

struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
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

/// A claimed host is divided further if its ranks are in fact apart.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Comm_split_type(
    comm: MPI_Comm,
    kind: c_int,
    key: c_int,
    info: MPI_Info,
    new: *mut MPI_Comm,
) -> c_int {
    let mut claimed = comm;
    // SAFETY: the caller's arguments are passed on, with a part of its communicator.
    unsafe {
        ffi::PMPI_Comm_split(comm, HOST.get().unwrap_or(0), key, &mut claimed);
        let code = ffi::PMPI_Comm_split_type(claimed, kind, key, info, new);
        ffi::PMPI_Comm_free(&mut claimed);
        code
    }
}

macro_rules! counted {
    ($($count:ident: $name:ident, $real:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            $count.set($count.get() + 1);
            // SAFETY: the caller's arguments are passed on unchanged.
            unsafe { ffi::$real($($argument),*) }
        }
    )*};
}

type From = *const c_void;
type To = *mut c_void;
type List = *const c_int;
type Type = MPI_Datatype;

counted! {
    COLLECTIVES: MPI_Allreduce, PMPI_Allreduce(
        a: From, b: To, n: c_int, t: Type, op: MPI_Op, c: MPI_Comm);
    COLLECTIVES: MPI_Iallreduce, PMPI_Iallreduce(
        a: From, b: To, n: c_int, t: Type, op: MPI_Op, c: MPI_Comm, r: *mut MPI_Request);
    COLLECTIVES: MPI_Barrier, PMPI_Barrier(c: MPI_Comm);
    COLLECTIVES: MPI_Comm_dup, PMPI_Comm_dup(c: MPI_Comm, new: *mut MPI_Comm);
    COLLECTIVES: MPI_Bcast, PMPI_Bcast(a: To, n: c_int, t: Type, root: c_int, c: MPI_Comm);
    COLLECTIVES: MPI_Allgather, PMPI_Allgather(
        a: From, n: c_int, t: Type, b: To, m: c_int, u: Type, c: MPI_Comm);
    COLLECTIVES: MPI_Allgatherv, PMPI_Allgatherv(
        a: From, n: c_int, t: Type, b: To, m: List, at: List, u: Type, c: MPI_Comm);
    COLLECTIVES: MPI_Alltoall, PMPI_Alltoall(
        a: From, n: c_int, t: Type, b: To, m: c_int, u: Type, c: MPI_Comm);
    COLLECTIVES: MPI_Alltoallv, PMPI_Alltoallv(
        a: From, n: List, from: List, t: Type, b: To, m: List, at: List, u: Type, c: MPI_Comm);
    MESSAGES: MPI_Isend, PMPI_Isend(
        a: From, n: c_int, t: Type, to: c_int, tag: c_int, c: MPI_Comm, r: *mut MPI_Request);
    MESSAGES: MPI_Issend, PMPI_Issend(
        a: From, n: c_int, t: Type, to: c_int, tag: c_int, c: MPI_Comm, r: *mut MPI_Request);
    MESSAGES: MPI_Send, PMPI_Send(a: From, n: c_int, t: Type, to: c_int, tag: c_int, c: MPI_Comm);
}
