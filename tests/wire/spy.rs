//! Lists the collectives that the library calls, through MPI's profiling interface.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::slice;

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Op, MPI_Request};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub name: &'static str,
    /// What this rank gives to it.
    pub bytes: usize,
}

thread_local! {
    static CALLS: RefCell<Vec<Call>> = const { RefCell::new(Vec::new()) };
}

/// What `body` returns, and the watched calls that it makes.
pub fn calls_in<R>(body: impl FnOnce() -> R) -> (R, Vec<Call>) {
    CALLS.take();
    (body(), CALLS.take())
}

type From = *const c_void;
type To = *mut c_void;
type List = *const c_int;

/// # Safety
/// The datatype is live.
unsafe fn bytes(count: c_int, item: MPI_Datatype) -> usize {
    let mut size = 0;
    // SAFETY: the caller's promise.
    unsafe { ffi::PMPI_Type_size(item, &mut size) };
    count as usize * size as usize
}

/// How many ranks this one sends to. That is none if it is not the `root`.
///
/// # Safety
/// The communicator is live.
unsafe fn receivers(comm: MPI_Comm, root: Option<c_int>) -> usize {
    let (mut rank, mut size) = (0, 0);
    // SAFETY: the caller's promise.
    unsafe { (ffi::PMPI_Comm_rank(comm, &mut rank), ffi::PMPI_Comm_size(comm, &mut size)) };
    if root.is_none_or(|root| root == rank) { size as usize } else { 0 }
}

/// # Safety
/// There are `len` counts.
unsafe fn total(counts: List, len: usize) -> c_int {
    // SAFETY: the caller's promise.
    if len == 0 { 0 } else { unsafe { slice::from_raw_parts(counts, len) }.iter().sum() }
}

macro_rules! watch {
    ($($name:ident => $real:ident($($argument:ident: $type:ty),*) gives $bytes:expr;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            // SAFETY: the caller's arguments are read as MPI would, and passed on unchanged.
            unsafe {
                let call = Call { name: stringify!($name), bytes: $bytes };
                _ = CALLS.try_with(|calls| calls.borrow_mut().push(call));
                ffi::$real($($argument),*)
            }
        }
    )+};
}

watch! {
    MPI_Allreduce => PMPI_Allreduce(
        from: From, to: To, count: c_int, item: MPI_Datatype, operation: MPI_Op, comm: MPI_Comm
    ) gives bytes(count, item);
    MPI_Iallreduce => PMPI_Iallreduce(
        from: From, to: To, count: c_int, item: MPI_Datatype, operation: MPI_Op, comm: MPI_Comm,
        request: *mut MPI_Request
    ) gives bytes(count, item);
    MPI_Reduce => PMPI_Reduce(
        from: From, to: To, count: c_int, item: MPI_Datatype, operation: MPI_Op, root: c_int,
        comm: MPI_Comm
    ) gives bytes(count, item);
    MPI_Scan => PMPI_Scan(
        from: From, to: To, count: c_int, item: MPI_Datatype, operation: MPI_Op, comm: MPI_Comm
    ) gives bytes(count, item);
    MPI_Gather => PMPI_Gather(
        from: From, sent: c_int, sent_item: MPI_Datatype,
        to: To, received: c_int, received_item: MPI_Datatype, root: c_int, comm: MPI_Comm
    ) gives bytes(sent, sent_item);
    MPI_Scatter => PMPI_Scatter(
        from: From, sent: c_int, sent_item: MPI_Datatype,
        to: To, received: c_int, received_item: MPI_Datatype, root: c_int, comm: MPI_Comm
    ) gives bytes(sent, sent_item) * receivers(comm, Some(root));
    MPI_Allgather => PMPI_Allgather(
        from: From, sent: c_int, sent_item: MPI_Datatype,
        to: To, received: c_int, received_item: MPI_Datatype, comm: MPI_Comm
    ) gives bytes(sent, sent_item);
    MPI_Alltoall => PMPI_Alltoall(
        from: From, sent: c_int, sent_item: MPI_Datatype,
        to: To, received: c_int, received_item: MPI_Datatype, comm: MPI_Comm
    ) gives bytes(sent, sent_item) * receivers(comm, None);
    MPI_Gatherv => PMPI_Gatherv(
        from: From, sent: c_int, sent_item: MPI_Datatype,
        to: To, received: List, at: List, received_item: MPI_Datatype, root: c_int, comm: MPI_Comm
    ) gives bytes(sent, sent_item);
    MPI_Scatterv => PMPI_Scatterv(
        from: From, sent: List, sent_at: List, sent_item: MPI_Datatype,
        to: To, received: c_int, received_item: MPI_Datatype, root: c_int, comm: MPI_Comm
    ) gives bytes(total(sent, receivers(comm, Some(root))), sent_item);
    MPI_Allgatherv => PMPI_Allgatherv(
        from: From, sent: c_int, sent_item: MPI_Datatype,
        to: To, received: List, at: List, received_item: MPI_Datatype, comm: MPI_Comm
    ) gives bytes(sent, sent_item);
    MPI_Alltoallv => PMPI_Alltoallv(
        from: From, sent: List, sent_at: List, sent_item: MPI_Datatype,
        to: To, received: List, at: List, received_item: MPI_Datatype, comm: MPI_Comm
    ) gives bytes(total(sent, receivers(comm, None)), sent_item);
    MPI_Alltoallw => PMPI_Alltoallw(
        from: From, sent: List, sent_at: List, sent_items: *const MPI_Datatype,
        to: To, received: List, at: List, received_items: *const MPI_Datatype, comm: MPI_Comm
    ) gives (0..receivers(comm, None)).map(|rank| bytes(*sent.add(rank), *sent_items.add(rank))).sum();
}
