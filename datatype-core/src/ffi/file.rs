//! MPI-IO. Its calls return their errors, which is the default for files. Opening, viewing,
//! syncing and closing are collective, and so is a transfer that is made `together`.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;

use mpi::datatype::DatatypeRef;
use mpi::ffi::{self, MPI_File, MPI_Offset, MPI_Status};
use mpi::raw::AsRaw;

use super::communicator::Comm;
use super::datatype::{int_count, predefined};
use super::environment::{call, output};
use super::quirks::buffer_address;
use crate::error::Result;
use crate::layout::Scalar;
use crate::memory::Byte;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// The file system has set aside all the space.
    Write,
    /// Any write may find the disk full.
    WriteUnreserved,
}

/// An open file. Closing is collective, so a drop leaves it open.
#[must_use]
pub(crate) struct File<'c> {
    raw: MPI_File,
    _comm: PhantomData<Comm<'c>>,
}

impl<'c> File<'c> {
    /// The file must exist.
    pub(crate) fn open(comm: Comm<'c>, name: &CStr, access: Access) -> Result<Self> {
        // To fill a strided view, MPI may read what lies in its gaps.
        let mode = if access == Access::Read { ffi::MPI_MODE_RDONLY } else { ffi::MPI_MODE_RDWR };
        // SAFETY: the communicator is live, the strings end in NUL, and each new handle is written.
        unsafe {
            let mut hints = output(|new| call!(MPI_Info_create(new)))?;
            if access == Access::WriteUnreserved {
                // ROMIO locks those gaps, and if the write fails, leaves other ranks waiting.
                call!(MPI_Info_set(hints, c"romio_ds_write".as_ptr(), c"disable".as_ptr()))?;
            }
            let raw = output(|new| {
                call!(MPI_File_open(comm.raw, name.as_ptr(), mode as c_int, hints, new))
            });
            call!(MPI_Info_free(&mut hints))?;
            Ok(Self { raw: raw?, _comm: PhantomData })
        }
    }

    /// Whether ROMIO serves this file, as its hints show. Open MPI 4 hides those of its ROMIO.
    pub(crate) fn is_romio(&self) -> Result<bool> {
        let (key, mut found) = (c"romio_cb_write".as_ptr(), 0);
        // SAFETY: the file is open, and the first call writes a new set of hints.
        unsafe {
            let mut hints = output(|new| call!(MPI_File_get_info(self.raw, new)))?;
            let asked = call!(MPI_Info_get_valuelen(hints, key, &mut 0, &mut found));
            call!(MPI_Info_free(&mut hints)).and(asked)?;
        }
        Ok(found != 0)
    }

    /// From now on, offsets count only the bytes that `pattern` selects from `start` on.
    pub(crate) fn set_view(&self, start: u64, pattern: DatatypeRef<'_>) -> Result<()> {
        let (start, pattern, native) = (start as MPI_Offset, pattern.as_raw(), c"native".as_ptr());
        // SAFETY: the file is open, and MPI keeps what it needs of the datatype.
        unsafe {
            call!(MPI_File_set_view(self.raw, start, byte(), pattern, native, ffi::RSMPI_INFO_NULL))
        }
    }

    /// Returns the number of bytes that MPI claims to have written.
    pub(crate) fn write(&self, together: bool, offset: u64, bytes: &[Byte]) -> Result<usize> {
        let (at, from) = (offset as MPI_Offset, buffer_address(bytes.as_ptr().cast()));
        let count = int_count(bytes.len())?;
        // SAFETY: MPI only reads the borrowed bytes, and writes the status.
        bytes_moved(unsafe {
            output(|status| match together {
                true => call!(MPI_File_write_at_all(self.raw, at, from, count, byte(), status)),
                false => call!(MPI_File_write_at(self.raw, at, from, count, byte(), status)),
            })
        }?)
    }

    /// Returns the number of bytes that MPI claims to have read.
    pub(crate) fn read(&self, together: bool, offset: u64, bytes: &mut [Byte]) -> Result<usize> {
        let (at, to) = (offset as MPI_Offset, buffer_address(bytes.as_mut_ptr().cast()));
        let count = int_count(bytes.len())?;
        // SAFETY: MPI writes only the borrowed bytes, and the status.
        bytes_moved(unsafe {
            output(|status| match together {
                true => call!(MPI_File_read_at_all(self.raw, at, to, count, byte(), status)),
                false => call!(MPI_File_read_at(self.raw, at, to, count, byte(), status)),
            })
        }?)
    }

    pub(crate) fn sync(&self) -> Result<()> {
        // SAFETY: the file is open.
        unsafe { call!(MPI_File_sync(self.raw)) }
    }

    pub(crate) fn close(mut self) -> Result<()> {
        // SAFETY: the file is open, and this is the handle's last use.
        unsafe { call!(MPI_File_close(&mut self.raw)) }
    }
}

fn byte() -> ffi::MPI_Datatype {
    predefined(Scalar::U8).as_raw()
}

fn bytes_moved(status: MPI_Status) -> Result<usize> {
    // SAFETY: the status is that of a finished call, and the count is written.
    let count = unsafe { output(|count| call!(MPI_Get_count(&status, byte(), count))) }?;
    Ok(count.max(0) as usize)
}
