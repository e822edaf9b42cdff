//! Moving items to the ranks that a closure names, and the route that further columns take.

use std::fmt;
use std::sync::Arc;

use mpi::Rank;
use mpi::topology::Communicator;

use super::moves::{Carrier, Moves, Partner};
use super::packing;
use crate::base::error::{ArgumentKind, Result};
use crate::base::watch::Watch;
use crate::cells::geometry::ByRank;
use crate::engine::collective::{Collective, HeldPanic, Terms};
use crate::types::codec::MpiMessage;

/// Moves the items of a vector between ranks, for every [`Communicator`]. For particles in a box, a
/// [`Domain`](crate::Domain) finds the ranks itself, and is quicker.
pub trait MigrateCommunicator: Communicator {
    /// Sends each item to the rank that `destination` names, in place. Collective.
    ///
    /// The closure gives a `Rank`, or else an `Option<Rank>`, where `None` drops the item. It is called
    /// once for each item, in order.
    ///
    /// Arrivals come in the order of their senders' ranks, and then of their indices there. They take
    /// the places of the items that have left, and the rest are appended. Places that are still empty
    /// are filled from the end. So the order is the same on every run, and copying grows only with the
    /// items that move.
    ///
    /// ```
    /// use mpi_datatype::mpi::traits::*;
    /// use mpi_datatype::prelude::*;
    ///
    /// mpi_datatype::run(|world| {
    ///     let mut ids = vec![3, 14, 15];
    ///     let mut names = Vec::from_iter(ids.iter().map(|id| format!("cell {id}")));
    ///
    ///     let moved = world.migrate(&mut ids, |id| id % world.size())?;
    ///     moved.apply(&mut names)?;
    ///     assert_eq!(names.len(), ids.len());
    ///     Ok(())
    /// });
    /// ```
    ///
    /// # Errors
    /// On every rank, with `items` unchanged, if a destination is not in the communicator, an item that
    /// is to move cannot be sent, or the ranks differ in call or type.
    ///
    /// # Panics
    /// If `destination` does, once the other ranks have their error.
    #[track_caller]
    fn migrate<T: MpiMessage, R: Into<Option<Rank>>>(
        &self,
        items: &mut Vec<T>,
        mut destination: impl FnMut(&T) -> R,
    ) -> Result<Migration> {
        const CALL: &str = "migrate";
        let _call = Watch::begin(CALL);
        let len = items.len();
        let mut panic = HeldPanic::default();
        let outcome = Collective::run::<T, _>(self, |collective| {
            let prepared = panic.catch(|| {
                let moves = sort_out(collective, items, |item| destination(item).into())?;
                moves.prepare(items).map(|parcels| (moves, parcels))
            });
            let fingerprint = packing::fingerprint::<T>().unwrap_or(0);
            let terms = Terms { call: CALL, fingerprint, root: 0, len: 0 };
            let (mut moves, parcels) = collective.agree::<T, _>(terms, prepared)?;
            moves.subject = collective.mailbox()?.new_topic();
            let carrier = moves.find_senders(collective, CALL)?;
            panic.catch(|| moves.carry_first(collective, &carrier, CALL, items, parcels))?;
            Ok(Migration { moves: Arc::new(moves), carrier })
        });
        panic.resume();
        match &outcome {
            Ok(migration) => migration.moves.settle(items, len),
            Err(_) => items.truncate(len),
        }
        outcome
    }
}

impl<C: Communicator + ?Sized> MigrateCommunicator for C {}

/// Local. The partners are the receivers, in any order.
fn sort_out<T>(
    collective: &Collective<'_>,
    items: &[T],
    mut destination: impl FnMut(&T) -> Option<Rank>,
) -> Result<Moves> {
    const BATCH: usize = 256;
    let own_rank = collective.rank();
    let mut receivers = ByRank::<Vec<usize>>::new(collective.size());
    let mut leaving = Vec::new();
    // Those that leave are first set aside without a branch, since they may come in any order.
    let mut aside = [(0, None); BATCH];
    for (nth, batch) in items.chunks(BATCH).enumerate() {
        let mut count = 0;
        for (index, item) in (nth * BATCH..).zip(batch) {
            let destination = destination(item);
            aside[count] = (index, destination);
            count += usize::from(destination != Some(own_rank));
        }
        leaving.extend(aside[..count].iter().map(|(index, _)| index));
        for &(index, destination) in &aside[..count] {
            let Some(rank) = destination else { continue };
            let Some(sent) = receivers.of(rank) else {
                return Err(ArgumentKind::Rank.error(format!(
                    "item {index} of rank {own_rank} is to go to rank {rank}, but the communicator \
                     has only ranks 0 to {}; to drop an item, give `None`",
                    collective.size() - 1
                )));
            };
            sent.push(index);
        }
    }
    let partners = receivers.into_named().into_iter().map(|(rank, sent)| Partner { rank, sent });
    Ok(Moves { len: items.len(), leaving, partners: partners.collect(), ..Moves::default() })
}

/// The route that a migration's items took, along which further columns can follow.
///
/// It comes from [`comm.migrate`](MigrateCommunicator::migrate) or
/// [`Domain::migrate`](crate::Domain::migrate). It borrows nothing, and dropping it is local.
#[derive(Clone)]
pub struct Migration {
    pub(super) moves: Arc<Moves>,
    pub(super) carrier: Carrier,
}

impl Migration {
    /// Makes the same moves in `column`, which has an item for each that the migrated vector had. After
    /// a [`Domain`](crate::Domain)'s migration it may also have the last ghosts, which are dropped.
    ///
    /// It makes no collective call, and waits only for the ranks that this one sends to or receives
    /// from. They must apply the same columns in the same order.
    ///
    /// # Errors
    /// If `column` has another length or an item cannot be sent, here and on those ranks. Also at both
    /// ends if the types differ. A rank that gets an error has its column unchanged, while others may have
    /// moved theirs.
    #[track_caller]
    pub fn apply<T: MpiMessage>(&self, column: &mut Vec<T>) -> Result<()> {
        let _call = Watch::begin("Migration::apply");
        let Self { moves, carrier } = self;
        let len = column.len();
        let mut panic = HeldPanic::default();
        let parcels = self.check_len(len).and_then(|()| panic.catch(|| moves.prepare(column)));
        let outcome = moves.carry(carrier, "apply", column, parcels);
        panic.resume();
        match outcome {
            Ok(()) => moves.settle(column, len),
            Err(_) => column.truncate(len),
        }
        outcome
    }

    /// How many items have gone from this rank to others.
    pub fn sent(&self) -> usize {
        self.moves.partners.iter().map(|partner| partner.sent.len()).sum()
    }

    /// How many items have come from other ranks.
    pub fn received(&self) -> usize {
        self.moves.received.iter().sum()
    }

    fn check_len(&self, given: usize) -> Result<()> {
        let Moves { len, ghosts, .. } = *self.moves;
        if given == len || given == len + ghosts {
            return Ok(());
        }
        let with_ghosts = if ghosts > 0 {
            format!(", or {} with the ghosts", len + ghosts)
        } else {
            String::new()
        };
        Err(ArgumentKind::Length.error(format!(
            "`apply` got a column of {given} items, but the rank had {len} before the \
             migration{with_ghosts}; apply a route once to each other column"
        )))
    }
}

impl fmt::Debug for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Migration")
            .field("sent", &self.sent())
            .field("received", &self.received())
            .finish()
    }
}
