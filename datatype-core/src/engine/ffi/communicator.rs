//! Communicators and their collectives.
//!
//! Like the `mpi` crate's, each collective trusts the ranks to make the same call with sizes that match. The
//! agreement in `collective` sees to that.

use std::ffi::c_int;
use std::marker::PhantomData;

use mpi::ffi::{self, MPI_Comm};
use mpi::raw::AsRaw;
use mpi::topology::{Communicator, CommunicatorRelation};
use mpi::{Rank, Tag};

use super::notices::send_pending_notices;
use super::point_to_point::{Peer, nobody};
use super::region::{Readable, Region, Writable};
use super::request::{Request, blank_status, bytes_in};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::memory::{Byte, assume_initialised};
use crate::base::watch::count_sent;
use crate::runtime::ffi::BALLOT_WORDS;
use crate::runtime::ffi::MpiLock;
use crate::runtime::ffi::Permit;
use crate::runtime::ffi::{CommId, Handle, Owned, on_free};
use crate::runtime::ffi::{call, output};
use crate::runtime::ffi::{int_count, predefined};
use crate::types::layout::Scalar;

/// A live intracommunicator.
#[derive(Clone, Copy)]
pub(crate) struct Comm<'c> {
    permit: Permit,
    raw: MPI_Comm,
    rank: Rank,
    size: usize,
    _comm: PhantomData<&'c ()>,
}

/// A hidden duplicate of a user's communicator, for traffic that no receive of the user's may match.
pub(crate) struct PrivateComm {
    handle: Owned<MPI_Comm>,
    rank: Rank,
    size: usize,
}

impl PrivateComm {
    pub(crate) fn comm(&self, permit: Permit) -> Comm<'_> {
        Comm::new(permit, self.handle.raw(), self.rank, self.size)
    }
}

/// Who sends to whom.
#[derive(Clone, Copy)]
pub(crate) enum Flow {
    Gather(Rank),
    Scatter(Rank),
    AllGather,
    AllToAll,
}

impl Flow {
    /// 0 if there is none.
    pub(crate) fn root(self) -> Rank {
        if let Self::Gather(root) | Self::Scatter(root) = self { root } else { 0 }
    }

    /// Which of `sender`'s outgoing shares goes to `receiver`, if any.
    pub(crate) fn share(self, sender: usize, receiver: usize) -> Option<usize> {
        match self {
            Self::Gather(root) => (receiver == root as usize).then_some(0),
            Self::Scatter(root) => (sender == root as usize).then_some(receiver),
            Self::AllGather => Some(0),
            Self::AllToAll => Some(receiver),
        }
    }

    /// Who sends a rank's incoming share `index`.
    pub(crate) fn sender(self, index: usize) -> usize {
        if let Self::Scatter(root) = self { root as usize } else { index }
    }
}

impl<'c> Comm<'c> {
    #[inline(always)]
    pub(crate) fn permit(&self) -> Permit {
        self.permit
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> MPI_Comm {
        self.raw
    }

    #[inline(always)]
    pub(crate) fn rank(&self) -> Rank {
        self.rank
    }

    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// `T` is the type to name if MPI cannot be used.
    #[inline(always)]
    pub(crate) fn of<T: ?Sized>(comm: &'c (impl Communicator + ?Sized)) -> Result<Self> {
        let permit = Permit::new::<T>()?;
        send_pending_notices(permit);
        let _lock = MpiLock::take();
        if comm.test_inter() {
            return Err(ArgumentKind::Communicator.error(
                "this collective needs an intracommunicator; `merge` the intercommunicator first",
            ));
        }
        Ok(Self::new(permit, comm.as_raw(), comm.rank(), comm.size() as usize))
    }

    fn new(permit: Permit, raw: MPI_Comm, rank: Rank, size: usize) -> Self {
        Self { permit, raw, rank, size, _comm: PhantomData }
    }

    pub(crate) fn id(self) -> CommId {
        CommId::of(self.raw)
    }

    /// Whether it has the world's ranks, in any order.
    pub(crate) fn spans_world(self) -> bool {
        // SAFETY: both communicators are live, and the call writes its result.
        let relation = unsafe {
            output(|relation| call!(MPI_Comm_compare(self.raw, ffi::RSMPI_COMM_WORLD, relation)))
        };
        relation.is_ok_and(|relation| {
            CommunicatorRelation::from(relation) != CommunicatorRelation::Unequal
        })
    }

    /// Collective.
    pub(crate) fn duplicate(self) -> Result<PrivateComm> {
        let Self { permit, raw, rank, size, .. } = self;
        let _lock = MpiLock::take();
        // SAFETY: the communicator is live, and each call writes its result. The duplicate gets the
        // user's error handler, as it would have by itself.
        let handle = unsafe {
            // A library that has run out of communicators would abort, and not say whose they are.
            let mut handler = output(|new| call!(MPI_Comm_get_errhandler(raw, new)))?;
            call!(MPI_Comm_set_errhandler(raw, ffi::RSMPI_ERRORS_RETURN))?;
            let handle =
                Owned::create(permit, Handle::Communicator, |new| call!(MPI_Comm_dup(raw, new)));
            call!(MPI_Comm_set_errhandler(raw, handler))?;
            if let Ok(handle) = &handle {
                call!(MPI_Comm_set_errhandler(handle.raw(), handler))?;
            }
            call!(MPI_Errhandler_free(&mut handler))?;
            handle.map_err(no_duplicate)?
        };
        Ok(PrivateComm { handle, rank, size })
    }

    /// Has MPI call `then` when this communicator is freed.
    pub(crate) fn when_freed(self, then: fn(CommId)) -> Result<()> {
        // SAFETY: the communicator is live.
        unsafe { on_free(self.permit, self.raw, then) }
    }

    /// `private`, for as long as this communicator is borrowed.
    ///
    /// # Safety
    /// `private` is kept until this communicator is freed.
    pub(crate) unsafe fn by_way_of(self, private: &PrivateComm) -> Self {
        Self::new(self.permit, private.handle.raw(), private.rank, private.size)
    }

    /// No rank is any rank.
    pub(crate) fn peer(self, rank: Option<Rank>, tag: Tag) -> Peer<'c> {
        // SAFETY: the first is a constant, and the communicator is live for `'c`.
        unsafe { Peer::new(self.permit, self.raw, rank.unwrap_or(ffi::RSMPI_ANY_SOURCE), tag) }
    }

    /// How many shares this rank sends, and how many it receives.
    pub(crate) fn shares(self, flow: Flow) -> (usize, usize) {
        let on = |root| if self.rank == root { self.size } else { 0 };
        match flow {
            Flow::Gather(root) => (1, on(root)),
            Flow::Scatter(root) => (on(root), 1),
            Flow::AllGather => (1, self.size),
            Flow::AllToAll => (self.size, self.size),
        }
    }

    /// How many ranks are in `other` too.
    pub(super) fn ranks_in_common(self, other: MPI_Comm) -> Result<c_int> {
        // SAFETY: both communicators are live, and each call writes its result.
        unsafe {
            let mine = output(|new| call!(MPI_Comm_group(self.raw, new)))?;
            let theirs = output(|new| call!(MPI_Comm_group(other, new)))?;
            let both = output(|new| call!(MPI_Group_intersection(mine, theirs, new)))?;
            let size = output(|size| call!(MPI_Group_size(both, size)));
            [mine, theirs, both]
                .iter_mut()
                .try_for_each(|group| call!(MPI_Group_free(group)))
                .and(size)
        }
    }

    /// The greatest of each word. Signed, because some MPIs misorder unsigned ones.
    pub(crate) fn max<const N: usize>(self, words: [i64; N]) -> Result<[i64; N]> {
        const { assert!(N <= BALLOT_WORDS) };
        let (mut most, word) = (words, predefined(Scalar::I64).as_raw());
        let (from, to) = (words.as_ptr().cast(), most.as_mut_ptr().cast());
        // SAFETY: both arrays hold `N` words.
        unsafe { call!(MPI_Allreduce(from, to, N as c_int, word, ffi::RSMPI_MAX, self.raw)) }?;
        Ok(most)
    }

    /// As [`max`](Self::max), which it does not match, but calls `meanwhile` until all have joined.
    pub(crate) fn max_polling<const N: usize>(
        self,
        words: [i64; N],
        mut meanwhile: impl FnMut() -> Result<()>,
    ) -> Result<[i64; N]> {
        let (mut most, word) = (words, predefined(Scalar::I64).as_raw());
        let (from, to) = (words.as_ptr().cast(), most.as_mut_ptr().cast());
        // SAFETY: both arrays hold `N` words, and outlive the request.
        let mut request = unsafe {
            Request::start(|new| {
                call!(MPI_Iallreduce(from, to, N as c_int, word, ffi::RSMPI_MAX, self.raw, new))
            })
        }?;
        while request.complete(self.permit, false)?.is_none() {
            meanwhile()?;
        }
        Ok(most)
    }

    /// Sends `sent` to one rank while it fills `received` from another. No rank is nobody, and its
    /// side is empty.
    ///
    /// # Panics
    /// If the message that comes is too short.
    pub(crate) fn shift(
        self,
        tag: Tag,
        destination: Option<Rank>,
        sent: &[Byte],
        source: Option<Rank>,
        received: &mut [Byte],
    ) -> Result<()> {
        assert!(source.is_some() || received.is_empty());
        let from = Readable::bytes(self.permit, sent)?;
        let to = Writable::bytes(self.permit, received)?;
        let mut status = blank_status();
        count_sent(from.wire_bytes());
        // SAFETY: the regions borrow their memory, and the call writes the status.
        unsafe {
            call!(MPI_Sendrecv(
                from.start(),
                from.count(),
                from.datatype(),
                destination.unwrap_or_else(nobody),
                tag,
                to.start(),
                to.count(),
                to.datatype(),
                source.unwrap_or_else(nobody),
                tag,
                self.raw,
                &mut status
            ))
        }?;
        assert!(source.is_none() || bytes_in(&status)? == to.wire_bytes());
        Ok(())
    }

    /// The root's side of a broadcast. MPICH may store the same bytes back, so the region must not
    /// be a constant.
    pub(crate) fn broadcast(self, region: &Readable<'_>) -> Result<()> {
        let (start, count, datatype) = (region.start(), region.count(), region.datatype());
        count_sent(region.wire_bytes());
        // SAFETY: the region borrows its memory, and no byte of it changes.
        unsafe { call!(MPI_Bcast(start, count, datatype, self.rank, self.raw)) }
    }

    /// The other ranks' side of as many broadcasts as it takes to fill `room`, `part_len` bytes at a
    /// time. It gives back the bytes.
    pub(crate) fn receive_broadcasts(
        self,
        root: Rank,
        room: &mut [Byte],
        part_len: usize,
    ) -> Result<&[u8]> {
        assert!(root != self.rank);
        for part in room.chunks_mut(part_len) {
            let to = Writable::bytes(self.permit, part)?;
            // SAFETY: the region borrows its memory.
            unsafe { call!(MPI_Bcast(to.start(), to.count(), to.datatype(), root, self.raw)) }?;
        }
        // SAFETY: the root has sent each part.
        Ok(unsafe { assume_initialised(room) })
    }

    /// Moves shares that have one size on all ranks.
    pub(crate) fn move_equal(
        self,
        flow: Flow,
        from: &Readable<'_>,
        to: Writable<'_>,
    ) -> Result<()> {
        assert_eq!((from.shares(), to.shares()), self.shares(flow));
        count_sent(from.wire_bytes());
        macro_rules! with_both {
            ($function:ident $(, $root:ident)?) => {
                call!($function(from.start(), from.count(), from.datatype(), to.start(), to.count(), to.datatype(), $($root,)? self.raw))
            };
        }
        // SAFETY: each region borrows as many shares as the call uses on this rank.
        unsafe {
            match flow {
                Flow::Gather(root) => with_both!(MPI_Gather, root),
                Flow::Scatter(root) => with_both!(MPI_Scatter, root),
                Flow::AllGather => with_both!(MPI_Allgather),
                Flow::AllToAll => with_both!(MPI_Alltoall),
            }
        }
    }

    /// As [`move_equal`](Self::move_equal), for plain bytes. It gives back those received.
    pub(crate) fn move_equal_bytes<'r>(
        self,
        flow: Flow,
        from: &[Byte],
        room: &'r mut [Byte],
    ) -> Result<&'r [u8]> {
        let (sends, receives) = self.shares(flow);
        assert!(room.len().is_multiple_of(receives));
        let from = Readable::in_shares(self.permit, from, sends)?;
        self.move_equal(flow, &from, Writable::in_shares(self.permit, room, receives)?)?;
        // SAFETY: the shares that have come are all of the room.
        Ok(unsafe { assume_initialised(room) })
    }

    /// An all-to-all of equal shares by `MPI_Alltoallv`, without this rank's own unless `with_own`.
    pub(crate) fn swap_shares(
        self,
        from: &Readable<'_>,
        to: Writable<'_>,
        with_own: bool,
    ) -> Result<()> {
        assert_eq!((from.shares(), to.shares()), (self.size, self.size));
        let shares = |count: c_int| {
            let moves = move |rank| with_own || rank != self.rank;
            (0..self.size as c_int)
                .map(move |rank| (if moves(rank) { count } else { 0 }, rank * count))
        };
        // SAFETY: each share is one of its region's.
        unsafe {
            self.move_listed(
                Flow::AllToAll,
                (from, shares(from.count())),
                (&to, shares(to.count())),
            )
        }
    }

    /// Moves shares of the given sizes, which lie side by side and add up to less than 2 GiB. It
    /// gives back the bytes received.
    pub(crate) fn move_uneven<'r>(
        self,
        flow: Flow,
        (from, from_sizes): (&[Byte], &[usize]),
        (room, to_sizes): (&'r mut [Byte], &[usize]),
    ) -> Result<&'r [u8]> {
        fn shares(
            sizes: &[usize],
            bytes: usize,
        ) -> Result<impl Iterator<Item = (c_int, c_int)> + Clone> {
            assert_eq!(sizes.iter().sum::<usize>(), bytes);
            let counts = int_count(bytes).map(|_| sizes.iter().map(|&size| size as c_int))?;
            Ok(counts.scan(0, |end, count| Some((count, std::mem::replace(end, *end + count)))))
        }
        assert_eq!((from_sizes.len(), to_sizes.len()), self.shares(flow));
        let (sent, received) = (shares(from_sizes, from.len())?, shares(to_sizes, room.len())?);
        let (from, to) = (Readable::bytes(self.permit, from)?, Writable::bytes(self.permit, room)?);
        // SAFETY: the shares divide the regions.
        unsafe { self.move_listed(flow, (&from, sent), (&to, received)) }?;
        drop(to);
        // SAFETY: the shares that have come are all of the room.
        Ok(unsafe { assume_initialised(room) })
    }

    /// MPI's `v` collectives. A share is its count and its first item.
    ///
    /// # Safety
    /// Each side has this rank's [`shares`](Self::shares), within its region. A single one fills it.
    unsafe fn move_listed<Shares: Iterator<Item = (c_int, c_int)> + Clone>(
        self,
        flow: Flow,
        (from, sent): (&Readable<'_>, Shares),
        (to, received): (&Writable<'_>, Shares),
    ) -> Result<()> {
        let (sends, receives) = self.shares(flow);
        count_sent(from.wire_bytes());
        let mut table = Vec::with_capacity(2 * (sends + receives));
        for shares in [sent, received] {
            table.extend(shares.clone().map(|(count, _)| count));
            table.extend(shares.map(|(_, first)| first));
        }
        let [sent, sent_from, received, received_at] =
            [0, sends, 2 * sends, 2 * sends + receives].map(|at| table[at..].as_ptr());
        macro_rules! with_both {
            ($function:ident, [$($from:expr),+], [$($to:expr),+] $(, $root:ident)?) => {
                call!($function(from.start(), $($from,)+ from.datatype(), to.start(), $($to,)+ to.datatype(), $($root,)? self.raw))
            };
        }
        // SAFETY: the caller's promise. MPI reads the lists of a rooted call only on the root.
        unsafe {
            match flow {
                Flow::Gather(root) => {
                    with_both!(MPI_Gatherv, [from.count()], [received, received_at], root)
                }
                Flow::Scatter(root) => {
                    with_both!(MPI_Scatterv, [sent, sent_from], [to.count()], root)
                }
                Flow::AllGather => {
                    with_both!(MPI_Allgatherv, [from.count()], [received, received_at])
                }
                Flow::AllToAll => {
                    with_both!(MPI_Alltoallv, [sent, sent_from], [received, received_at])
                }
            }
        }
    }

    /// `MPI_Alltoallw`, of a region in [pieces](Region::pieces) or nothing for each rank.
    pub(crate) fn move_pieces(
        self,
        from: &[Option<&Readable<'_>>],
        to: Vec<Option<Writable<'_>>>,
    ) -> Result<()> {
        fn lists<const WRITABLE: bool>(
            region: Option<&Region<'_, WRITABLE>>,
        ) -> (c_int, ffi::MPI_Datatype) {
            assert!(region.is_none_or(|region| region.start() == Region::<WRITABLE>::anchor()));
            region.map_or((0, predefined(Scalar::U8).as_raw()), |region| {
                (region.count(), region.datatype())
            })
        }
        assert_eq!((from.len(), to.len()), (self.size, self.size));
        count_sent(from.iter().flatten().map(|region| region.wire_bytes()).sum());
        let sent: (Vec<_>, Vec<_>) = from.iter().map(|region| lists(*region)).unzip();
        let received: (Vec<_>, Vec<_>) = to.iter().map(|region| lists(region.as_ref())).unzip();
        let (from, to, zeros) = (Readable::anchor(), Writable::anchor(), vec![0; self.size]);
        let [sent_counts, received_counts, starts] =
            [&sent.0, &received.0, &zeros].map(|list| list.as_ptr());
        // SAFETY: each list has an entry for every rank, and the regions borrow their memory.
        unsafe {
            call!(MPI_Alltoallw(
                from,
                sent_counts,
                starts,
                sent.1.as_ptr(),
                to,
                received_counts,
                starts,
                received.1.as_ptr(),
                self.raw
            ))
        }
    }
}

#[cold]
fn no_duplicate(error: Error) -> Error {
    let Error::Mpi { message, .. } = error else { return error };
    // MPICH lists the calls that led to the cause, which comes last.
    let cause = message.lines().last().unwrap_or_default();
    ArgumentKind::Communicator.error(format!(
        "the first collective on a communicator makes a hidden duplicate of it, which MPI has \
         refused ({cause}); a library has room for only so many communicators, MPICH for about \
         2,000 with their duplicates, so drop those that are no longer needed"
    ))
}
