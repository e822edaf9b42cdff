//! Broadcast of one message.
//!
//! Open MPI cuts a broadcast into segments by count and datatype, and goes wrong when ranks
//! describe the same bytes differently. So the outline of a message and each of its blocks are
//! broadcast by themselves, as plain bytes on every rank.

use mpi::Rank;

use super::agreement::Extremes;
use super::dense::PARCEL_BYTES;
use super::encode::Agreed;
use super::turn::Collective;
use crate::base::error::Result;
use crate::base::memory::{Byte, Filled, Scratch, as_bytes};
use crate::engine::ffi::Readable;
use crate::runtime::ffi::Quirk;
use crate::types::codec::{Encoded, MpiMessage, Outlined};
use crate::types::layout::short_name_of;

/// MPI libraries are least tried with counts near their limit.
const LONGEST_PIECE: usize = 1 << 30;

impl Collective<'_> {
    pub(crate) fn broadcast_message<M: MpiMessage>(&self, root: Rank, value: &mut M) -> Result<()> {
        let sent = Ok((self.rank() == root).then_some(&*value));
        let wrap = |encoded| {
            let parcel = Encoded::into_parcel(encoded, PARCEL_BYTES);
            let len = parcel.outline().len();
            (parcel, len)
        };
        let Agreed { codec, outgoing, sizes: Extremes { largest: len, .. } } =
            self.agree_to_send(("broadcast_message", root), sent, wrap)?;
        if let Some(parcel) = outgoing.first() {
            self.send_piece(parcel.outline(), false)?;
            parcel.each_part(|part, is_shared| self.send_piece(part, is_shared))?;
            return self.end_broadcasts();
        }
        drop(outgoing);
        let outline = Filled::by(len, |room| self.receive_piece(root, room))?;
        let mut message = Outlined::new(outline, Some(value));
        message.parts_mut().try_for_each(|part| self.receive_piece(root, part).map(drop))?;
        self.end_broadcasts()?;
        // SAFETY: every part of every block has been received.
        let decoded = codec.decode_received(unsafe { message.assume_filled() }, value);
        decoded.map_err(|fault| fault.blame(short_name_of::<M>(), root, None))
    }

    /// The root's `bytes`.
    pub(super) fn share(&self, root: Rank, bytes: &[u8]) -> Result<Vec<u8>> {
        let [len] = self.max([if self.rank() == root { bytes.len() as i64 } else { 0 }])?;
        let mut wire = Scratch::new(len as usize);
        let shared = if self.rank() == root {
            self.send_piece(as_bytes(bytes), true).map(|()| bytes.to_vec())?
        } else {
            self.receive_piece(root, &mut wire)?.to_vec()
        };
        self.end_broadcasts().map(|()| shared)
    }

    /// A piece that `is_shared` may be a constant, or be read by another thread. It is copied, since
    /// MPICH stores into the root's buffer too.
    fn send_piece(&self, piece: &[Byte], is_shared: bool) -> Result<()> {
        piece.chunks(LONGEST_PIECE).try_for_each(|part| {
            let copy = is_shared.then(|| Scratch::joining([part].into_iter()));
            self.broadcast(&Readable::bytes(
                self.permit(),
                copy.as_ref().map_or(part, |copy| copy),
            )?)
        })
    }

    fn receive_piece<'r>(&self, root: Rank, room: &'r mut [Byte]) -> Result<&'r [u8]> {
        self.receive_broadcasts(root, room, LONGEST_PIECE)
    }

    /// The next reduction may be the user's. That is on another communicator, but Intel MPI is not
    /// known to keep the shared buffers of two apart.
    fn end_broadcasts(&self) -> Result<()> {
        if Quirk::ReductionSpoilsBroadcast.applies() { self.max([0]).map(drop) } else { Ok(()) }
    }
}
