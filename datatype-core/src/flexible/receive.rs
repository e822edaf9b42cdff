//! Receives a `Flexible` of whatever length was sent.
//!
//! The message is taken as bytes and spread out here. That spares a datatype for each length, and
//! MPICH 4.0 cannot receive a long `MPI_Pack`ed message into a datatype with gaps.

use std::slice;

use mpi::point_to_point::Status;

use super::storage::Storage;
use super::value::Flexible;
use crate::datatype::MpiDatatype;
use crate::error::{ArgumentKind, Fault, Result};
use crate::ffi::{Matched, Peer, Writable};
use crate::layout::short_name_of;
use crate::memory::{Byte, Scratch};
use crate::pack::{Direction, Element};
use crate::transfer::nobody_sent;

impl<H: MpiDatatype, T: MpiDatatype> Flexible<H, T> {
    pub(crate) fn receive(peer: Peer<'_>) -> Result<(Self, Status)> {
        Self::check_receivable()?;
        Ok(peer.probe::<true, _>(Self::from_message)?.expect("it has waited"))
    }

    /// Items without gaps land in place, and so does a header that has none before them.
    fn from_message(mut message: Matched) -> Result<Self> {
        if message.is_from_nobody() {
            return Err(nobody_sent::<Self>());
        }
        let Matched { permit, source, tag, bytes, .. } = message;
        let failure = |fault: Fault| fault.blame(short_name_of::<Self>(), source, Some(tag));
        let len = Self::items_in(bytes).map_err(failure)?;
        let (storage, header_bytes) = (Storage::<H, T>::new(len), H::LAYOUT.wire_size);
        let (header, items) = (storage.header().cast::<u8>(), storage.items(len).cast::<u8>());
        let is_block =
            H::LAYOUT.dense && T::LAYOUT.dense && Storage::<H, T>::ITEMS_OFFSET == header_bytes;
        let mut staged = Scratch::new(if is_block {
            0
        } else if T::LAYOUT.dense {
            header_bytes
        } else {
            bytes
        });
        // SAFETY: the storage has room for the header and `len` items, and neither is opaque. What
        // is not staged lies there as on the wire. Once they are found valid, they are values.
        unsafe {
            let direct = slice::from_raw_parts_mut(
                if is_block { header } else { items }.cast::<Byte>(),
                bytes - staged.len(),
            );
            message.receive(match (&mut staged[..], direct) {
                ([], whole) | (whole, []) => Writable::bytes(permit, whole),
                (staged, direct) => Writable::pieces(permit, [staged, direct].into_iter()),
            }?)?;
            let wire = staged.as_mut_ptr().cast::<u8>();
            if !is_block {
                Element::whole::<H>().copy_run(Direction::Unpack, 1, header, wire);
            }
            if !T::LAYOUT.dense {
                Element::whole::<T>().copy_run(
                    Direction::Unpack,
                    len,
                    items,
                    wire.add(header_bytes),
                );
            }
            H::LAYOUT.validate(header).map_err(|fault| failure(fault.in_field("header")))?;
            T::LAYOUT.validate_all(items, len).map_err(|fault| failure(fault.in_field("items")))?;
            Ok(Self::from_storage(storage, len))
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
}
