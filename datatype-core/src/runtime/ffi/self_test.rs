//! Finds a fault that depends on the transport which MPI has chosen, by trying it on one rank.

use mpi::ffi::{self, MPI_Comm};
use mpi::raw::AsRaw;

use super::datatype::predefined;
use super::environment::{call, output};
use super::permit::Permit;
use crate::base::error::Result;
use crate::types::layout::Scalar;

/// Whether `MPI_Mrecv` fills a datatype that has a gap. It makes only raw calls, since the crate is
/// still starting, and by their profiling names, since this is no traffic of the program's.
pub(super) fn matched_receives_work(_: Permit) -> Result<bool> {
    static SENT: [u8; 2] = [1, 2];
    let byte = predefined(Scalar::U8).as_raw();
    let mut received = [0_u8; 3];
    // SAFETY: a constant.
    let ignore = unsafe { ffi::RSMPI_STATUS_IGNORE };
    let (from, to) = (SENT.as_ptr().cast(), received.as_mut_ptr().cast());
    // SAFETY: each call writes its new handle, which is freed once. The datatype selects the first
    // and the last byte of `received`, and nobody else can send on the new communicator.
    unsafe {
        // Unlike a duplicate, this runs none of the user's callbacks for attributes.
        let mut alone: MPI_Comm =
            output(|new| call!(PMPI_Comm_split(ffi::RSMPI_COMM_SELF, 0, 0, new)))?;
        let mut with_gap = output(|new| call!(PMPI_Type_create_hvector(2, 1, 2, byte, new)))?;
        call!(PMPI_Type_commit(&mut with_gap))?;
        let mut send = output(|new| call!(PMPI_Isend(from, 2, byte, 0, 0, alone, new)))?;
        let mut message = output(|new| call!(PMPI_Mprobe(0, 0, alone, new, ignore)))?;
        call!(PMPI_Mrecv(to, 1, with_gap, &mut message, ignore))?;
        call!(PMPI_Wait(&mut send, ignore))?;
        call!(PMPI_Type_free(&mut with_gap))?;
        call!(PMPI_Comm_free(&mut alone))?;
    }
    Ok(received == [1, 0, 2])
}
