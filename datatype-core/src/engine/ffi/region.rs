//! Borrowed memory as MPI addresses it: a pointer, a count and a datatype.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use mpi::datatype::DatatypeRef;
use mpi::ffi::MPI_Datatype;
use mpi::raw::AsRaw;

use crate::base::error::Result;
use crate::base::memory::Byte;
use crate::runtime::ffi::Member;
use crate::runtime::ffi::Permit;
use crate::runtime::ffi::buffer_address;
use crate::runtime::ffi::{Committed, Datatype, predefined};
use crate::types::layout::Scalar;

/// A count of any size, and a datatype.
pub(crate) enum Items<'t> {
    Many(usize, DatatypeRef<'t>),
    Shared(Arc<Committed>),
    Owned(Committed),
}

impl Items<'_> {
    #[inline]
    fn get(&self) -> (usize, DatatypeRef<'_>) {
        match self {
            Self::Many(count, datatype) => (*count, *datatype),
            Self::Shared(datatype) => (1, datatype.get()),
            Self::Owned(datatype) => (1, datatype.get()),
        }
    }

    #[cold]
    fn as_one(&self, permit: Permit) -> Result<Committed> {
        let (count, datatype) = self.get();
        Datatype::structure(permit, &[Member::new(0, count, datatype)])?.commit(permit)
    }
}

/// The buffer arguments of a call. It borrows the memory, so the calls that take one are safe.
pub(crate) struct Region<'a, const WRITABLE: bool> {
    start: *mut c_void,
    count: c_int,
    datatype: MPI_Datatype,
    shares: usize,
    bytes: usize,
    _items: Items<'a>,
    _memory: PhantomData<&'a [Byte]>,
}

pub(crate) type Readable<'a> = Region<'a, false>;
pub(crate) type Writable<'a> = Region<'a, true>;

impl<'a, const WRITABLE: bool> Region<'a, WRITABLE> {
    #[inline(always)]
    pub(super) fn start(&self) -> *mut c_void {
        self.start
    }

    /// The items of one share.
    #[inline(always)]
    pub(super) fn count(&self) -> c_int {
        self.count
    }

    #[inline(always)]
    pub(super) fn datatype(&self) -> MPI_Datatype {
        self.datatype
    }

    /// How many times the items follow one another, for a collective to divide them among ranks.
    #[inline(always)]
    pub(super) fn shares(&self) -> usize {
        self.shares
    }

    /// What all shares are on the wire.
    #[inline(always)]
    pub(crate) fn wire_bytes(&self) -> usize {
        self.bytes
    }

    /// # Safety
    /// `shares` times the items from `start` are `bytes` long, and borrowed for `'a`. If the region
    /// is writable, that borrow is exclusive, and nothing is harmed by any bytes there.
    #[inline(always)]
    pub(crate) unsafe fn new(
        permit: Permit,
        start: *const u8,
        mut items: Items<'a>,
        shares: usize,
        bytes: usize,
    ) -> Result<Self> {
        if items.get().0.saturating_mul(shares) > c_int::MAX as usize {
            items = Items::Owned(items.as_one(permit)?);
        }
        let (count, datatype) = items.get();
        let (start, count, datatype) = (buffer_address(start), count as c_int, datatype.as_raw());
        Ok(Self { start, count, datatype, shares, bytes, _items: items, _memory: PhantomData })
    }

    /// Where all regions in pieces start, since `MPI_Alltoallw` takes one address for each side.
    pub(super) fn anchor() -> *mut c_void {
        static ANCHORS: [u64; 2] = [0; 2];
        (&raw const ANCHORS[usize::from(WRITABLE)]).cast_mut().cast()
    }
}

macro_rules! of_bytes {
    ($region:ident, $bytes:ty, $pointer:path) => {
        impl<'a> $region<'a> {
            #[inline]
            pub(crate) fn bytes(permit: Permit, bytes: $bytes) -> Result<Self> {
                Self::in_shares(permit, bytes, 1)
            }

            /// `bytes` as so many equal shares.
            #[inline]
            pub(crate) fn in_shares(permit: Permit, bytes: $bytes, shares: usize) -> Result<Self> {
                let (len, share) = (bytes.len(), bytes.len() / shares.max(1));
                let items = Items::Many(share, predefined(Scalar::U8));
                // SAFETY: the shares lie within the borrowed bytes.
                unsafe { Self::new(permit, $pointer(bytes).cast(), items, shares, len) }
            }

            /// The bytes of several pieces, in order.
            pub(crate) fn pieces(
                permit: Permit,
                pieces: impl Iterator<Item = $bytes>,
            ) -> Result<Self> {
                let mut bytes = 0;
                // Exposed, because MPI reaches each piece by arithmetic on another address.
                let blocks = pieces.map($pointer).map(|piece| {
                    bytes += piece.len();
                    (piece.expose_provenance().wrapping_sub(Self::anchor().addr()), piece.len())
                });
                let datatype = Datatype::listed(permit, blocks, 1, predefined(Scalar::U8).into())?;
                let items = Items::Owned(datatype.commit(permit)?);
                // SAFETY: from the anchor, the datatype is exactly the borrowed pieces.
                unsafe { Self::new(permit, Self::anchor().cast(), items, 1, bytes) }
            }
        }
    };
}

of_bytes!(Readable, &'a [Byte], ptr::from_ref);
of_bytes!(Writable, &'a mut [Byte], ptr::from_mut);
