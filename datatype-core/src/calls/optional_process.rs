//! A peer that may be absent.

use mpi::Rank;
use mpi::point_to_point::{Destination, Source};
use mpi::topology::{AsCommunicator, Communicator};

use crate::base::error::{ArgumentKind, Result};
use crate::engine::ffi::{is_our_receive, nobody};
use crate::runtime::ffi::{MpiLock, Permit};

/// A rank, or nobody at an open boundary, so that all ranks can make the same call.
///
/// A send to nobody does nothing. A receive from nobody leaves its target as it is; one that must
/// return a new value fails.
///
/// ```
/// use mpi_datatype::OptionalProcess;
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let (rank, size) = (world.rank(), world.size());
///     let left = OptionalProcess::new(world, (rank > 0).then(|| rank - 1))?;
///     let right = OptionalProcess::new(world, (rank + 1 < size).then(|| rank + 1))?;
///     let mut from_left = [-1];
///     right.send_receive_view(&[rank], &left, &mut from_left)?;
///     assert_eq!(from_left, [rank - 1]);
///     Ok(())
/// });
/// ```
///
/// # Panics
/// In the `mpi` crate's own receives and probes, if it is nobody. One of those would return a value
/// that nothing has written, and a source cannot tell which of them asks.
#[derive(Debug)]
pub struct OptionalProcess<'c, C> {
    comm: &'c C,
    rank: Option<Rank>,
}

impl<'c, C: Communicator> OptionalProcess<'c, C> {
    /// Takes a rank as `CartesianCommunicator::shift` gives it. `MPI_PROC_NULL` is nobody too.
    ///
    /// # Errors
    /// For any other rank that `comm` does not have, and on a thread that may not call MPI.
    pub fn new(comm: &'c C, rank: impl Into<Option<Rank>>) -> Result<Self> {
        Permit::new::<Self>()?;
        let ranks = || MpiLock::around(|| comm.target_size());
        match rank.into().filter(|&rank| rank != nobody()) {
            Some(rank) if !(0..ranks()).contains(&rank) => Err(ArgumentKind::Rank.error(format!(
                "the neighbour is rank {rank}, but the communicator has only ranks 0 to {}; pass `None` for nobody",
                ranks() - 1
            ))),
            rank => Ok(Self { comm, rank }),
        }
    }

    /// `None` for nobody.
    pub fn rank(&self) -> Option<Rank> {
        self.rank
    }
}

impl<C> Clone for OptionalProcess<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for OptionalProcess<'_, C> {}

impl<C: Communicator> AsCommunicator for OptionalProcess<'_, C> {
    type Out = C;

    fn as_communicator(&self) -> &C {
        self.comm
    }
}

impl<C: Communicator> Destination for OptionalProcess<'_, C> {
    fn destination_rank(&self) -> Rank {
        self.rank.unwrap_or_else(nobody)
    }
}

// SAFETY: the rank is in the communicator, and only receives that allow for it hear of nobody.
#[allow(unsafe_code)]
unsafe impl<C: Communicator> Source for OptionalProcess<'_, C> {
    fn source_rank(&self) -> Rank {
        assert!(
            self.rank.is_some() || is_our_receive(),
            "the `mpi` crate cannot receive from an `OptionalProcess` that is nobody; use `receive_view` or \
             `send_receive_view`, or test `rank()` first"
        );
        self.destination_rank()
    }
}
