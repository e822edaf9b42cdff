//! Transfers that are under way.

use std::marker::PhantomData;

use mpi::ffi::{self, MPI_Request};
use mpi::point_to_point::Status;
use mpi::request::Scope;

use super::outcome::{call, output};
use super::session::Session;
use crate::error::Result;

/// A started transfer. Dropping it waits, so declare it after the memory that it uses.
pub(crate) struct Request {
    pub(super) raw: MPI_Request,
    /// It stays on the thread that was allowed to start it.
    _thread: PhantomData<Session>,
}

impl Request {
    /// # Safety
    /// When `start` succeeds, it has written a new request.
    pub(super) unsafe fn start(
        _: Session,
        start: impl FnOnce(*mut MPI_Request) -> Result<()>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { output(start) }.map(|raw| Self { raw, _thread: PhantomData })
    }

    pub(crate) fn wait(&mut self, _: Session) -> Result<Status> {
        // SAFETY: the request is live or null, and the call writes a status.
        unsafe { output(|status| call!(MPI_Wait(&mut self.raw, status))) }.map(Status::from_raw)
    }

    pub(crate) fn test(&mut self, _: Session) -> Result<Option<Status>> {
        let mut done = 0;
        // SAFETY: the request is live or null; a status that is not written stays zeroed.
        let status = unsafe { output(|status| call!(MPI_Test(&mut self.raw, &mut done, status))) }?;
        Ok((done != 0).then(|| Status::from_raw(status)))
    }

    fn finish(&mut self) {
        // SAFETY: a constant.
        if self.raw != unsafe { ffi::RSMPI_REQUEST_NULL } {
            // After finalize, MPI touches no memory, so there is nothing to wait for.
            _ = Session::enter::<Self>().and_then(|session| self.wait(session));
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.finish();
    }
}

/// A request that counts in one of the `mpi` crate's scopes, with what must outlive the transfer.
///
/// If it is forgotten, a local scope aborts the program before `'a` ends, and `kept` leaks.
pub(crate) struct Pending<'a, S: Scope<'a>, K> {
    pub(crate) request: Request,
    pub(crate) kept: K,
    scope: S,
    /// Invariant, as in the `mpi` crate's `Request`.
    _borrow: PhantomData<fn(&'a ()) -> &'a ()>,
}

impl<'a, S: Scope<'a>, K> Pending<'a, S, K> {
    pub(crate) fn new(scope: S, request: Request, kept: K) -> Self {
        scope.register();
        Self { request, kept, scope, _borrow: PhantomData }
    }
}

impl<'a, S: Scope<'a>, K> Drop for Pending<'a, S, K> {
    fn drop(&mut self) {
        self.request.finish();
        // SAFETY: `new` registered this request once, and it is complete.
        unsafe { self.scope.unregister() };
    }
}
