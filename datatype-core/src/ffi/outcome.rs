//! MPI's return codes as errors. Only `MPI_ERRORS_RETURN` lets one be seen.

use std::ffi::{CStr, c_int};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::time::Duration;
use std::{process, thread};

use mpi::ffi;

use crate::error::{Error, Result};

/// Calls an MPI function and checks its return code.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::ffi::outcome::check(stringify!($function), mpi::ffi::$function($($argument),*))
    };
}
pub(super) use call;

#[inline]
pub(super) fn check(call: &'static str, code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(failure(call, code)) }
}

/// Runs a call that writes its result through a pointer.
///
/// # Safety
/// When `call` succeeds, it has written a `T`.
#[inline]
pub(super) unsafe fn output<T>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    // Zeroed, because MPI leaves parts of a status unwritten.
    let mut output = MaybeUninit::zeroed();
    call(output.as_mut_ptr())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { output.assume_init() })
}

#[cold]
fn failure(call: &'static str, code: c_int) -> Error {
    let mut text = [0u8; ffi::MPI_MAX_ERROR_STRING as usize + 1];
    // SAFETY: the buffer has the size that the standard asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut 0) };
    let message =
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned();
    Error::Mpi { call, code, message }
}

/// `MPI_Initialized`, which the `mpi` crate exports only from 0.8.2 on.
pub(super) fn mpi_has_started() -> bool {
    // SAFETY: any thread may ask at any time, and the call writes the flag.
    unsafe { output(|flag| check("MPI_Initialized", ffi::MPI_Initialized(flag))) }
        .is_ok_and(|flag| flag != 0)
}

/// `MPI_Finalized`, likewise.
pub(super) fn mpi_has_ended() -> bool {
    // SAFETY: as above.
    unsafe { output(|flag| check("MPI_Finalized", ffi::MPI_Finalized(flag))) }
        .is_ok_and(|flag| flag != 0)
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
