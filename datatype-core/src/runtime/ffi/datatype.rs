//! Owned datatypes, MPI's constructors of them, and the predefined ones.

use std::ffi::c_int;
use std::fmt;
use std::mem::transmute_copy;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use mpi::Address;
use mpi::datatype::{DatatypeRef, UncommittedDatatype, UncommittedDatatypeRef, UserDatatype};
use mpi::ffi::{self, MPI_Datatype};
use mpi::raw::{AsRaw, FromRaw};

use super::environment::{call, output};
use super::handle::{Handle, Owned};
use super::permit::{Permit, hold_off_finalize};
use super::serialized::MpiLock;
use crate::base::error::{ArgumentKind, Result};
use crate::types::layout::Scalar;

/// Any live datatype, committed or not.
pub(crate) type TypeRef<'a> = UncommittedDatatypeRef<'a>;

/// A datatype under construction.
pub(crate) struct Datatype(Owned<MPI_Datatype>);

/// Makes a datatype with a constructor whose last argument is the new handle.
///
/// # Safety
/// The other arguments are what that constructor asks for.
macro_rules! construct {
    ($permit:ident, $function:ident($($argument:expr),*)) => {
        Owned::create($permit, Handle::Datatype, |new| call!($function($($argument),*, new))).map(Self)
    };
}

impl Datatype {
    pub(super) fn create_struct(
        permit: Permit,
        blocks: &[(c_int, Address, TypeRef<'_>)],
    ) -> Result<Self> {
        let (counts, offsets, items): (Vec<_>, Vec<_>, Vec<_>) =
            blocks.iter().map(|&(count, offset, item)| (count, offset, item.as_raw())).collect();
        let len = int_count(blocks.len())?;
        // SAFETY: the items are borrowed, and each list has `len` entries.
        unsafe {
            construct!(
                permit,
                MPI_Type_create_struct(len, counts.as_ptr(), offsets.as_ptr(), items.as_ptr())
            )
        }
    }

    pub(super) fn contiguous(permit: Permit, count: c_int, item: TypeRef<'_>) -> Result<Self> {
        // SAFETY: the item is borrowed.
        unsafe { construct!(permit, MPI_Type_contiguous(count, item.as_raw())) }
    }

    pub(super) fn hvector(
        permit: Permit,
        count: c_int,
        block: c_int,
        stride: Address,
        item: TypeRef<'_>,
    ) -> Result<Self> {
        // SAFETY: the item is borrowed.
        unsafe { construct!(permit, MPI_Type_create_hvector(count, block, stride, item.as_raw())) }
    }

    pub(super) fn hindexed(
        permit: Permit,
        lens: &[c_int],
        offsets: &[Address],
        item: TypeRef<'_>,
    ) -> Result<Self> {
        assert_eq!(lens.len(), offsets.len());
        let (count, offsets, item) = (int_count(lens.len())?, offsets.as_ptr(), item.as_raw());
        // SAFETY: the item is borrowed, and each list has `count` entries.
        unsafe {
            match *lens {
                [len, ..] if lens.iter().all(|&other| other == len) => {
                    construct!(permit, MPI_Type_create_hindexed_block(count, len, offsets, item))
                }
                _ => construct!(
                    permit,
                    MPI_Type_create_hindexed(count, lens.as_ptr(), offsets, item)
                ),
            }
        }
    }

    /// This type with a lower bound of 0 and `extent`.
    pub(crate) fn resized(self, permit: Permit, extent: isize) -> Result<Self> {
        // SAFETY: the type is live.
        unsafe { construct!(permit, MPI_Type_create_resized(self.0.raw(), 0, extent as Address)) }
    }

    /// As [`resized`](Self::resized), but only if MPI's own bounds differ. Those set by resizing
    /// are sticky: they replace the bounds of any struct that holds the type.
    pub(crate) fn with_extent(self, permit: Permit, extent: usize) -> Result<Self> {
        let extent = extent as isize;
        if bounds(permit, self.as_ref())? == (0..extent) {
            Ok(self)
        } else {
            self.resized(permit, extent)
        }
    }

    pub(crate) fn commit(self, _: Permit) -> Result<Committed> {
        let _running = hold_off_finalize()?;
        let mut raw = self.0.raw();
        // SAFETY: the type is live, and committing leaves its handle as it is.
        unsafe { call!(MPI_Type_commit(&mut raw)) }?;
        Ok(Committed(self))
    }

    pub(crate) fn as_ref(&self) -> TypeRef<'_> {
        // SAFETY: the handle lives as long as `self`, or as MPI.
        unsafe { TypeRef::from_raw(self.0.raw()) }
    }
}

/// A datatype that transfers can use.
pub(crate) struct Committed(Datatype);

impl Committed {
    /// One that somebody else keeps for as long as MPI runs.
    pub(crate) fn permanent(datatype: DatatypeRef<'static>) -> Self {
        Self(Datatype(Owned::permanent(datatype.as_raw())))
    }

    #[inline]
    pub(crate) fn get(&self) -> DatatypeRef<'_> {
        // SAFETY: the handle is committed, and lives as long as `self`, or as MPI.
        unsafe { DatatypeRef::from_raw(self.0.0.raw()) }
    }
}

/// The datatype of a buffer that owns one. It keeps the handle alive, even past the buffer.
#[derive(Clone)]
pub struct SharedDatatype(pub(crate) Arc<Committed>);

// SAFETY: the handle lives as long as `self`, or as MPI.
unsafe impl AsRaw for SharedDatatype {
    type Raw = MPI_Datatype;

    fn as_raw(&self) -> MPI_Datatype {
        self.0.get().as_raw()
    }
}

impl UncommittedDatatype for SharedDatatype {
    type DuplicatedDatatype = UserDatatype;
}

impl mpi::datatype::Datatype for SharedDatatype {}

impl fmt::Debug for SharedDatatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedDatatype").field(&self.as_raw()).finish()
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

/// `MPI_PACKED`, if the library has the MPICH ABI and its `MPI_Pack` just drops the gaps.
///
/// The standard lets a message of this type match any datatype with the signature of its contents.
/// It is needed because MPICH copies a gapless struct field by field, many times slower than plain
/// bytes, unless its size happens to be a multiple of its members' alignment.
pub(crate) fn packed_datatype(permit: Permit) -> Option<DatatypeRef<'static>> {
    /// Two handles that the ABI fixes for MPICH, Intel MPI, MVAPICH and Cray's MPI.
    const MPICH_DOUBLE: c_int = 0x4c00_080b;
    const MPICH_PACKED: c_int = 0x4c00_010f;
    static USABLE: OnceLock<bool> = OnceLock::new();
    if size_of::<MPI_Datatype>() != size_of::<c_int>() {
        return None;
    }
    // SAFETY: handles are integers here, and this one is a predefined type in the ABI detected.
    let packed = unsafe {
        if transmute_copy::<MPI_Datatype, c_int>(&ffi::RSMPI_DOUBLE) != MPICH_DOUBLE {
            return None;
        }
        DatatypeRef::from_raw(transmute_copy(&MPICH_PACKED))
    };
    let probe = || USABLE.get_or_init(|| packs_without_gaps(permit).unwrap_or(false));
    USABLE.get().unwrap_or_else(|| MpiLock::around(probe)).then_some(packed)
}

fn packs_without_gaps(permit: Permit) -> Result<bool> {
    let blocks = [(1, 0, predefined(Scalar::U8).into()), (1, 4, predefined(Scalar::U32).into())];
    let datatype = Datatype::create_struct(permit, &blocks)?.commit(permit)?;
    let value = [[1, 0, 0, 0], [2, 3, 4, 5]].map(u32::from_ne_bytes);
    let (mut packed, mut len) = ([0_u8; 256], 0);
    let (from, item, to) = (value.as_ptr().cast(), datatype.get().as_raw(), packed.as_mut_ptr());
    // SAFETY: the datatype lies within `value`, and the room given is that of `packed`.
    unsafe { call!(MPI_Pack(from, 1, item, to.cast(), 256, &mut len, ffi::RSMPI_COMM_SELF)) }?;
    Ok(packed[..len as usize] == [1, 2, 3, 4, 5])
}

/// The bytes that one item sends.
pub(crate) fn type_size(_: Permit, datatype: TypeRef<'_>) -> Result<usize> {
    let _running = hold_off_finalize()?;
    // SAFETY: the type is live, and the call writes its size.
    Ok(unsafe { output(|size| call!(MPI_Type_size_x(datatype.as_raw(), size))) }? as usize)
}

/// The offsets that one item touches.
pub(crate) fn true_bounds(_: Permit, datatype: TypeRef<'_>) -> Result<Range<isize>> {
    let _running = hold_off_finalize()?;
    let (mut start, mut len) = (0, 0);
    // SAFETY: the type is live, and the call writes both numbers.
    unsafe { call!(MPI_Type_get_true_extent(datatype.as_raw(), &mut start, &mut len)) }?;
    Ok(start as _..(start + len) as _)
}

/// The offsets by which MPI places items side by side.
pub(super) fn bounds(_: Permit, datatype: TypeRef<'_>) -> Result<Range<isize>> {
    let _running = hold_off_finalize()?;
    let (mut start, mut len) = (0, 0);
    // SAFETY: the type is live, and the call writes both numbers.
    unsafe { call!(MPI_Type_get_extent(datatype.as_raw(), &mut start, &mut len)) }?;
    Ok(start as _..(start + len) as _)
}

pub(crate) fn int_count(count: usize) -> Result<c_int> {
    c_int::try_from(count).map_err(|_| {
        let most = c_int::MAX;
        ArgumentKind::TooLarge
            .error(format!("{count} is more than MPI's largest count, {most}; split the data"))
    })
}
