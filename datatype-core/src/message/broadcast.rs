//! Broadcast of one message.
//!
//! Open MPI cuts a broadcast into segments by count and datatype, and goes wrong when ranks
//! describe the same bytes differently. So a message in pieces is broadcast piece by piece, as
//! plain bytes on every rank.

use std::iter;

use mpi::Rank;

use super::agreement::{Agreed, agree};
use super::transport::{blame, writable};
use crate::codec::MpiMessage;
use crate::error::Result;
use crate::memory::{Byte, Scratch};
use crate::raw::{Group, Region};

/// A smaller message is copied, which spares the broadcast of its cuts.
const IN_PLACE_BYTES: usize = 128 << 10;

/// MPI libraries are least tried with counts near their limit.
const LONGEST_PIECE: usize = 1 << 30;

pub(super) fn broadcast<M: MpiMessage>(group: Group<'_>, root: Rank, value: &mut M) -> Result<()> {
    let is_root = group.rank == root;
    let sent = Ok(is_root.then_some(&*value));
    let Agreed { codec, outgoing, largest: len } =
        agree(group, ("broadcast_message", root), sent, |_, ballot| group.max(ballot))?;
    if let Some(encoded) = outgoing.first() {
        let joined = (len < IN_PLACE_BYTES).then(|| Scratch::joining(encoded.pieces()));
        let pieces: Vec<*const [Byte]> = match &joined {
            Some(joined) => vec![&joined[..]],
            None => encoded.pieces().map(std::ptr::from_ref).collect(),
        };
        // SAFETY: the pieces are `len` readable bytes.
        return unsafe { broadcast_pieces(group, root, len, codec.seam(len), &pieces) };
    }
    drop(outgoing);
    let mut target = value;
    let decoded = if len < IN_PLACE_BYTES {
        let mut staged = Scratch::new(len);
        // SAFETY: the buffer is ours and `len` bytes long, and MPI fills it.
        unsafe {
            broadcast_pieces(group, root, len, None, &[&raw mut staged[..]])?;
            codec.decode(&staged, target)
        }
    } else {
        let mut landing = codec.landing(len, &mut target);
        // SAFETY: the landing is ours and `len` bytes long, in pieces that meet only at the seam,
        // and MPI fills it.
        unsafe {
            broadcast_pieces(group, root, len, None, &writable(&mut landing))?;
            codec.decode_landed(&mut landing, target)
        }
    };
    blame::<M, _>(root, None, decoded)
}

/// # Safety
/// The pieces have `len` bytes on every rank. They are readable on the root. Elsewhere they are
/// writable and meet only at the root's `seam`. Below [`IN_PLACE_BYTES`] there is one piece.
unsafe fn broadcast_pieces(
    group: Group<'_>,
    root: Rank,
    len: usize,
    seam: Option<usize>,
    pieces: &[*const [Byte]],
) -> Result<()> {
    let cuts = if len < IN_PLACE_BYTES {
        vec![len]
    } else {
        let ends = pieces.iter().scan(0, |end, piece| {
            *end += piece.len();
            Some(*end)
        });
        let mut cuts: Vec<usize> =
            ends.chain(seam).chain((0..len).step_by(LONGEST_PIECE)).collect();
        cuts.sort_unstable();
        cuts.dedup();
        group.share(root, cuts)?
    };
    let mut pieces = pieces.iter().copied();
    let mut rest: *const [Byte] = &[];
    for size in iter::zip(iter::once(&0).chain(&cuts), &cuts)
        .map(|(start, end)| end - start)
        .filter(|&size| size > 0)
    {
        while rest.is_empty() {
            rest = pieces.next().expect("the pieces have `len` bytes");
        }
        let left = rest.len().checked_sub(size).expect("every piece ends at a cut");
        let start = rest.cast::<Byte>();
        // SAFETY: the bytes lie within one of the caller's pieces, and are as many on every rank.
        unsafe {
            group.broadcast(
                root,
                &Region::bytes(group.session, std::ptr::slice_from_raw_parts(start, size))?,
            )
        }?;
        rest = std::ptr::slice_from_raw_parts(start.wrapping_add(size), left);
    }
    Ok(())
}
