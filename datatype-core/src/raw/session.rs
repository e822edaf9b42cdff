//! The proof that MPI may be called, and the hook that cleans up at finalize.

use std::any::type_name;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use mpi::ffi::{self, MPI_Comm};

use super::outcome::{abort, call};
use super::state::{IS_REDUCING, State};
use super::{handle, private_comm};
use crate::error::{Error, Result};
use crate::layout::short_name;

/// Shows that MPI is running and that this thread may call it. It is good for one call of this
/// crate's API, and is not kept beyond it.
#[derive(Clone, Copy)]
pub(crate) struct Session(PhantomData<*const ()>);

impl Session {
    /// `T` is the type to name in the error.
    #[inline]
    pub(crate) fn enter<T: ?Sized>() -> Result<Self> {
        if State::current().admits_this_thread() {
            Ok(Self(PhantomData))
        } else {
            Self::start(type_name::<T>())
        }
    }

    #[cold]
    fn start(subject: &str) -> Result<Self> {
        static STARTING: Mutex<()> = Mutex::new(());
        let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        let type_name = short_name(subject);
        if !mpi::is_initialized() {
            return Err(Error::NotInitialized { type_name });
        }
        if State::current() == State::Finalized || mpi::is_finalized() {
            return Err(Error::Finalized { type_name });
        }
        let running = State::running();
        if !running.admits_this_thread() {
            return Err(Error::WrongThread { type_name });
        }
        if State::current() == State::Unused {
            // SAFETY: MPI is running and admits this thread. The standard deletes the attributes
            // of `MPI_COMM_SELF` first thing in `MPI_Finalize`, and keeps a freed key until then.
            unsafe {
                private_comm::start()?;
                let mut key = private_comm::create_key(at_finalize)?;
                call!(MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, ptr::null_mut()))?;
                call!(MPI_Comm_free_keyval(&mut key))?;
            }
            running.publish();
        }
        Ok(Self(PhantomData))
    }
}

unsafe extern "C" fn at_finalize(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    if IS_REDUCING.get() {
        abort("a reduction's closure finalized MPI; drop the `Universe` after the reduction");
    }
    // SAFETY: nobody else holds this attribute's key, so only `MPI_Finalize` deletes it.
    unsafe {
        private_comm::free_all();
        handle::free_all();
    }
    0
}
