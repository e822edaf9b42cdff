//! A `Flexible` as MPI sees it.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use mpi::Count;
use mpi::datatype::{
    self, AsDatatype, Buffer, BufferMut, Collection, DatatypeRef, Pointer, PointerMut,
    UncommittedDatatype, UserDatatype,
};
use mpi::point_to_point::Status;
use mpi::raw::AsRaw;

use super::storage::Storage;
use super::value::Flexible;
use crate::datatype::MpiDatatype;
use crate::error::{Error, Fault, Result};
use crate::layout::short_name_of;
use crate::message::transport::nobody_sent;
use crate::raw::{Committed, Datatype, Member, Peer, Region, Session, is_finalized};
use crate::registry::datatype_of;

/// The datatype of one [`Flexible`]. It keeps the handle alive, even past the value.
#[derive(Clone)]
pub struct FlexibleDatatype(Arc<Committed>);

// SAFETY: the handle lives as long as `self`, or as MPI.
unsafe impl AsRaw for FlexibleDatatype {
    type Raw = <DatatypeRef<'static> as AsRaw>::Raw;

    fn as_raw(&self) -> Self::Raw {
        Committed::as_ref(&self.0).as_raw()
    }
}

impl UncommittedDatatype for FlexibleDatatype {
    type DuplicatedDatatype = UserDatatype;
}

impl datatype::Datatype for FlexibleDatatype {}

impl<H: MpiDatatype, T: MpiDatatype> Flexible<H, T> {
    fn commit(len: usize) -> Result<Arc<Committed>> {
        let session = Session::enter::<Self>()?;
        let offset = Storage::<H, T>::ITEMS_OFFSET;
        let header = Member { offset: 0, count: 1, item: datatype_of::<H>()?.into() };
        let count = if size_of::<T>() == 0 { 0 } else { len };
        let items = Member { offset: offset as isize, count, item: datatype_of::<T>()?.into() };
        let whole = Datatype::structure(session, &[header, items])?;
        let extent = offset + len * size_of::<T>();
        Datatype::resized(session, whole.as_ref(), extent as isize)?.commit(session).map(Arc::new)
    }

    /// Refuses a type that could not be received, before a message is taken for it.
    fn check_receivable() -> Result<()> {
        H::LAYOUT.refuse_opaque("checked on receipt")?;
        T::LAYOUT.refuse_opaque("checked on receipt")?;
        if T::LAYOUT.wire_size > 0 {
            return Ok(());
        }
        Err(Error::invalid_argument(format!(
            "`{}` has no size, so a message cannot tell how many there are; send their number in the header",
            T::LAYOUT.name()
        )))
    }

    pub(in crate::message) fn receive(peer: Peer<'_>) -> Result<(Self, Status)> {
        Self::check_receivable()?;
        let incoming = peer.probe()?;
        if incoming.is_from_nobody() {
            return Err(nobody_sent::<Self>());
        }
        let (status, bytes) = (incoming.status, incoming.bytes);
        let failure = |fault| Error::receive(short_name_of::<Self>(), status, fault);
        let (header, item) = (H::LAYOUT.wire_size, T::LAYOUT.wire_size);
        let Some(items) = bytes.checked_sub(header).filter(|items| items.is_multiple_of(item))
        else {
            let reason = format!(
                "its {bytes} bytes are not a header of {header} and items of {item} each; use the same types on both ranks"
            );
            return Err(failure(Fault::length(reason)));
        };
        let len = items / item;
        let storage = Storage::<H, T>::new(len);
        let datatype = Self::commit(len)?;
        let region =
            Region::items(peer.session, storage.header().cast(), 1, Committed::as_ref(&datatype))?;
        // SAFETY: the datatype lies within the storage and is as long as the message, so MPI
        // writes every field. They become values only once they are found valid.
        unsafe {
            incoming.receive(&region)?;
            drop(region);
            H::LAYOUT
                .validate(storage.header().cast())
                .map_err(|fault| failure(fault.in_field("header")))?;
            T::LAYOUT
                .validate_all(storage.items(len).cast(), len)
                .map_err(|fault| failure(fault.in_field("items")))?;
            Ok((Self::from_storage(storage, len, OnceLock::from(datatype)), status))
        }
    }
}

// SAFETY: the datatype describes the header and the items, whose number never changes.
unsafe impl<H: MpiDatatype, T: MpiDatatype> AsDatatype for Flexible<H, T> {
    type Out = FlexibleDatatype;

    fn as_datatype(&self) -> FlexibleDatatype {
        let commit = || Self::commit(self.items().len()).unwrap_or_else(|error| panic!("{error}"));
        if is_finalized() {
            // The stored handle is gone; this raises the error that says so.
            commit();
        }
        FlexibleDatatype(Arc::clone(self.datatype.get_or_init(commit)))
    }
}

// SAFETY: the datatype spans the whole value.
unsafe impl<H: MpiDatatype, T: MpiDatatype> Collection for Flexible<H, T> {
    fn count(&self) -> Count {
        1
    }
}

// SAFETY: it is the start of the allocation.
unsafe impl<H: MpiDatatype, T: MpiDatatype> Pointer for Flexible<H, T> {
    fn pointer(&self) -> *const c_void {
        self.storage.header().cast()
    }
}

// SAFETY: it is the start of the allocation.
unsafe impl<H: MpiDatatype, T: MpiDatatype> PointerMut for Flexible<H, T> {
    fn pointer_mut(&mut self) -> *mut c_void {
        self.storage.header().cast()
    }
}

// SAFETY: the impls above describe the value.
unsafe impl<H: MpiDatatype, T: MpiDatatype> Buffer for Flexible<H, T> {}
// SAFETY: as above. Like every plain MPI call, a receive trusts the sender to use the same types.
unsafe impl<H: MpiDatatype, T: MpiDatatype> BufferMut for Flexible<H, T> {}
