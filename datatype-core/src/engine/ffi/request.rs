//! Calls that are under way.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::mem;

use mpi::ffi::{self, MPI_Request, MPI_Status};
use mpi::point_to_point::Status;
use mpi::raw::AsRaw;

use crate::base::error::{Error, Result};
use crate::runtime::ffi::Library;
use crate::runtime::ffi::Permit;
use crate::runtime::ffi::Quirk;
use crate::runtime::ffi::predefined;
use crate::runtime::ffi::{call, output};
use crate::types::layout::Scalar;

/// A started call. Dropping it waits, so declare it after the memory that it uses.
pub(crate) struct Request {
    raw: MPI_Request,
    /// It stays on the thread that was allowed to start it.
    _thread: PhantomData<Permit>,
}

/// How a posted receive has ended.
pub(crate) enum Arrival {
    /// It had the size that was expected.
    Whole,
    /// The size of the message, if MPI tells it.
    Misfit(Option<usize>),
    Cancelled,
}

impl Request {
    /// # Safety
    /// When `start` succeeds, it has written a new request.
    pub(super) unsafe fn start(start: impl FnOnce(*mut MPI_Request) -> Result<()>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { output(start) }.map(|raw| Self { raw, _thread: PhantomData })
    }

    /// `MPI_Wait` if `block`, and otherwise `MPI_Test`.
    #[inline]
    pub(crate) fn complete(&mut self, _: Permit, block: bool) -> Result<Option<Status>> {
        let mut status = blank_status();
        Ok(self.complete_into(block, &mut status)?.then(|| Status::from_raw(status)))
    }

    /// As [`complete`](Self::complete), without the status.
    #[inline(always)]
    pub(crate) fn is_complete(&mut self, _: Permit, block: bool) -> Result<bool> {
        self.complete_into(block, &mut blank_status())
    }

    /// As [`complete`](Self::complete), for a receive. It tells only whether the message is empty.
    #[inline(always)]
    pub(crate) fn is_empty_message(&mut self, _: Permit, block: bool) -> Result<Option<bool>> {
        let mut status = blank_status();
        Ok(if self.complete_into(block, &mut status)? {
            Some(bytes_in(&status)? == 0)
        } else {
            None
        })
    }

    #[inline]
    fn complete_into(&mut self, block: bool, status: &mut MPI_Status) -> Result<bool> {
        let mut done = 1;
        // SAFETY: the request is live or null.
        unsafe {
            match block {
                true => call!(MPI_Wait(&mut self.raw, status))?,
                false => call!(MPI_Test(&mut self.raw, &mut done, status))?,
            }
        }
        Ok(done != 0)
    }

    /// As [`complete`](Self::complete), for a receive of `expected` bytes.
    pub(crate) fn arrival(
        &mut self,
        _: Permit,
        block: bool,
        expected: usize,
    ) -> Result<Option<(Status, Arrival)>> {
        let mut status = blank_status();
        if !Library::current().is_mpich() && !Quirk::HidesTruncation.applies() {
            // Unlike a wait, looking at a request and freeing it do not have Open MPI abort on a
            // truncation.
            while !self.look(&mut status)? {
                if !block {
                    return Ok(None);
                }
            }
            if let Some(misfit) = overlong(&status, expected)? {
                // SAFETY: the request is live, and complete.
                unsafe { call!(MPI_Request_free(&mut self.raw)) }?;
                return Ok(Some((Status::from_raw(status), misfit)));
            }
        }
        let arrival = match self.complete_into(block, &mut status) {
            Ok(false) => return Ok(None),
            Err(Error::Mpi { code, .. }) if is_truncation(code) => Arrival::Misfit(None),
            Err(error) => return Err(error),
            Ok(true) if is_cancelled(&status)? => Arrival::Cancelled,
            Ok(true) => match bytes_in(&status)? {
                bytes if bytes == expected => Arrival::Whole,
                bytes => Arrival::Misfit(Some(bytes)),
            },
        };
        Ok(Some((Status::from_raw(status), arrival)))
    }

    /// Whether a wait would return at once. It must still be completed.
    pub(crate) fn is_ready(&self, _: Permit) -> Result<bool> {
        self.look(&mut blank_status())
    }

    /// Whether it is complete. It stays a request even then.
    fn look(&self, status: &mut MPI_Status) -> Result<bool> {
        let mut done = 0;
        // SAFETY: the request is live, and the call writes the flag and the status.
        unsafe { call!(MPI_Request_get_status(self.raw, &mut done, status)) }?;
        Ok(done != 0)
    }

    /// Asks MPI to give up a pending receive. The request must still be completed.
    pub(crate) fn cancel(&mut self, _: Permit) -> Result<()> {
        // SAFETY: the request is live.
        unsafe { call!(MPI_Cancel(&mut self.raw)) }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        // SAFETY: a constant.
        if self.raw != unsafe { ffi::RSMPI_REQUEST_NULL } {
            // After finalize, MPI touches no memory, so there is nothing to wait for.
            _ = Permit::new::<Self>().and_then(|permit| self.complete(permit, true));
        }
    }
}

#[inline(always)]
pub(super) fn blank_status() -> MPI_Status {
    // SAFETY: a status is plain integers.
    unsafe { mem::zeroed() }
}

/// The size of the message that `status` tells of.
#[inline(always)]
pub(super) fn bytes_in(status: &MPI_Status) -> Result<usize> {
    let byte = predefined(Scalar::U8).as_raw();
    // SAFETY: each call writes a count. The first is quicker, and gives the negative
    // `MPI_UNDEFINED` past 2 GiB.
    unsafe {
        Ok(match output(|bytes| call!(MPI_Get_count(status, byte, bytes)))? {
            bytes @ 0.. => bytes as usize,
            _ => output(|bytes| call!(MPI_Get_elements_x(status, byte, bytes)))? as usize,
        })
    }
}

/// The count of a cancelled receive means nothing: UCX and libfabric leave an earlier one's there.
fn is_cancelled(status: &MPI_Status) -> Result<bool> {
    // SAFETY: the call writes the flag.
    Ok(unsafe { output(|flag| call!(MPI_Test_cancelled(status, flag))) }? != 0)
}

/// The misfit, if `status` tells of a message of more than `expected` bytes.
fn overlong(status: &MPI_Status, expected: usize) -> Result<Option<Arrival>> {
    if is_cancelled(status)? {
        return Ok(None);
    }
    let bytes = bytes_in(status)?;
    Ok((bytes > expected).then_some(Arrival::Misfit(Some(bytes))))
}

fn is_truncation(code: c_int) -> bool {
    // SAFETY: MPI has returned this code, and the call writes its class.
    unsafe {
        output(|class| call!(MPI_Error_class(code, class))) == Ok(ffi::MPI_ERR_TRUNCATE as c_int)
    }
}
