//! What happens inside a rank.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::{env, process};

use mpi::environment::{is_finalized, is_initialized};
use mpi::ffi;
use mpi::traits::{AsRaw, Equivalence, Source};

use crate::workspace::is_open_mpi;

thread_local!(static PANIC_EXPECTED: Cell<bool> = const { Cell::new(false) });

/// A body that starts MPI itself may never look at the world's size.
pub(crate) fn check_launcher(world_size: usize) {
    let variable = if is_open_mpi() { "OMPI_COMM_WORLD_SIZE" } else { "PMI_SIZE" };
    assert_eq!(env::var(variable), Ok(world_size.to_string()), "wrong mpiexec for this MPI");
}

/// Exiting makes mpiexec end the other ranks; unwinding into `MPI_Finalize` would wait for them.
pub(crate) fn exit_on_panic(body: impl FnOnce()) {
    if panic::catch_unwind(AssertUnwindSafe(body)).is_err() {
        process::exit(101);
    }
}

/// For a body that owns its `Universe`, where catching the panic would be too late.
pub(crate) fn exit_before_unwinding() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        if is_initialized() && !is_finalized() && !PANIC_EXPECTED.get() {
            process::exit(101);
        }
    }));
}

/// Runs `body`, which must panic, and returns the message. The job goes on.
#[track_caller]
pub fn panic_message<T>(body: impl FnOnce() -> T) -> String {
    let outer = PANIC_EXPECTED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    PANIC_EXPECTED.set(outer);
    let Err(payload) = result else { panic!("expected a panic, but the closure returned") };
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or_else(|| payload.downcast_ref().cloned()).expect("the panic has a message")
}

/// The `mpi` crate's `receive_vec`, without the matched receive that leaves a type with gaps
/// unwritten over libfabric.
pub fn receive_vec<T: Equivalence>(source: &impl Source) -> Vec<T> {
    let (status, datatype) = (source.probe(), T::equivalent_datatype());
    let count = status.count(&datatype);
    let mut values = Vec::<T>::with_capacity(count as usize);
    // SAFETY: there is room for the message, whose sender the test trusts to send values of `T`.
    unsafe {
        ffi::MPI_Recv(
            values.as_mut_ptr().cast(),
            count,
            datatype.as_raw(),
            status.source_rank(),
            status.tag(),
            source.as_communicator().as_raw(),
            ffi::RSMPI_STATUS_IGNORE,
        );
        values.set_len(count as usize);
    }
    values
}
