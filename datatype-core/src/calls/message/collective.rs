//! The collectives on messages. `engine/collective` has their rounds.

use std::array;

use mpi::Rank;
use mpi::collective::Root;
use mpi::topology::Communicator;

use crate::base::error::{ArgumentKind, Result};
use crate::base::watch::Watch;
use crate::engine::collective::Collective;
use crate::engine::ffi::Flow;
use crate::types::codec::{MpiMessage, SendsAs, Targets};
use crate::types::layout::short_name_of;

/// Rooted collectives on variable-length values, for every [`Root`].
///
/// Every rank of an intracommunicator makes the same call on the same root.
///
/// # Errors
/// On every rank, if any rank's argument is bad, or if the ranks name different roots or types.
/// The rank at fault gets its own error and the others [`PeerFailed`](crate::Error::PeerFailed).
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let line = format!("rank {} is ready", world.rank());
///     if let Some(lines) = world.process_at_rank(0).gather_messages(&line)? {
///         println!("{}", lines.join("\n"));
///     }
///     Ok(())
/// });
/// ```
pub trait MessageRoot: Root {
    /// Gives every rank the root's `value`, reusing the allocations of the one it had.
    #[track_caller]
    fn broadcast_message<M: MpiMessage>(&self, value: &mut M) -> Result<()> {
        let _watch = Watch::begin("broadcast_message");
        Collective::run::<M, _>(self.as_communicator(), |collective| {
            collective.broadcast_message(self.root_rank(), value)
        })
    }

    /// Gives the root every rank's `value`, in rank order. The other ranks get `None`.
    #[track_caller]
    fn gather_messages<M: MpiMessage>(
        &self,
        value: &(impl SendsAs<M> + ?Sized),
    ) -> Result<Option<Vec<M>>> {
        let _watch = Watch::begin("gather_messages");
        let mut all = Vec::new();
        self.gather_messages_into(value, &mut all)?;
        Ok((!all.is_empty()).then_some(all))
    }

    /// As [`gather_messages`](Self::gather_messages), reusing the allocations of the root's `target`
    /// and its elements. The other ranks' `target` is emptied. After an error, its contents are
    /// unspecified.
    #[track_caller]
    fn gather_messages_into<M: MpiMessage>(
        &self,
        value: &(impl SendsAs<M> + ?Sized),
        target: &mut Vec<M>,
    ) -> Result<()> {
        let _watch = Watch::begin("gather_messages_into");
        let flow = Flow::Gather(self.root_rank());
        Collective::run::<M, _>(self.as_communicator(), |collective| {
            collective.exchange("gather_messages", flow, Ok([value]), target)
        })
    }

    /// Gives rank `r` the root's `parts[r]`. The other ranks' `parts` are ignored: pass `None`.
    #[track_caller]
    fn scatter_messages<M: MpiMessage>(&self, parts: Option<&[M]>) -> Result<M> {
        let _watch = Watch::begin("scatter_messages");
        let mut own = Vec::with_capacity(1);
        scatter(self, parts, &mut own)?;
        Ok(own.pop().expect("each rank gets one part"))
    }

    /// As [`scatter_messages`](Self::scatter_messages), reusing the allocations of `target`. After
    /// an error, it is valid but its contents are unspecified.
    #[track_caller]
    fn scatter_messages_into<M: MpiMessage>(
        &self,
        parts: Option<&[M]>,
        target: &mut M,
    ) -> Result<()> {
        let _watch = Watch::begin("scatter_messages_into");
        scatter(self, parts, array::from_mut(target))
    }
}

impl<R: Root + ?Sized> MessageRoot for R {}

/// Collectives on variable-length values, for every [`Communicator`].
///
/// Every rank of an intracommunicator makes the same call. Where an argument is [`SendsAs`], it may
/// borrow: `all_gather_messages(&v[1..])` returns a `Vec` from each rank.
///
/// # Errors
/// As for [`MessageRoot`].
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let next = (world.rank() + 1) % world.size();
///     for (sender, ids) in world.exchange_messages(&[(next, vec![3u64, 5, 8])])? {
///         println!("rank {sender} handed over {ids:?}");
///     }
///     Ok(())
/// });
/// ```
pub trait MessageCommunicator: Communicator {
    /// Gives every rank every rank's `value`, in rank order.
    #[track_caller]
    fn all_gather_messages<M: MpiMessage>(
        &self,
        value: &(impl SendsAs<M> + ?Sized),
    ) -> Result<Vec<M>> {
        let _watch = Watch::begin("all_gather_messages");
        let mut all = Vec::new();
        self.all_gather_messages_into(value, &mut all).map(|()| all)
    }

    /// As [`all_gather_messages`](Self::all_gather_messages), reusing the allocations of `target`
    /// and its elements. After an error, `target` is valid but its contents are unspecified.
    #[track_caller]
    fn all_gather_messages_into<M: MpiMessage>(
        &self,
        value: &(impl SendsAs<M> + ?Sized),
        target: &mut Vec<M>,
    ) -> Result<()> {
        let _watch = Watch::begin("all_gather_messages_into");
        Collective::run::<M, _>(self, |collective| {
            collective.exchange("all_gather_messages", Flow::AllGather, Ok([value]), target)
        })
    }

    /// Sends `parts[r]` to rank `r`, and returns what each rank sent here, in rank order.
    #[track_caller]
    fn all_to_all_messages<M: MpiMessage>(&self, parts: &[impl SendsAs<M>]) -> Result<Vec<M>> {
        let _watch = Watch::begin("all_to_all_messages");
        let mut all = Vec::new();
        self.all_to_all_messages_into(parts, &mut all).map(|()| all)
    }

    /// As [`all_to_all_messages`](Self::all_to_all_messages), reusing the allocations of `target`
    /// and its elements. After an error, `target` is valid but its contents are unspecified.
    #[track_caller]
    fn all_to_all_messages_into<M: MpiMessage>(
        &self,
        parts: &[impl SendsAs<M>],
        target: &mut Vec<M>,
    ) -> Result<()> {
        let _watch = Watch::begin("all_to_all_messages_into");
        Collective::run::<M, _>(self, |collective| {
            let parts = one_per_rank(collective, "all_to_all_messages", parts);
            collective.exchange("all_to_all_messages", Flow::AllToAll, parts, target)
        })
    }

    /// Sends each message to its rank, and returns those sent here, with their senders.
    ///
    /// No rank needs to know who will write to it. The result is sorted by sender; one sender's
    /// messages keep their order. The work grows with the number of messages, plus one or two
    /// small reductions. The first call on a communicator duplicates it, so that this traffic can match
    /// no other receive.
    #[track_caller]
    fn exchange_messages<M: MpiMessage>(&self, messages: &[(Rank, M)]) -> Result<Vec<(Rank, M)>> {
        let _watch = Watch::begin("exchange_messages");
        let mut received = Vec::new();
        self.exchange_messages_into(messages, &mut received).map(|()| received)
    }

    /// As [`exchange_messages`](Self::exchange_messages), reusing the allocations of `target` and
    /// its elements. After an error, `target` is valid but its contents are unspecified.
    #[track_caller]
    fn exchange_messages_into<M: MpiMessage>(
        &self,
        messages: &[(Rank, M)],
        target: &mut Vec<(Rank, M)>,
    ) -> Result<()> {
        let _watch = Watch::begin("exchange_messages_into");
        Collective::run::<M, _>(self, |collective| {
            collective.exchange_sparsely_into("exchange_messages", Ok(messages), target)
        })
    }
}

impl<C: Communicator + ?Sized> MessageCommunicator for C {}

fn scatter<M: MpiMessage>(
    root: &(impl Root + ?Sized),
    parts: Option<&[M]>,
    own: &mut impl Targets<M>,
) -> Result<()> {
    let comm = root.as_communicator();
    let root = root.root_rank();
    Collective::run::<M, _>(comm, |collective| {
        let parts = match parts {
            _ if collective.rank() != root => Ok(&[][..]),
            Some(parts) => one_per_rank(collective, "scatter_messages", parts),
            None => Err(ArgumentKind::Length.error(format!(
                "`scatter_messages` was given `None` on its root, rank {root}; pass `Some` of one \
                 `{}` for each of the {} ranks",
                short_name_of::<M>(),
                collective.size()
            ))),
        };
        collective.exchange_into("scatter_messages", Flow::Scatter(root), parts, own)
    })
}

fn one_per_rank<'a, M>(collective: &Collective<'_>, call: &str, parts: &'a [M]) -> Result<&'a [M]> {
    if parts.len() == collective.size() {
        return Ok(parts);
    }
    Err(ArgumentKind::Length.error(format!(
        "`{call}` was given {} parts on rank {}; pass one `{}` for each of the {} ranks",
        parts.len(),
        collective.rank(),
        short_name_of::<M>(),
        collective.size()
    )))
}
