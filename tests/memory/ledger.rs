//! Counts the MPI objects that this process creates and frees, through the profiling interface.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Aint, MPI_Comm, MPI_Datatype, MPI_Op};

pub struct Account {
    created: AtomicUsize,
    freed: AtomicUsize,
}

impl Account {
    const fn new() -> Self {
        Self { created: AtomicUsize::new(0), freed: AtomicUsize::new(0) }
    }

    pub fn created(&self) -> usize {
        self.created.load(Relaxed)
    }

    /// Negative if objects come from a constructor that is missing below.
    pub fn live(&self) -> isize {
        self.created() as isize - self.freed.load(Relaxed) as isize
    }
}

pub static DATATYPES: Account = Account::new();
pub static OPERATIONS: Account = Account::new();
pub static COMMUNICATORS: Account = Account::new();
pub static KEYS: Account = Account::new();
pub static COMMITS: AtomicUsize = AtomicUsize::new(0);

/// How many datatypes, operations, communicators and attribute keys exist.
pub fn live() -> [isize; 4] {
    [&DATATYPES, &OPERATIONS, &COMMUNICATORS, &KEYS].map(Account::live)
}

macro_rules! count {
    ($($counter:expr => $name:ident, $real:ident($($argument:ident: $type:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            $counter.fetch_add(1, Relaxed);
            // SAFETY: the caller's arguments are passed on unchanged.
            unsafe { ffi::$real($($argument),*) }
        }
    )+};
}

type Old = MPI_Datatype;
type New = *mut MPI_Datatype;

count! {
    DATATYPES.created => MPI_Type_create_struct, PMPI_Type_create_struct(
        count: c_int, lens: *const c_int, offsets: *const MPI_Aint, old: *const Old, new: New
    );
    DATATYPES.created => MPI_Type_create_hindexed, PMPI_Type_create_hindexed(
        count: c_int, lens: *const c_int, offsets: *const MPI_Aint, old: Old, new: New
    );
    DATATYPES.created => MPI_Type_create_hindexed_block, PMPI_Type_create_hindexed_block(
        count: c_int, len: c_int, offsets: *const MPI_Aint, old: Old, new: New
    );
    DATATYPES.created => MPI_Type_create_hvector, PMPI_Type_create_hvector(
        count: c_int, len: c_int, stride: MPI_Aint, old: Old, new: New
    );
    DATATYPES.created => MPI_Type_create_resized, PMPI_Type_create_resized(
        old: Old, start: MPI_Aint, extent: MPI_Aint, new: New
    );
    DATATYPES.created => MPI_Type_vector, PMPI_Type_vector(
        count: c_int, len: c_int, stride: c_int, old: Old, new: New
    );
    DATATYPES.created => MPI_Type_contiguous, PMPI_Type_contiguous(count: c_int, old: Old, new: New);
    DATATYPES.created => MPI_Type_dup, PMPI_Type_dup(old: Old, new: New);
    DATATYPES.freed => MPI_Type_free, PMPI_Type_free(datatype: New);
    COMMITS => MPI_Type_commit, PMPI_Type_commit(datatype: New);

    OPERATIONS.created => MPI_Op_create, PMPI_Op_create(
        function: ffi::MPI_User_function, commutative: c_int, new: *mut MPI_Op
    );
    OPERATIONS.freed => MPI_Op_free, PMPI_Op_free(operation: *mut MPI_Op);

    COMMUNICATORS.created => MPI_Comm_dup, PMPI_Comm_dup(old: MPI_Comm, new: *mut MPI_Comm);
    COMMUNICATORS.created => MPI_Comm_split, PMPI_Comm_split(
        old: MPI_Comm, color: c_int, key: c_int, new: *mut MPI_Comm
    );
    COMMUNICATORS.freed => MPI_Comm_free, PMPI_Comm_free(comm: *mut MPI_Comm);

    KEYS.created => MPI_Comm_create_keyval, PMPI_Comm_create_keyval(
        copy: ffi::MPI_Comm_copy_attr_function, delete: ffi::MPI_Comm_delete_attr_function,
        new: *mut c_int, state: *mut c_void
    );
    KEYS.freed => MPI_Comm_free_keyval, PMPI_Comm_free_keyval(key: *mut c_int);
}
