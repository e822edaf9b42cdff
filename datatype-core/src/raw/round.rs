//! One round of a sparse exchange: the non-blocking consensus of Hoefler, Siebert and Lumsdaine.

use std::ffi::c_int;
use std::marker::PhantomData;

use mpi::ffi::{self, MPI_Comm};
use mpi::raw::AsRaw;
use mpi::{Rank, Tag};

use super::datatype::predefined;
use super::group::{Ballot, Group};
use super::outcome::call;
use super::private_comm;
use super::request::Request;
use super::transfer::{Incoming, Peer};
use crate::error::Result;
use crate::layout::Scalar;

pub(crate) struct Round<'c> {
    group: Group<'c>,
    twin: MPI_Comm,
    tag: Tag,
}

impl<'c> Round<'c> {
    /// Collective.
    pub(crate) fn begin(group: Group<'c>) -> Result<Self> {
        // SAFETY: the group has a session and a live communicator, and collectives on one
        // communicator do not overlap.
        let (twin, earlier) = unsafe { private_comm::next_round(group.comm) }?;
        // A rank can be one round ahead of another, but not two.
        Ok(Self { group, twin, tag: (earlier % 2) as Tag })
    }

    /// `rank` must be in the group.
    pub(crate) fn peer(&self, rank: Rank) -> Peer<'c> {
        Peer {
            session: self.group.session,
            comm: self.twin,
            rank,
            tag: self.tag,
            _comm: PhantomData,
        }
    }

    /// Hands each arriving message to `receive` until every rank's synchronous `sends` have been
    /// received, and returns the greatest of each word of the ranks' ballots.
    pub(crate) fn finish(
        self,
        mut sends: Vec<Request>,
        ballot: Ballot,
        mut receive: impl FnMut(Incoming) -> Result<()>,
    ) -> Result<Ballot> {
        let session = self.group.session;
        // SAFETY: a constant.
        let anyone = self.peer(unsafe { ffi::RSMPI_ANY_SOURCE });
        let mut serve_until = |request: &mut Request| -> Result<()> {
            while request.test(session)?.is_none() {
                while let Some(incoming) = anyone.try_probe()? {
                    receive(incoming)?;
                }
            }
            Ok(())
        };
        sends.iter_mut().try_for_each(&mut serve_until)?;

        // No rank has the result before all have entered, so the reduction is also the barrier.
        let mut most = ballot;
        let (from, to) = (ballot.as_ptr().cast(), most.as_mut_ptr().cast());
        let (words, word) = (ballot.len() as c_int, predefined(Scalar::I64).as_raw());
        // SAFETY: both arrays have `words` words, and outlive the request.
        let mut reduction = unsafe {
            Request::start(session, |new| {
                call!(MPI_Iallreduce(from, to, words, word, ffi::RSMPI_MAX, self.twin, new))
            })
        }?;
        serve_until(&mut reduction)?;
        Ok(most)
    }
}
