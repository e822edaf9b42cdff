//! MPI's own packer, for elements whose bytes only MPI knows.

use std::ffi::c_int;

use mpi::datatype::DatatypeRef;
use mpi::raw::AsRaw;

use super::communicator::Comm;
use crate::base::error::{ArgumentKind, Result};
use crate::cells::pack::Direction;
use crate::runtime::ffi::call;
use crate::runtime::ffi::int_count;

impl Comm<'_> {
    /// Copies `count` items at `memory` to or from exactly `bytes` at `wire`.
    ///
    /// # Safety
    /// The source is readable, and the target writable and apart from it.
    pub(crate) unsafe fn copy_items(
        self,
        direction: Direction,
        (memory, count, item): (*mut u8, usize, DatatypeRef<'_>),
        (wire, bytes): (*mut u8, usize),
    ) -> Result<()> {
        let (memory, wire, item) = (memory.cast(), wire.cast(), item.as_raw());
        let (count, bytes, mut end): (_, _, c_int) = (int_count(count)?, int_count(bytes)?, 0);
        // SAFETY: the caller's promise.
        unsafe {
            match direction {
                Direction::Pack => {
                    call!(MPI_Pack(memory, count, item, wire, bytes, &mut end, self.raw()))
                }
                Direction::Unpack => {
                    call!(MPI_Unpack(wire, bytes, &mut end, memory, count, item, self.raw()))
                }
            }
        }?;
        if end != bytes {
            return Err(ArgumentKind::Type.error(
                "this MPI library packs a datatype into another size than its own; derive \
                 `MpiDatatype` for the `#[mpi(equivalence)]` fields",
            ));
        }
        Ok(())
    }
}
