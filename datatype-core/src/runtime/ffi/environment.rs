//! MPI's environment: its return codes, whether it is running, and ending the job.

use std::ffi::{CStr, c_int};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::time::Duration;
use std::{process, thread};

use mpi::ffi;

use super::serialized::MpiLock;
use crate::base::error::{Error, Result};

/// Calls an MPI function and checks its return code. Only `MPI_ERRORS_RETURN` lets a bad one be seen.
///
/// Under `Threading::Serialized` it takes the lock. The calls that wait for another rank's program
/// have forms that let go of it meanwhile.
macro_rules! call {
    (MPI_Send $arguments:tt) => { $crate::runtime::ffi::call!(@waiting MPI_Send send $arguments) };
    (MPI_Wait $arguments:tt) => { $crate::runtime::ffi::call!(@waiting MPI_Wait wait $arguments) };
    (MPI_Mprobe $arguments:tt) => {
        $crate::runtime::ffi::call!(@waiting MPI_Mprobe matched_probe $arguments)
    };
    (@waiting $function:ident $form:ident $arguments:tt) => {
        $crate::runtime::ffi::check(stringify!($function), $crate::runtime::ffi::$form $arguments)
    };
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::runtime::ffi::check(stringify!($function), {
            let _lock = $crate::runtime::ffi::MpiLock::take();
            mpi::ffi::$function($($argument),*)
        })
    };
}
pub(crate) use call;

#[inline]
pub(crate) fn check(call: &'static str, code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(failure(call, code)) }
}

/// Runs a call that writes its result through a pointer.
///
/// # Safety
/// When `call` succeeds, it has written a `T`.
#[inline]
pub(crate) unsafe fn output<T>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    // Zeroed, because MPI leaves parts of a status unwritten.
    let mut output = MaybeUninit::zeroed();
    call(output.as_mut_ptr())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { output.assume_init() })
}

#[cold]
fn failure(call: &'static str, code: c_int) -> Error {
    let mut text = [0u8; ffi::MPI_MAX_ERROR_STRING as usize + 1];
    let _lock = MpiLock::take();
    // SAFETY: the buffer has the size that the standard asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut 0) };
    let message =
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned();
    Error::Mpi { call, code, message }
}

/// One of the questions that any thread may ask, at any threading level, and so without the lock.
///
/// # Safety
/// The function only writes its flag.
macro_rules! ask {
    ($function:ident) => {
        output(|flag| check(stringify!($function), ffi::$function(flag)))
            .is_ok_and(|flag| flag != 0)
    };
}

/// The `mpi` crate exports this and the next only from 0.8.2 on.
pub(super) fn mpi_has_started() -> bool {
    // SAFETY: the call only writes its flag.
    unsafe { ask!(MPI_Initialized) }
}

pub(super) fn mpi_has_ended() -> bool {
    // SAFETY: the call only writes its flag.
    unsafe { ask!(MPI_Finalized) }
}

/// MPI aborts unless it is running.
pub(super) fn mpi_calls_this_thread_main() -> bool {
    // SAFETY: the call only writes its flag.
    unsafe { ask!(MPI_Is_thread_main) }
}

/// What Rust exits with after a panic.
const EXIT_CODE: c_int = 101;

/// A launcher may drop output that it has not yet forwarded when the job aborts.
const TIME_TO_FORWARD_OUTPUT: Duration = Duration::from_millis(200);

/// Ends the whole job, for a failure that the other ranks would otherwise wait on for ever.
pub(crate) fn abort(reason: &str) -> ! {
    _ = io::stdout().flush();
    _ = io::stderr().write_all(format!("mpi-datatype: aborting the job: {reason}\n").as_bytes());
    thread::sleep(TIME_TO_FORWARD_OUTPUT);
    if mpi_has_started() && !mpi_has_ended() {
        // SAFETY: MPI is running, and the standard allows this call even inside an operation.
        unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, EXIT_CODE) };
    }
    process::exit(EXIT_CODE)
}
