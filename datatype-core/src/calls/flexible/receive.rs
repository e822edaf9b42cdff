//! Receives a `Flexible` of whatever length was sent.
//!
//! The message is taken as bytes and spread out here. That spares a datatype for each length, and
//! MPICH 4.0 cannot receive a long `MPI_Pack`ed message into a datatype with gaps.

use mpi::point_to_point::Status;

use super::value::Flexible;
use crate::base::error::{ArgumentKind, Fault, Result};
use crate::base::memory::{Byte, Scratch};
use crate::cells::pack::{Direction, Element};
use crate::engine::ffi::{Matched, Peer, Writable};
use crate::engine::transfer::nobody_sent;
use crate::types::datatype::MpiDatatype;
use crate::types::layout::short_name_of;

impl<H: MpiDatatype, T: MpiDatatype> Flexible<H, T> {
    pub(crate) fn receive(peer: Peer<'_>) -> Result<(Self, Status)> {
        Self::check_receivable()?;
        peer.wait(|mut message| {
            if message.is_from_nobody() {
                return Err(nobody_sent::<Self>());
            }
            let (source, tag) = (message.source(), message.tag());
            let failure = |fault: Fault| fault.blame(short_name_of::<Self>(), source, Some(tag));
            let len = Self::items_in(message.bytes()).map_err(failure)?;
            // SAFETY: the message is a header and `len` items, and `spread` puts each in its place.
            unsafe { Self::filled(len, |memory| Self::spread(&mut message, len, memory)) }?
                .map_err(failure)
        })
    }

    /// Items without gaps land in place, and so does a header that has none before them.
    fn spread(message: &mut Matched<'_>, len: usize, memory: &mut [Byte]) -> Result<()> {
        let (permit, header_bytes) = (message.permit(), H::LAYOUT.wire_size());
        if H::LAYOUT.dense() && T::LAYOUT.dense() && Self::ITEMS_OFFSET == header_bytes {
            return message.receive(Writable::bytes(permit, memory)?);
        }
        let (header, items) = memory.split_at_mut(Self::ITEMS_OFFSET);
        let mut staged =
            Scratch::new(if T::LAYOUT.dense() { header_bytes } else { message.bytes() });
        let direct = &mut items[..message.bytes() - staged.len()];
        message.receive(match (&mut staged[..], direct) {
            ([], whole) | (whole, []) => Writable::bytes(permit, whole),
            (staged, direct) => Writable::pieces(permit, [staged, direct].into_iter()),
        }?)?;
        Element::whole::<H>().copy_slice(Direction::Unpack, 1, &staged, header);
        if !T::LAYOUT.dense() {
            Element::whole::<T>().copy_slice(
                Direction::Unpack,
                len,
                &staged[header_bytes..],
                items,
            );
        }
        Ok(())
    }

    /// Refuses a type that could not be received, before a message is taken for it.
    fn check_receivable() -> Result<()> {
        H::LAYOUT.refuse_opaque("checked on receipt")?;
        T::LAYOUT.refuse_opaque("checked on receipt")?;
        if T::LAYOUT.wire_size() > 0 {
            return Ok(());
        }
        Err(ArgumentKind::Type.error(format!(
            "`{}` has no size, so a message cannot tell how many there are; send their number in \
             the header",
            T::LAYOUT.name()
        )))
    }

    fn items_in(bytes: usize) -> Result<usize, Fault> {
        let (header, item) = (H::LAYOUT.wire_size(), T::LAYOUT.wire_size());
        match bytes.checked_sub(header) {
            Some(items) if items.is_multiple_of(item) => Ok(items / item),
            _ => Err(Fault::length(format!(
                "its {bytes} bytes are not a header of {header} and items of {item} each; use the \
                 same types on both ranks"
            ))),
        }
    }
}
