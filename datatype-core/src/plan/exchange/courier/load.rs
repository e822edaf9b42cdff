//! What a caller gives to a courier's step.

use mpi::Rank;

use crate::base::error::Result;
use crate::base::memory::Byte;

/// What both ends of a link must have alike in a step.
#[derive(Clone, Copy)]
pub(crate) struct Consignment {
    /// The user's call, for errors to name.
    pub(crate) call: &'static str,
    /// Stands for the type, and for the lists that the step follows.
    pub(crate) subject: u64,
    /// A link's bytes are packed and unpacked in multiples of this, or else all at once. Not 0.
    pub(crate) item_bytes: usize,
}

/// Some of the bytes that a neighbour has sent.
pub(crate) struct Piece<'a> {
    pub(crate) link: usize,
    pub(crate) source: Rank,
    /// How many of its bytes came before these.
    pub(crate) offset: usize,
    /// How many it sends in this step.
    pub(crate) total: usize,
    pub(crate) bytes: &'a [u8],
}

/// The contents of one step. A link is the place of a neighbour among the courier's.
///
/// Any method may panic. The step goes on without the load, and the panic resumes at its end.
pub(crate) trait Load {
    fn bytes_for(&self, link: usize) -> usize;

    /// Fills all of `wire` with the link's bytes from `offset` on.
    fn pack(&mut self, link: usize, offset: usize, wire: &mut [Byte]);

    /// Local work, for while the first bytes travel. It comes before any [`unpack`](Self::unpack).
    fn meanwhile(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called at least once for each link, in order, until the step has an error.
    fn unpack(&mut self, piece: Piece<'_>) -> Result<()>;
}
