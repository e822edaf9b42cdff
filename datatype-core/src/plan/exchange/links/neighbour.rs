//! What a plan tells the user of its links.

use mpi::Rank;

/// How a plan's cells reach a neighbour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// The neighbour is this rank, so they are just copied.
    Local,
    /// They are packed into memory that both ranks share, and unpacked from there.
    SharedMemory,
    /// In a message that MPI reads or writes where they lie.
    Datatype,
    /// In a message that is packed in a buffer.
    Packed,
}

/// A rank that a plan exchanges cells with. See [`Exchange::neighbours`](crate::Exchange::neighbours).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Neighbour {
    /// Its rank in the plan's communicator.
    pub rank: Rank,
    /// How many elements an update sends to it.
    pub sent: usize,
    /// How many elements an update receives from it.
    pub received: usize,
    /// How an update sends them, or if it sends none, how it receives them.
    pub transport: Transport,
}
