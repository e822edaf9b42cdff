//! Receives a `Flexible` of whatever length was sent.
//!
//! The message is taken as bytes and spread out here. That spares a datatype for each length, and
//! MPICH 4.0 cannot receive a long `MPI_Pack`ed message into a datatype with gaps.

use std::ptr;

use mpi::point_to_point::Status;

use super::storage::Storage;
use super::value::Flexible;
use crate::datatype::MpiDatatype;
use crate::error::{ArgumentKind, Error, Fault, Result};
use crate::layout::short_name_of;
use crate::memory::{Byte, Scratch};
use crate::message::transport::nobody_sent;
use crate::pack::{Mover, Whole};
use crate::raw::{Incoming, Peer, Region, Session};

impl<H: MpiDatatype, T: MpiDatatype> Flexible<H, T> {
    pub(in crate::message) fn receive(peer: Peer<'_>) -> Result<(Self, Status)> {
        Self::check_receivable()?;
        let incoming = peer.probe()?;
        if incoming.is_from_nobody() {
            return Err(nobody_sent::<Self>());
        }
        let status = incoming.status;
        let failure = |fault| Error::receive(short_name_of::<Self>(), status, fault);
        let len = Self::items_in(incoming.bytes).map_err(failure)?;
        let storage = Storage::<H, T>::new(len);
        // SAFETY: the storage has room for the message's header and items. Once they are written
        // and found valid, they are values.
        unsafe {
            Self::fill(peer.session, incoming, &storage, len)?;
            let header = H::LAYOUT.validate(storage.header().cast());
            header.map_err(|fault| failure(fault.in_field("header")))?;
            let items = T::LAYOUT.validate_all(storage.items(len).cast(), len);
            items.map_err(|fault| failure(fault.in_field("items")))?;
            Ok((Self::from_storage(storage, len), status))
        }
    }

    /// Refuses a type that could not be received, before a message is taken for it.
    fn check_receivable() -> Result<()> {
        H::LAYOUT.refuse_opaque("checked on receipt")?;
        T::LAYOUT.refuse_opaque("checked on receipt")?;
        if T::LAYOUT.wire_size > 0 {
            return Ok(());
        }
        Err(ArgumentKind::Type.error(format!(
            "`{}` has no size, so a message cannot tell how many there are; send their number in \
             the header",
            T::LAYOUT.name()
        )))
    }

    fn items_in(bytes: usize) -> Result<usize, Fault> {
        let (header, item) = (H::LAYOUT.wire_size, T::LAYOUT.wire_size);
        match bytes.checked_sub(header) {
            Some(items) if items.is_multiple_of(item) => Ok(items / item),
            _ => Err(Fault::length(format!(
                "its {bytes} bytes are not a header of {header} and items of {item} each; use the \
                 same types on both ranks"
            ))),
        }
    }

    /// Writes every field of the header and the items. Whatever has no gaps lands in place.
    ///
    /// # Safety
    /// The message is a header and `len` items, the storage has room for them, and neither type
    /// is opaque.
    unsafe fn fill(
        session: Session,
        incoming: Incoming,
        storage: &Storage<H, T>,
        len: usize,
    ) -> Result<()> {
        let (header, items) = (storage.header().cast::<u8>(), storage.items(len).cast::<u8>());
        let (header_bytes, item_bytes) = (H::LAYOUT.wire_size, T::LAYOUT.wire_size);
        let in_place =
            |start: *mut u8, bytes| ptr::slice_from_raw_parts(start.cast::<Byte>(), bytes);
        // SAFETY: each region is as long as the message, and lies in the storage or the buffer.
        // The movers copy one value each from its place on the wire to its place in the storage.
        unsafe {
            if H::LAYOUT.dense && T::LAYOUT.dense && Storage::<H, T>::ITEMS_OFFSET == header_bytes {
                let whole = Region::bytes(session, in_place(header, incoming.bytes))?;
                return incoming.receive(&whole).map(drop);
            }
            let direct = if T::LAYOUT.dense { len * item_bytes } else { 0 };
            let mut staged = Scratch::new(incoming.bytes - direct);
            let wire = staged.as_mut_ptr().cast::<u8>();
            let pieces = [in_place(wire, incoming.bytes - direct), in_place(items, direct)];
            incoming.receive(&Region::pieces(session, wire, pieces.into_iter())?)?;
            Whole::<H>::copy::<false>(header, wire, header_bytes);
            for index in 0..if T::LAYOUT.dense { 0 } else { len } {
                let on_wire = wire.add(header_bytes + index * item_bytes);
                Whole::<T>::copy::<false>(items.add(index * size_of::<T>()), on_wire, item_bytes);
            }
        }
        Ok(())
    }
}
