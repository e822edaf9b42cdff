//! Broadcast of one message.
//!
//! Open MPI cuts a broadcast into segments by count and datatype, and goes wrong when ranks
//! describe the same bytes differently. So a message in pieces is broadcast piece by piece, as
//! plain bytes on every rank.

use mpi::Rank;

use super::encode::Agreed;
use super::turn::Collective;
use crate::codec::MpiMessage;
use crate::error::Result;
use crate::ffi::{Quirk, Readable, Writable};
use crate::layout::short_name_of;
use crate::memory::{Byte, Scratch, Written};
use crate::tuning::Threshold;

/// MPI libraries are least tried with counts near their limit.
const LONGEST_PIECE: usize = 1 << 30;

impl Collective<'_> {
    pub(crate) fn broadcast_message<M: MpiMessage>(
        &self,
        root: Rank,
        mut value: &mut M,
    ) -> Result<()> {
        let sent = Ok((self.rank == root).then_some(&*value));
        let Agreed { codec, outgoing, largest: len } =
            self.agree_to_send(("broadcast_message", root), sent)?;
        // A small message is copied, which spares the broadcast of its cuts.
        let is_small = len < Threshold::BroadcastBytes.get().min(LONGEST_PIECE);
        if let Some(encoded) = outgoing.first() {
            if is_small {
                return self.send_pieces([&Scratch::joining(encoded.pieces())[..]], &[len]);
            }
            let ends = encoded.pieces().scan(0, |end, piece| {
                *end += piece.len();
                Some(*end)
            });
            let mut cuts =
                Vec::from_iter(ends.chain(codec.seam(len)).chain((0..len).step_by(LONGEST_PIECE)));
            cuts.sort_unstable();
            cuts.dedup();
            let sizes = Vec::from_iter(cuts.windows(2).map(|pair| pair[1] - pair[0]));
            self.share(root, &Vec::from_iter(sizes.iter().flat_map(|size| size.to_ne_bytes())))?;
            return self.send_pieces(encoded.pieces(), &sizes);
        }
        drop(outgoing);
        let decoded = if is_small {
            let mut staged = Scratch::new(len);
            let written = self.receive_pieces(root, [&mut staged[..]], &[len])?;
            codec.decode(&staged, written, value)
        } else {
            let sizes = Vec::from_iter(
                self.share(root, &[])?.as_chunks().0.iter().map(|size| usize::from_ne_bytes(*size)),
            );
            let mut landing = codec.landing(len, &mut value);
            let written = self.receive_pieces(root, landing.pieces(), &sizes)?;
            codec.decode_landed(&mut landing, written, value)
        };
        decoded.map_err(|fault| fault.blame(short_name_of::<M>(), root, None))
    }

    /// The root's `bytes`.
    pub(super) fn share(&self, root: Rank, bytes: &[u8]) -> Result<Vec<u8>> {
        let [len] = self.max([if self.rank == root { bytes.len() as i64 } else { 0 }])?;
        if self.rank == root {
            // `bytes` may be a constant, and MPICH stores into the root's buffer too.
            let copy = bytes.to_vec();
            self.send_pieces([Written::initialised(&copy).0], &[copy.len()])?;
            return Ok(copy);
        }
        let mut wire = Scratch::new(len as usize);
        let written = self.receive_pieces(root, [&mut wire[..]], &[len as usize])?;
        Ok(written.plain(&wire).to_vec())
    }

    /// One broadcast for each of `sizes`. Every piece ends where one of them does.
    fn send_pieces<'p>(
        &self,
        pieces: impl IntoIterator<Item = &'p [Byte]>,
        sizes: &[usize],
    ) -> Result<()> {
        let (mut pieces, mut rest) = (pieces.into_iter(), &[][..]);
        for &size in sizes {
            while rest.len() < size {
                rest =
                    pieces.next().filter(|_| rest.is_empty()).expect("the sizes divide the pieces");
            }
            self.broadcast(&Readable::bytes(
                self.permit,
                rest.split_off(..size).expect("it fits"),
            )?)?;
        }
        self.end_broadcasts()
    }

    fn receive_pieces<'p>(
        &self,
        root: Rank,
        pieces: impl IntoIterator<Item = &'p mut [Byte]>,
        sizes: &[usize],
    ) -> Result<Written> {
        let (mut pieces, mut rest, mut written) = (pieces.into_iter(), &mut [][..], None);
        for &size in sizes {
            while rest.len() < size {
                rest =
                    pieces.next().filter(|_| rest.is_empty()).expect("the sizes divide the pieces");
            }
            let piece = Writable::bytes(self.permit, rest.split_off_mut(..size).expect("it fits"))?;
            written = Some(self.receive_broadcast(root, piece)?);
        }
        self.end_broadcasts().map(|()| written.expect("there is a size"))
    }

    fn end_broadcasts(&self) -> Result<()> {
        if Quirk::ReductionSpoilsBroadcast.applies() { self.max([0]).map(drop) } else { Ok(()) }
    }
}
