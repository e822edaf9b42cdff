//! A `Flexible` as MPI sees it.

use std::ffi::c_void;
use std::sync::Arc;

use mpi::Count;
use mpi::datatype::{AsDatatype, Buffer, BufferMut, Collection, Pointer, PointerMut};

use super::storage::Storage;
use super::value::Flexible;
use crate::datatype::MpiDatatype;
use crate::error::Result;
use crate::raw::{
    Committed, Datatype, Member, Session, SharedDatatype, buffer_address, is_finalized,
};
use crate::registry::datatype_of;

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
}

// SAFETY: the datatype describes the header and the items, whose number never changes.
unsafe impl<H: MpiDatatype, T: MpiDatatype> AsDatatype for Flexible<H, T> {
    type Out = SharedDatatype;

    fn as_datatype(&self) -> SharedDatatype {
        // After finalize the stored handle is gone, and committing raises the error that says so.
        let datatype = self.datatype.get().filter(|_| !is_finalized()).unwrap_or_else(|| {
            // Not under the cell's lock, since a field's `Equivalence` impl may take its own.
            let new = Self::commit(self.items().len()).unwrap_or_else(|error| panic!("{error}"));
            self.datatype.get_or_init(|| new)
        });
        SharedDatatype(Arc::clone(datatype))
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
        buffer_address(self.storage.header().cast())
    }
}

// SAFETY: it is the start of the allocation.
unsafe impl<H: MpiDatatype, T: MpiDatatype> PointerMut for Flexible<H, T> {
    fn pointer_mut(&mut self) -> *mut c_void {
        buffer_address(self.storage.header().cast())
    }
}

// SAFETY: the impls above describe the value.
unsafe impl<H: MpiDatatype, T: MpiDatatype> Buffer for Flexible<H, T> {}
// SAFETY: as above. Like every plain MPI call, a receive trusts the sender to use the same types.
unsafe impl<H: MpiDatatype, T: MpiDatatype> BufferMut for Flexible<H, T> {}
