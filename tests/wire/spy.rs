//! Lists the collectives that the library calls, through MPI's profiling interface.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Op};

thread_local! {
    static CALLS: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

/// What `body` returns, and the watched calls that it makes.
pub fn calls_in<R>(body: impl FnOnce() -> R) -> (R, Vec<&'static str>) {
    CALLS.take();
    (body(), CALLS.take())
}

type From = *const c_void;
type To = *mut c_void;
type List = *const c_int;

macro_rules! watch {
    ($($name:ident => $real:ident($($argument:ident: $type:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            _ = CALLS.try_with(|calls| calls.borrow_mut().push(stringify!($name)));
            // SAFETY: the caller's arguments are passed on unchanged.
            unsafe { ffi::$real($($argument),*) }
        }
    )+};
}

watch! {
    MPI_Allreduce => PMPI_Allreduce(
        from: From, to: To, count: c_int, item: MPI_Datatype, operation: MPI_Op, comm: MPI_Comm
    );
    MPI_Gatherv => PMPI_Gatherv(
        from: From, sent: c_int, sent_item: MPI_Datatype,
        to: To, received: List, at: List, received_item: MPI_Datatype, root: c_int, comm: MPI_Comm
    );
    MPI_Scatterv => PMPI_Scatterv(
        from: From, sent: List, sent_at: List, sent_item: MPI_Datatype,
        to: To, received: c_int, received_item: MPI_Datatype, root: c_int, comm: MPI_Comm
    );
    MPI_Allgatherv => PMPI_Allgatherv(
        from: From, sent: c_int, sent_item: MPI_Datatype,
        to: To, received: List, at: List, received_item: MPI_Datatype, comm: MPI_Comm
    );
    MPI_Alltoallv => PMPI_Alltoallv(
        from: From, sent: List, sent_at: List, sent_item: MPI_Datatype,
        to: To, received: List, at: List, received_item: MPI_Datatype, comm: MPI_Comm
    );
    MPI_Alltoallw => PMPI_Alltoallw(
        from: From, sent: List, sent_at: List, sent_items: *const MPI_Datatype,
        to: To, received: List, at: List, received_items: *const MPI_Datatype, comm: MPI_Comm
    );
}
