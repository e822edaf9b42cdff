//! Memory as MPI addresses it: a pointer, a count and a datatype.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;

use mpi::Address;
use mpi::datatype::DatatypeRef;
use mpi::ffi::MPI_Datatype;
use mpi::raw::AsRaw;

use super::datatype::{Committed, Datatype, LONGEST_RUN, Member, int_count, predefined};
use super::outcome::call;
use super::session::Session;
use crate::error::Result;
use crate::layout::Scalar;
use crate::memory::Byte;

/// The buffer arguments of a transfer. It borrows its datatype, but not the memory: that is the
/// business of the `unsafe` call that uses it.
pub(crate) struct Region<'t> {
    pub(super) start: *mut c_void,
    pub(super) count: c_int,
    pub(super) datatype: MPI_Datatype,
    _owned: Option<Committed>,
    _borrowed: PhantomData<DatatypeRef<'t>>,
}

impl<'t> Region<'t> {
    /// `count` items side by side. Any count will do.
    #[inline]
    pub(crate) fn items(
        session: Session,
        start: *const u8,
        count: usize,
        item: DatatypeRef<'t>,
    ) -> Result<Self> {
        let Ok(count) = c_int::try_from(count) else {
            return Ok(Self::owning(start, long_run(session, count, item)?));
        };
        let start = buffer_address(start);
        Ok(Self { start, count, datatype: item.as_raw(), _owned: None, _borrowed: PhantomData })
    }

    #[inline]
    pub(crate) fn bytes(session: Session, bytes: *const [Byte]) -> Result<Self> {
        Self::items(session, bytes.cast(), bytes.len(), predefined(Scalar::U8))
    }

    /// The bytes of several pieces, in order, by their distance from `base`.
    pub(crate) fn pieces(
        session: Session,
        base: *const u8,
        pieces: impl Iterator<Item = *const [Byte]>,
    ) -> Result<Self> {
        thread_local! {
            static SPARE: Cell<(Vec<c_int>, Vec<Address>)> = const { Cell::new((Vec::new(), Vec::new())) };
        }
        let (mut lens, mut offsets) = SPARE.try_with(Cell::take).unwrap_or_default();
        for piece in pieces {
            // Exposed, because MPI reaches each piece by arithmetic on `base`.
            let offset = piece.expose_provenance().wrapping_sub(base.addr());
            for first in (0..piece.len()).step_by(LONGEST_RUN) {
                lens.push((piece.len() - first).min(LONGEST_RUN) as c_int);
                offsets.push(offset.wrapping_add(first) as Address);
            }
        }
        let (count, byte) = (int_count(lens.len())?, predefined(Scalar::U8).as_raw());
        // SAFETY: both arrays have `count` entries.
        let datatype = unsafe {
            Datatype::create(session, |new| {
                call!(MPI_Type_create_hindexed(count, lens.as_ptr(), offsets.as_ptr(), byte, new))
            })
        };
        lens.clear();
        offsets.clear();
        _ = SPARE.try_with(|spare| spare.set((lens, offsets)));
        Ok(Self::owning(base, datatype?.commit(session)?))
    }

    /// One item of `datatype`, which is freed with the region.
    pub(crate) fn owning(start: *const u8, datatype: Committed) -> Self {
        let (start, raw) = (start.cast_mut().cast(), datatype.as_ref().as_raw());
        Self { start, count: 1, datatype: raw, _owned: Some(datatype), _borrowed: PhantomData }
    }
}

#[cold]
fn long_run(session: Session, count: usize, item: DatatypeRef<'_>) -> Result<Committed> {
    Datatype::structure(session, &[Member { offset: 0, count, item: item.into() }])?.commit(session)
}

/// `start`, as MPI is to be given it. An empty slice of bytes has the address 1, which Open MPI
/// takes for `MPI_IN_PLACE`.
#[inline]
pub(crate) fn buffer_address(start: *const u8) -> *mut c_void {
    if start.addr() == 1 { std::ptr::dangling_mut::<u64>().cast() } else { start.cast_mut().cast() }
}
