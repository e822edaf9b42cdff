//! A header and its items, as a value.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{fmt, ptr, slice};

use crate::base::error::{Fault, Result};
use crate::base::memory::Byte;
use crate::cells::pack::move_into;
use crate::runtime::buffer::impl_buffer;
use crate::runtime::ffi::{
    Committed, Datatype, Member, Permit, Quirk, SharedDatatype, is_finalized,
};
use crate::runtime::registry::datatype_of;
use crate::types::datatype::MpiDatatype;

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
    /// Holds a header, and `len` items from [`ITEMS_OFFSET`](Self::ITEMS_OFFSET).
    room: Vec<Unit<H, T>>,
    len: usize,
    /// Committed at first use, since a value may be made before MPI starts, or never sent.
    datatype: OnceLock<Arc<Committed>>,
    /// What a send reads if an enum leaves bytes unused: a copy of `room` with zeros there, which
    /// lasts until the value may change.
    cleared: OnceLock<Vec<Unit<H, T>>>,
}

/// As many bytes as header and items must be aligned to.
type Unit<H, T> = MaybeUninit<([(H, T); 0], u8)>;

impl<H, T> Flexible<H, T> {
    /// Where C puts `items[]`.
    pub(super) const ITEMS_OFFSET: usize = size_of::<H>().next_multiple_of(align_of::<T>());

    /// Moves `header` and `items` into one allocation.
    pub fn new(header: H, items: impl IntoIterator<Item = T>) -> Self {
        let items = items.into_iter();
        let mut room = Self::room_for(items.size_hint().0);
        move_into(&mut Self::bytes(&mut room)[..size_of::<H>()], header);
        let mut flexible =
            Self { room, len: 0, datatype: OnceLock::new(), cleared: OnceLock::new() };
        items.for_each(|item| flexible.push(item));
        flexible
    }

    fn room_for(len: usize) -> Vec<Unit<H, T>> {
        let bytes = len.saturating_mul(size_of::<T>()).saturating_add(Self::ITEMS_OFFSET);
        Box::new_uninit_slice(bytes.div_ceil(size_of::<Unit<H, T>>())).into_vec()
    }

    #[inline]
    fn bytes(room: &mut [Unit<H, T>]) -> &mut [Byte] {
        // SAFETY: both types may hold anything.
        unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), size_of_val(room)) }
    }

    #[inline]
    fn push(&mut self, item: T) {
        let start = Self::ITEMS_OFFSET + self.len * size_of::<T>();
        if start + size_of::<T>() > size_of_val(&self.room[..]) {
            self.room.reserve(size_of::<T>().div_ceil(size_of::<Unit<H, T>>()));
            // SAFETY: a unit needs no initialising.
            unsafe { self.room.set_len(self.room.capacity()) };
        }
        move_into(&mut Self::bytes(&mut self.room)[start..][..size_of::<T>()], item);
        self.len += 1;
    }

    /// The header.
    pub fn header(&self) -> &H {
        // SAFETY: the room starts with a header, which is borrowed with `self`.
        unsafe { &*self.room.as_ptr().cast() }
    }

    /// The items.
    pub fn items(&self) -> &[T] {
        // SAFETY: the room holds `len` items there, which are borrowed with `self`.
        unsafe {
            slice::from_raw_parts(self.room.as_ptr().byte_add(Self::ITEMS_OFFSET).cast(), self.len)
        }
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
        self.cleared.take();
        let start = self.room.as_mut_ptr();
        // SAFETY: the room holds both, apart, and `self` is borrowed exclusively.
        unsafe {
            (
                &mut *start.cast(),
                slice::from_raw_parts_mut(start.byte_add(Self::ITEMS_OFFSET).cast(), self.len),
            )
        }
    }
}

impl<H: MpiDatatype, T: MpiDatatype> Flexible<H, T> {
    const NEEDS_CLEARING: bool =
        H::LAYOUT.needs_clearing_on_wire() || T::LAYOUT.needs_clearing_on_wire();

    /// Zeroes the padding in `room`.
    ///
    /// # Safety
    /// It holds a header and `len` items, or a bitwise copy of them.
    unsafe fn clear_padding(room: &mut [Unit<H, T>], len: usize) {
        let (header, items) = Self::bytes(room).split_at_mut(Self::ITEMS_OFFSET);
        // SAFETY: the caller's promise.
        unsafe {
            H::LAYOUT.clear_padding(&mut header[..size_of::<H>()]);
            T::LAYOUT.clear_padding(&mut items[..len * size_of::<T>()]);
        }
    }

    /// The memory for a call that only reads. Others may read the value too, so it cannot be
    /// cleared in place.
    fn readable(&self) -> &[Unit<H, T>] {
        if !Self::NEEDS_CLEARING {
            return &self.room;
        }
        self.cleared.get_or_init(|| {
            let mut copy = Self::room_for(self.len);
            let len = copy.len();
            // SAFETY: the value's own room is at least as long, and the copy then holds its values.
            unsafe {
                copy.as_mut_ptr().copy_from_nonoverlapping(self.room.as_ptr(), len);
                Self::clear_padding(&mut copy, self.len);
            }
            copy
        })
    }

    /// The memory for a call that may write. The root of a broadcast sends from it.
    fn writable(&mut self) -> &mut [Unit<H, T>] {
        if Self::NEEDS_CLEARING {
            self.cleared.take();
            // SAFETY: it is the value's own room.
            unsafe { Self::clear_padding(&mut self.room, self.len) };
        }
        &mut self.room
    }

    /// Has `fill` write the memory of a header and `len` items, and checks those values.
    ///
    /// # Safety
    /// When `fill` succeeds, it has written all of them but their padding.
    pub(super) unsafe fn filled(
        len: usize,
        fill: impl FnOnce(&mut [Byte]) -> Result<()>,
    ) -> Result<Result<Self, Fault>> {
        assert!(!H::LAYOUT.has_opaque() && !T::LAYOUT.has_opaque());
        let mut room = Self::room_for(len);
        let bytes = &mut Self::bytes(&mut room)[..Self::ITEMS_OFFSET + len * size_of::<T>()];
        fill(bytes)?;
        // SAFETY: the caller's promise.
        let valid = unsafe {
            let header = H::LAYOUT.check(bytes).map_err(|fault| fault.in_field("header"));
            header.and_then(|()| {
                let items = T::LAYOUT.check_all(&bytes[Self::ITEMS_OFFSET..], len);
                items.map_err(|fault| fault.in_field("items"))
            })
        };
        Ok(valid.map(|()| Self { room, len, datatype: OnceLock::new(), cleared: OnceLock::new() }))
    }

    fn committed(&self) -> Result<Arc<Committed>> {
        // After finalize the stored handle is gone, and the permit gives the error that says so.
        if let Some(datatype) = self.datatype.get().filter(|_| !is_finalized()) {
            return Ok(Arc::clone(datatype));
        }
        // Not under the cell's lock, since a field's `Equivalence` impl may take its own.
        let permit = Permit::new::<Self>()?;
        let new = match Quirk::LeaksSentDatatypes.applies() {
            true => kept_datatype(typeid::of::<Self>(), self.len, || self.commit(permit))?,
            false => self.commit(permit)?,
        };
        Ok(Arc::clone(self.datatype.get_or_init(|| new)))
    }

    fn commit(&self, permit: Permit) -> Result<Arc<Committed>> {
        let offset = Self::ITEMS_OFFSET;
        let count = if size_of::<T>() == 0 { 0 } else { self.len };
        let members = [
            Member::new(0, 1, datatype_of::<H>()?),
            Member::new(offset, count, datatype_of::<T>()?),
        ];
        let whole = Datatype::structure(permit, &members)?
            .with_extent(permit, offset + size_of_val(self.items()))?;
        Ok(Arc::new(whole.commit(permit)?))
    }
}

/// One for all values of a type and length, where MPI would otherwise keep one for each that is sent.
fn kept_datatype(
    flexible: TypeId,
    len: usize,
    commit: impl FnOnce() -> Result<Arc<Committed>>,
) -> Result<Arc<Committed>> {
    static KEPT: Mutex<BTreeMap<(TypeId, usize), Arc<Committed>>> = Mutex::new(BTreeMap::new());
    let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(datatype) = kept().get(&(flexible, len)) {
        return Ok(Arc::clone(datatype));
    }
    let new = commit()?;
    Ok(Arc::clone(kept().entry((flexible, len)).or_insert_with(|| Arc::clone(&new))))
}

// SAFETY: the datatype describes the header and the items, whose number never changes. A
// cleared copy has them at the same offsets, and is dropped only under an exclusive borrow.
impl_buffer! {
    unsafe impl[H: MpiDatatype, T: MpiDatatype] Flexible<H, T>, |flexible|
    datatype: SharedDatatype = SharedDatatype(flexible.committed().unwrap_or_else(|error| panic!("{error}")));
    count = 1;
    pointer = flexible.readable().as_ptr();
    pointer_mut = flexible.writable().as_mut_ptr();
}

impl<H, T> Drop for Flexible<H, T> {
    fn drop(&mut self) {
        let (header, items) = self.parts_mut();
        // SAFETY: the room is only freed afterwards.
        unsafe {
            ptr::drop_in_place(header);
            ptr::drop_in_place(items);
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
