//! The proof that MPI may be called, and the hooks that clean up after a communicator and MPI.

use std::any::type_name;
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use mpi::ffi::{self, MPI_Comm};

use super::handle;
use super::library::Library;
use super::outcome::{abort, call, mpi_has_ended, mpi_has_started, output};
use super::state::State;
use crate::error::{Error, Result};
use crate::layout::short_name;
use crate::tuning;

thread_local! {
    /// The communicators of the reductions whose closures this thread may be inside.
    pub(super) static REDUCING: RefCell<Vec<MPI_Comm>> = const { RefCell::new(Vec::new()) };
}

/// Shows that MPI is running and that this thread may call it. It is good for one call of this
/// crate's API, and is not kept beyond it.
#[derive(Clone, Copy)]
pub(crate) struct Permit(PhantomData<*const ()>);

impl Permit {
    /// `T` is the type to name in the error.
    #[inline]
    pub(crate) fn new<T: ?Sized>() -> Result<Self> {
        if State::current().admits_this_thread() {
            Ok(Self(PhantomData))
        } else {
            Self::first(type_name::<T>())
        }
    }

    #[cold]
    fn first(subject: &str) -> Result<Self> {
        static STARTING: Mutex<()> = Mutex::new(());
        let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        let type_name = short_name(subject);
        if !mpi_has_started() {
            return Err(Error::NotInitialized { type_name });
        }
        let is_first = State::current() == State::Unused && !mpi_has_ended();
        let state = if is_first { State::running() } else { State::current() };
        if !state.admits_this_thread() {
            return Err(if State::current() == State::Finalized || mpi_has_ended() {
                Error::Finalized { type_name }
            } else {
                Error::WrongThread { type_name }
            });
        }
        let permit = Self(PhantomData);
        if is_first {
            let library = Library::current();
            tuning::load(library.is_mpich, library.release)?;
            // The standard deletes the attributes of `MPI_COMM_SELF` first thing in `MPI_Finalize`,
            // and keeps a freed key until then.
            let mut key = permit.create_key(at_finalize)?;
            // SAFETY: MPI is running and admits this thread.
            unsafe {
                call!(MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, ptr::null_mut()))?;
                call!(MPI_Comm_free_keyval(&mut key))?;
            }
            state.publish();
        }
        Ok(permit)
    }

    /// For a drop. Nobody thinks of that as an MPI call, so under `Serialized` another thread may be
    /// inside MPI right now.
    pub(crate) fn for_drop() -> Option<Self> {
        let state = State::current();
        (state != State::Serialized && state.admits_this_thread()).then_some(Self(PhantomData))
    }

    /// Has finalize call `close` before it frees anything.
    pub(crate) fn close_plans_with(self, close: fn(Permit)) {
        CLOSE_PLANS.get_or_init(|| close);
    }

    /// A key for attributes that `MPI_Comm_dup` does not copy.
    pub(super) fn create_key(self, on_delete: OnDelete) -> Result<c_int> {
        type Value = *mut c_void;
        // Open MPI does not accept a null pointer for this callback.
        unsafe extern "C" fn never_copy(
            _: MPI_Comm,
            _: c_int,
            _: Value,
            _: Value,
            _: Value,
            copied: *mut c_int,
        ) -> c_int {
            // SAFETY: MPI passes a flag to set.
            unsafe { copied.write(0) };
            0
        }
        // SAFETY: the call writes the key.
        unsafe {
            output(|key| {
                call!(MPI_Comm_create_keyval(
                    Some(never_copy),
                    Some(on_delete),
                    key,
                    ptr::null_mut()
                ))
            })
        }
    }
}

type OnDelete = extern "C" fn(MPI_Comm, c_int, *mut c_void, *mut c_void) -> c_int;

static CLOSE_PLANS: OnceLock<fn(Permit)> = OnceLock::new();

/// What else to do at finalize, while handles still work.
pub(super) static BEFORE_FINALIZE: OnceLock<fn()> = OnceLock::new();

extern "C" fn at_finalize(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    if REDUCING.try_with(|comms| !comms.borrow().is_empty()) == Ok(true) {
        abort("a reduction's closure finalized MPI; drop the `Universe` after the reduction");
    }
    CLOSE_PLANS.get().inspect(|close| close(Permit(PhantomData)));
    BEFORE_FINALIZE.get().inspect(|hook| hook());
    // SAFETY: nobody else holds this attribute's key, so only `MPI_Finalize` deletes it.
    unsafe { handle::free_all() };
    0
}
