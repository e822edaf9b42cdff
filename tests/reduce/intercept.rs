//! Stands between the library and MPI, through the profiling interface.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::thread;

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Op};

#[derive(Debug, PartialEq)]
pub enum Call {
    AllReduce { bytes: c_int },
    CreateOperation { commutative: bool },
    Other(&'static str),
}

thread_local! {
    static CALLS: RefCell<Vec<Call>> = const { RefCell::new(Vec::new()) };
    /// Imitates an MPI whose progress thread runs the operations.
    pub static REDUCE_ON_ANOTHER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// The intercepted calls that `body` makes on this thread.
pub fn calls_in(body: impl FnOnce()) -> Vec<Call> {
    CALLS.take();
    body();
    CALLS.take()
}

fn record(call: Call) {
    CALLS.with_borrow_mut(|calls| calls.push(call));
}

struct SendAnyway<F>(F);

// SAFETY: it only carries the arguments of an MPI call, while the caller waits.
unsafe impl<F> Send for SendAnyway<F> {}

impl<F: FnOnce() -> c_int> SendAnyway<F> {
    fn call(self) -> c_int {
        self.0()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Allreduce(
    from: *const c_void,
    to: *mut c_void,
    count: c_int,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
) -> c_int {
    let mut size = 0;
    // SAFETY: the caller's arguments are passed on unchanged.
    let reduce = unsafe {
        ffi::PMPI_Type_size(datatype, &mut size);
        SendAnyway(move || ffi::PMPI_Allreduce(from, to, count, datatype, op, comm))
    };
    record(Call::AllReduce { bytes: count * size });
    if REDUCE_ON_ANOTHER_THREAD.get() {
        thread::scope(|scope| scope.spawn(|| reduce.call()).join().unwrap())
    } else {
        reduce.call()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Op_create(
    function: ffi::MPI_User_function,
    commutative: c_int,
    new: *mut MPI_Op,
) -> c_int {
    record(Call::CreateOperation { commutative: commutative != 0 });
    // SAFETY: the caller's arguments are passed on unchanged.
    unsafe { ffi::PMPI_Op_create(function, commutative, new) }
}

macro_rules! others {
    ($($name:ident => $real:ident($($argument:ident: $type:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            record(Call::Other(stringify!($name)));
            // SAFETY: the caller's arguments are passed on unchanged.
            unsafe { ffi::$real($($argument),*) }
        }
    )+};
}

others! {
    MPI_Type_commit => PMPI_Type_commit(datatype: *mut MPI_Datatype);
    MPI_Comm_dup => PMPI_Comm_dup(comm: MPI_Comm, new: *mut MPI_Comm);
    MPI_Bcast => PMPI_Bcast(data: *mut c_void, count: c_int, item: MPI_Datatype, root: c_int, comm: MPI_Comm);
    MPI_Allgather => PMPI_Allgather(
        from: *const c_void, sent: c_int, sent_item: MPI_Datatype,
        to: *mut c_void, received: c_int, received_item: MPI_Datatype, comm: MPI_Comm
    );
}
