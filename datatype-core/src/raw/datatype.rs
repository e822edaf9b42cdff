//! Owned datatypes, and their constructors for counts of any size.

use std::ffi::c_int;
use std::ops::Range;

use mpi::Address;
use mpi::datatype::{DatatypeRef, UncommittedDatatypeRef};
use mpi::ffi::{self, MPI_Datatype};
use mpi::raw::{AsRaw, FromRaw};

use super::handle::{Handle, Owner};
use super::outcome::{call, output};
use super::session::Session;
use crate::error::{ArgumentKind, Result};
use crate::layout::Scalar;

/// Any live datatype, committed or not.
pub(crate) type TypeRef<'a> = UncommittedDatatypeRef<'a>;

/// MPI-3 counts are C `int`s, so longer runs are cut into pieces of this many items.
pub(super) const LONGEST_RUN: usize = 1 << 30;

/// `count` items side by side, from byte `offset`.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub(crate) offset: isize,
    pub(crate) count: usize,
    pub(crate) item: TypeRef<'a>,
}

/// A datatype under construction.
pub(crate) struct Datatype {
    raw: MPI_Datatype,
    _owner: Owner,
}

// SAFETY: a handle is a name that is valid on every thread; using it takes a `Session`.
unsafe impl Send for Datatype {}
// SAFETY: as above.
unsafe impl Sync for Datatype {}

impl Datatype {
    /// # Safety
    /// When `construct` succeeds, it has written a new datatype.
    pub(super) unsafe fn create(
        _: Session,
        construct: impl FnOnce(*mut MPI_Datatype) -> Result<()>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise, and the session's.
        unsafe {
            output(construct).map(|raw| Self { raw, _owner: Owner::new(Handle::Datatype(raw)) })
        }
    }

    /// `MPI_Type_create_struct`.
    pub(crate) fn structure(session: Session, members: &[Member<'_>]) -> Result<Self> {
        let (mut counts, mut offsets, mut items) = (Vec::new(), Vec::new(), Vec::new());
        for &Member { offset, count, item } in members {
            for first in (0..count).step_by(LONGEST_RUN) {
                let skipped = if first == 0 { 0 } else { first as isize * extent(session, item)? };
                counts.push((count - first).min(LONGEST_RUN) as c_int);
                offsets.push((offset + skipped) as Address);
                items.push(item.as_raw());
            }
        }
        // Open MPI 4 adds up adjacent blocks of one item in an `int`. A type for each keeps them apart.
        let mut runs = Vec::new();
        if counts.iter().try_fold(0, |total: c_int, &count| total.checked_add(count)).is_none() {
            for (count, item) in counts.iter_mut().zip(&mut items) {
                // SAFETY: the item is live.
                let run = unsafe {
                    Self::create(session, |new| call!(MPI_Type_contiguous(*count, *item, new)))
                }?;
                (*count, *item) = (1, run.raw);
                runs.push(run);
            }
        }
        let len = int_count(counts.len())?;
        // SAFETY: the three arrays have `len` entries, and the items are live.
        unsafe {
            Self::create(session, |new| {
                call!(MPI_Type_create_struct(
                    len,
                    counts.as_ptr(),
                    offsets.as_ptr(),
                    items.as_ptr(),
                    new
                ))
            })
        }
    }

    /// `inner` with a lower bound of 0 and this extent.
    pub(crate) fn resized(session: Session, inner: TypeRef<'_>, extent: isize) -> Result<Self> {
        // SAFETY: `inner` is live.
        unsafe {
            Self::create(session, |new| {
                call!(MPI_Type_create_resized(inner.as_raw(), 0, extent as Address, new))
            })
        }
    }

    pub(crate) fn commit(mut self, _: Session) -> Result<Committed> {
        // SAFETY: the type is live, and committing leaves its handle as it is.
        unsafe { call!(MPI_Type_commit(&mut self.raw)) }?;
        Ok(Committed(self))
    }

    pub(crate) fn as_ref(&self) -> TypeRef<'_> {
        // SAFETY: the handle lives as long as `self`, or as MPI.
        unsafe { TypeRef::from_raw(self.raw) }
    }
}

/// A datatype that transfers can use.
pub(crate) struct Committed(Datatype);

impl Committed {
    #[inline]
    pub(crate) fn as_ref(&self) -> DatatypeRef<'_> {
        // SAFETY: the handle is committed, and lives as long as `self`, or as MPI.
        unsafe { DatatypeRef::from_raw(self.0.raw) }
    }
}

/// The predefined type that `scalar` travels as.
#[inline]
pub(crate) fn predefined(scalar: Scalar) -> DatatypeRef<'static> {
    // SAFETY: these are constants that name predefined types.
    unsafe {
        DatatypeRef::from_raw(match scalar {
            Scalar::I8 => ffi::RSMPI_INT8_T,
            Scalar::I16 => ffi::RSMPI_INT16_T,
            Scalar::I32 => ffi::RSMPI_INT32_T,
            Scalar::I64 => ffi::RSMPI_INT64_T,
            Scalar::U8 => ffi::RSMPI_UINT8_T,
            Scalar::U16 => ffi::RSMPI_UINT16_T,
            Scalar::U32 | Scalar::Char => ffi::RSMPI_UINT32_T,
            Scalar::U64 | Scalar::I128 | Scalar::U128 => ffi::RSMPI_UINT64_T,
            Scalar::F32 => ffi::RSMPI_FLOAT,
            Scalar::F64 => ffi::RSMPI_DOUBLE,
            Scalar::Bool => ffi::RSMPI_C_BOOL,
            Scalar::Complex32 => ffi::RSMPI_FLOAT_COMPLEX,
            Scalar::Complex64 => ffi::RSMPI_DOUBLE_COMPLEX,
        })
    }
}

/// The bytes that one item sends.
pub(crate) fn type_size(_: Session, datatype: TypeRef<'_>) -> Result<usize> {
    // SAFETY: the type is live, and the call writes its size.
    unsafe { output(|size| call!(MPI_Type_size_x(datatype.as_raw(), size))) }
        .map(|size| size as usize)
}

/// The offsets that one item touches.
#[allow(clippy::unnecessary_cast, reason = "the type of `MPI_Aint` differs between libraries")]
pub(crate) fn true_bounds(_: Session, datatype: TypeRef<'_>) -> Result<Range<isize>> {
    let (mut start, mut len) = (0, 0);
    // SAFETY: the type is live.
    unsafe { call!(MPI_Type_get_true_extent(datatype.as_raw(), &mut start, &mut len)) }?;
    Ok(start as isize..(start + len) as isize)
}

#[allow(clippy::unnecessary_cast, reason = "the type of `MPI_Aint` differs between libraries")]
fn extent(_: Session, datatype: TypeRef<'_>) -> Result<isize> {
    // SAFETY: the type is live, and the call writes its extent.
    unsafe { output(|extent| call!(MPI_Type_get_extent(datatype.as_raw(), &mut 0, extent))) }
        .map(|extent| extent as isize)
}

pub(super) fn int_count(count: usize) -> Result<c_int> {
    c_int::try_from(count).map_err(|_| {
        let most = c_int::MAX;
        ArgumentKind::TooLarge
            .error(format!("{count} is more than MPI's largest count, {most}; split the data"))
    })
}
