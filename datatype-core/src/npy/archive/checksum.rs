//! The CRC-32 of a member whose pieces pass through several ranks, in any order.
//!
//! A CRC is linear: that of the whole is the XOR of those of its pieces, each advanced past the
//! bytes that follow it.

use crc32fast::Hasher;
use mpi_datatype_derive::MpiMessage;

#[derive(Clone, Copy, Default, MpiMessage)]
#[mpi(crate = "crate")]
pub(crate) struct Checksum {
    /// Where the member ends in the file.
    end: u64,
    crc: u32,
    /// Of all pieces so far.
    len: u64,
}

impl Checksum {
    pub(crate) fn ending_at(end: u64) -> Self {
        Self { end, crc: 0, len: 0 }
    }

    /// The `bytes` at `offset` of the file, which must be added only once.
    pub(crate) fn add(&mut self, offset: u64, bytes: &[u8]) {
        let mut piece = Hasher::new();
        piece.update(bytes);
        self.add_hashed(offset, bytes.len() as u64, piece);
    }

    pub(super) fn add_hashed(&mut self, offset: u64, len: u64, mut piece: Hasher) {
        piece.combine(&Hasher::new_with_initial_len(0, self.end - offset - len));
        self.crc ^= piece.finalize();
        self.len += len;
    }

    /// The CRC of a member of `len` bytes, unless the `shares` leave some out.
    pub(crate) fn of_whole(shares: &[Self], len: u64) -> Option<u32> {
        let is_whole = shares.iter().map(|share| share.len).sum::<u64>() == len;
        is_whole.then(|| shares.iter().fold(0, |crc, share| crc ^ share.crc))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_in_any_order_give_the_crc_of_the_whole() {
        let mut rng = fastrand::Rng::with_seed(25);
        let bytes = Vec::from_iter((0..1000).map(|_| rng.u8(..)));
        let mut pieces = Vec::from_iter((100..).step_by(37).zip(bytes.chunks(37)));
        rng.shuffle(&mut pieces);
        let mut shares = [Checksum::ending_at(1100); 3];
        for (offset, piece) in pieces {
            assert_eq!(Checksum::of_whole(&shares, 1000), None);
            shares[rng.usize(..3)].add(offset, piece);
        }
        assert_eq!(Checksum::of_whole(&shares, 1000), Some(crc32fast::hash(&bytes)));
    }
}
