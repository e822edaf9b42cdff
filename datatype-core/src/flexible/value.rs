//! A header and its items, as a value.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::storage::Storage;
use crate::buffer::impl_buffer;
use crate::datatype::MpiDatatype;
use crate::error::Result;
use crate::ffi::{Committed, Datatype, Member, Permit, SharedDatatype, is_finalized};
use crate::registry::datatype_of;

/// C's `struct { H h; T items[]; }`: a header and any number of items, in one allocation.
///
/// It travels as the header's fields and then the items', with no envelope, so the other end may
/// be a C program that uses a struct datatype or `MPI_Pack`. It is a `Buffer` and a `BufferMut` of
/// the `mpi` crate, for point-to-point calls and broadcast;
/// [`receive_flexible`](crate::MessageSource::receive_flexible) sizes one to fit the message.
///
/// It counts as one element, so the `mpi` crate's scatter, gather and all-to-all cannot divide it.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// #[derive(MpiDatatype)]
/// #[repr(C)]
/// struct Header { x: i32, y: i32 }
///
/// mpi_datatype::run(|world| {
///     if world.rank() == 1 {
///         world.process_at_rank(0).send(&Flexible::new(Header { x: 2, y: 3 }, [0.5f32; 6]));
///     } else if world.rank() == 0 && world.size() > 1 {
///         let (tile, _) = world.process_at_rank(1).receive_flexible::<Header, f32>()?;
///         assert_eq!((tile.header().x, tile.items().len()), (2, 6));
///     }
///     Ok(())
/// });
/// ```
pub struct Flexible<H, T> {
    /// Holds a header and `len` items.
    storage: Storage<H, T>,
    len: usize,
    /// Committed at first use, since a value may be made before MPI starts, or never sent.
    datatype: OnceLock<Arc<Committed>>,
}

impl<H, T> Flexible<H, T> {
    /// Moves `header` and `items` into one allocation.
    pub fn new(header: H, items: impl IntoIterator<Item = T>) -> Self {
        let items = items.into_iter();
        let storage = Storage::<H, T>::new(items.size_hint().0);
        // SAFETY: the storage has room for a header, and then holds one.
        let mut flexible = unsafe {
            storage.header().write(header);
            Self::from_storage(storage, 0)
        };
        items.for_each(|item| flexible.push(item));
        flexible
    }

    /// # Safety
    /// `storage` holds a header and `len` items.
    pub(super) unsafe fn from_storage(storage: Storage<H, T>, len: usize) -> Self {
        Self { storage, len, datatype: OnceLock::new() }
    }

    #[inline]
    fn push(&mut self, item: T) {
        if self.len == self.storage.capacity() {
            self.storage.grow();
        }
        // SAFETY: there is room for one more item.
        unsafe { self.storage.items(self.len).cast::<T>().add(self.len).write(item) };
        self.len += 1;
    }

    /// The header.
    pub fn header(&self) -> &H {
        // SAFETY: the storage holds a header, which is borrowed with `self`.
        unsafe { &*self.storage.header() }
    }

    /// The items.
    pub fn items(&self) -> &[T] {
        // SAFETY: the storage holds `len` items, which are borrowed with `self`.
        unsafe { &*self.storage.items(self.len) }
    }

    /// The header, to change.
    pub fn header_mut(&mut self) -> &mut H {
        self.parts_mut().0
    }

    /// The items, to change.
    pub fn items_mut(&mut self) -> &mut [T] {
        self.parts_mut().1
    }

    /// The header and the items, to change together.
    pub fn parts_mut(&mut self) -> (&mut H, &mut [T]) {
        // SAFETY: the storage holds both, apart, and `self` is borrowed exclusively.
        unsafe { (&mut *self.storage.header(), &mut *self.storage.items(self.len)) }
    }
}

impl<H: MpiDatatype, T: MpiDatatype> Flexible<H, T> {
    fn committed(&self) -> Result<Arc<Committed>> {
        // After finalize the stored handle is gone, and the permit gives the error that says so.
        if let Some(datatype) = self.datatype.get().filter(|_| !is_finalized()) {
            return Ok(Arc::clone(datatype));
        }
        let (permit, offset) = (Permit::new::<Self>()?, Storage::<H, T>::ITEMS_OFFSET);
        let count = if size_of::<T>() == 0 { 0 } else { self.len };
        let members = [
            Member::new(0, 1, datatype_of::<H>()?),
            Member::new(offset, count, datatype_of::<T>()?),
        ];
        let whole = Datatype::structure(permit, &members)?
            .with_extent(permit, offset + size_of_val(self.items()))?;
        // Not under the cell's lock, since a field's `Equivalence` impl may take its own.
        let new = Arc::new(whole.commit(permit)?);
        Ok(Arc::clone(self.datatype.get_or_init(|| new)))
    }
}

// SAFETY: the datatype describes the header and the items, whose number never changes.
impl_buffer! {
    unsafe impl[H: MpiDatatype, T: MpiDatatype] Flexible<H, T>, |flexible|
    datatype: SharedDatatype = SharedDatatype(flexible.committed().unwrap_or_else(|error| panic!("{error}")));
    count = 1;
    pointer = flexible.storage.header();
    pointer_mut = flexible.storage.header();
}

impl<H, T> Drop for Flexible<H, T> {
    fn drop(&mut self) {
        // SAFETY: the storage holds both, and is only freed afterwards.
        unsafe {
            self.storage.header().drop_in_place();
            self.storage.items(self.len).drop_in_place();
        }
    }
}

impl<H: Clone, T: Clone> Clone for Flexible<H, T> {
    fn clone(&self) -> Self {
        let mut clone = Self::new(self.header().clone(), self.items().iter().cloned());
        clone.datatype = self.datatype.clone();
        clone
    }
}

impl<H: PartialEq, T: PartialEq> PartialEq for Flexible<H, T> {
    fn eq(&self, other: &Self) -> bool {
        self.header() == other.header() && self.items() == other.items()
    }
}

impl<H: Eq, T: Eq> Eq for Flexible<H, T> {}

impl<H: fmt::Debug, T: fmt::Debug> fmt::Debug for Flexible<H, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flexible")
            .field("header", self.header())
            .field("items", &self.items())
            .finish()
    }
}
