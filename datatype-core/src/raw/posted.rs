//! Receives whose size is known in advance: posted ones, and all-to-all in equal shares.

use std::ffi::c_int;

use mpi::ffi;
use mpi::point_to_point::Status;
use mpi::raw::AsRaw;

use super::datatype::predefined;
use super::group::Group;
use super::outcome::{call, output};
use super::region::Region;
use super::request::Request;
use super::session::Session;
use super::transfer::Peer;
use crate::error::Result;
use crate::layout::Scalar;

impl Peer<'_> {
    /// Whether this is `MPI_PROC_NULL`.
    #[inline]
    pub(crate) fn is_nobody(self) -> bool {
        // SAFETY: a constant.
        self.rank == unsafe { ffi::RSMPI_PROC_NULL }
    }

    /// # Safety
    /// The region stays writable, and is not otherwise used, until the request completes.
    pub(crate) unsafe fn start_receive(self, data: &Region<'_>) -> Result<Request> {
        let Self { session, comm, rank, tag, .. } = self;
        // SAFETY: the caller's promise.
        unsafe {
            Request::start(session, |new| {
                call!(MPI_Irecv(data.start, data.count, data.datatype, rank, tag, comm, new))
            })
        }
    }
}

impl Request {
    /// As [`wait`](Self::wait) if `block` and otherwise as [`test`](Self::test), for a receive.
    /// Also gives the size of the message.
    pub(crate) fn arrival(&mut self, _: Session, block: bool) -> Result<Option<(Status, usize)>> {
        let (mut done, mut bytes) = (1, 0);
        // SAFETY: the request is live, and its status is read only once it has been written.
        unsafe {
            let status = output(|status| match block {
                true => call!(MPI_Wait(&mut self.raw, status)),
                false => call!(MPI_Test(&mut self.raw, &mut done, status)),
            })?;
            if done == 0 {
                return Ok(None);
            }
            call!(MPI_Get_elements_x(&status, predefined(Scalar::U8).as_raw(), &mut bytes))?;
            Ok(Some((Status::from_raw(status), bytes as usize)))
        }
    }

    /// Asks MPI to give up a pending receive. The request must still be completed.
    pub(crate) fn cancel(&mut self, _: Session) -> Result<()> {
        // SAFETY: the request is live.
        unsafe { call!(MPI_Cancel(&mut self.raw)) }
    }
}

impl Group<'_> {
    /// Collective. Each region is rank 0's share, and the other ranks' follow it.
    ///
    /// # Safety
    /// All shares of `from` are readable and those of `to` writable. Every share on every rank has
    /// the same number of bytes.
    pub(crate) unsafe fn swap_shares(self, from: &Region<'_>, to: &Region<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(MPI_Alltoall(
                from.start,
                from.count,
                from.datatype,
                to.start,
                to.count,
                to.datatype,
                self.comm
            ))
        }
    }

    /// As [`swap_shares`](Self::swap_shares), but this rank's own is left out unless `with_own`.
    ///
    /// # Safety
    /// As there, and the counts of all shares of a region add up to at most `c_int::MAX`.
    pub(crate) unsafe fn swap_other_shares(
        self,
        from: &Region<'_>,
        to: &Region<'_>,
        with_own: bool,
    ) -> Result<()> {
        let partition = |share: &Region<'_>| -> (Vec<c_int>, Vec<c_int>) {
            let count = |rank| if with_own || rank != self.rank { share.count } else { 0 };
            (0..self.size as c_int).map(|rank| (count(rank), rank * share.count)).unzip()
        };
        let ((sent, sent_from), (received, received_at)) = (partition(from), partition(to));
        // SAFETY: the caller's promise; the four lists have an entry for each rank.
        unsafe {
            call!(MPI_Alltoallv(
                from.start,
                sent.as_ptr(),
                sent_from.as_ptr(),
                from.datatype,
                to.start,
                received.as_ptr(),
                received_at.as_ptr(),
                to.datatype,
                self.comm
            ))
        }
    }
}
