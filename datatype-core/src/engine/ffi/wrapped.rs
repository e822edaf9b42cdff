//! Communicators that the `mpi` crate does not own, in the type that its calls take.

use std::mem::ManuallyDrop;
use std::ops::Deref;

use mpi::ffi::{self, MPI_Comm};
use mpi::raw::FromRaw;
use mpi::topology::SimpleCommunicator;

use super::communicator::PrivateComm;
use crate::base::error::{ArgumentKind, Result};
use crate::runtime::ffi::{CommId, MpiLock, Permit, call, output, threads_may_overlap};

/// The communicator of a host program in C, Fortran or Python, which goes on owning it.
///
/// It dereferences to the `mpi` crate's communicator, so pass `&*comm` where one is wanted. Borrowing
/// is local and cheap. What this crate keeps for a communicator lasts until the host frees that, so a
/// library can borrow it again in each of its functions, and a plan outlives the borrow.
///
/// ```
/// use mpi_datatype::BorrowedCommunicator;
/// use mpi_datatype::mpi::{ffi::MPI_Comm, traits::*};
///
/// /// # Safety
/// /// `comm` is live.
/// #[unsafe(no_mangle)]
/// pub unsafe extern "C" fn solver_rank(comm: MPI_Comm) -> i32 {
///     // SAFETY: the caller's promise.
///     unsafe { BorrowedCommunicator::from_raw(comm) }.map_or(-1, |comm| comm.rank())
/// }
/// # mpi_datatype::run(|world| Ok(assert_eq!(unsafe { solver_rank(world.as_raw()) }, 0)));
/// ```
pub struct BorrowedCommunicator(ManuallyDrop<SimpleCommunicator>);

impl BorrowedCommunicator {
    /// From C's handle, which may be that of the world.
    ///
    /// # Errors
    /// If MPI is not running or this thread may not call it, or for `MPI_COMM_NULL` or an
    /// intercommunicator.
    ///
    /// # Safety
    /// `raw` is `MPI_COMM_NULL` or a communicator, of the MPI that this crate is linked to. It is not freed
    /// while the result is in use. This crate's code stays loaded until MPI is finalized.
    pub unsafe fn from_raw(raw: MPI_Comm) -> Result<Self> {
        Permit::new::<Self>()?;
        let _lock = MpiLock::take();
        let is = |other| CommId::of(raw) == CommId::of(other);
        // SAFETY: the predefined handles are constants, and any other is live, by the caller's promise.
        // The `mpi` crate would free it only in a drop, which never happens.
        let comm = unsafe {
            if is(ffi::RSMPI_COMM_NULL) {
                return Err(ArgumentKind::Communicator.error(
                    "the host has passed `MPI_COMM_NULL`; call only on the ranks that are in the \
                     communicator",
                ));
            } else if is(ffi::RSMPI_COMM_WORLD) {
                SimpleCommunicator::world()
            } else if is(ffi::RSMPI_COMM_SELF) {
                SimpleCommunicator::self_comm()
            } else if output(|flag| call!(MPI_Comm_test_inter(raw, flag)))? != 0 {
                return Err(ArgumentKind::Communicator.error(
                    "the host has passed an intercommunicator; join its groups by \
                     `MPI_Intercomm_merge` first",
                ));
            } else {
                SimpleCommunicator::from_raw(raw)
            }
        };
        Ok(Self(ManuallyDrop::new(comm)))
    }

    /// From Fortran's integer handle, which is also what mpi4py's `comm.py2f()` gives.
    ///
    /// # Errors
    /// As [`from_raw`](Self::from_raw).
    ///
    /// # Safety
    /// As [`from_raw`](Self::from_raw).
    pub unsafe fn from_fortran(handle: i32) -> Result<Self> {
        Permit::new::<Self>()?;
        // SAFETY: MPI is running, and the rest is the caller's promise.
        unsafe { Self::from_raw(MpiLock::around(|| ffi::RSMPI_Comm_f2c(handle))) }
    }
}

impl Deref for BorrowedCommunicator {
    type Target = SimpleCommunicator;

    fn deref(&self) -> &SimpleCommunicator {
        &self.0
    }
}

/// A duplicate of ours that users may call on, from any one thread.
pub(crate) struct MovableComm {
    borrowed: BorrowedCommunicator,
    /// Frees it, unless finalize has.
    _owner: PrivateComm,
}

// SAFETY: a handle is valid on every thread, and `new` has seen that any thread may call MPI.
unsafe impl Send for MovableComm {}

impl MovableComm {
    /// # Panics
    /// Unless MPI runs with `Threading::Multiple`.
    pub(crate) fn new(permit: Permit, owner: PrivateComm) -> Result<Self> {
        assert!(threads_may_overlap());
        // SAFETY: the handle is live for as long as its owner, or MPI.
        let borrowed = unsafe { BorrowedCommunicator::from_raw(owner.comm(permit).raw()) }?;
        Ok(Self { borrowed, _owner: owner })
    }

    pub(crate) fn get(&self) -> &SimpleCommunicator {
        &self.borrowed
    }
}
