//! Which items of a vector go to which rank, and carrying that out on one column.
//!
//! A column first gets its arrivals appended, which can be undone. Only then do they take the places of
//! the items that have left. So nothing that stays is touched, but to fill a hole from the end.

use std::mem;
use std::sync::Arc;

use mpi::Rank;

use super::packing::{self, Parcels, encode_and_copy, plain};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::memory::{Byte, as_bytes};
use crate::engine::collective::{Collective, HeldPanic, Terms};
use crate::engine::ffi::PrivateComm;
use crate::plan::exchange::{Courier, Load, Piece};
use crate::types::codec::MpiMessage;
use crate::types::layout::short_name_of;

/// Another rank, and the indices of the items that go there.
pub(super) struct Partner {
    pub(super) rank: Rank,
    pub(super) sent: Vec<usize>,
}

/// What takes the items to the partners.
#[derive(Clone)]
pub(super) enum Carrier {
    /// The partners are this courier's neighbours.
    Neighbours(Arc<Courier>),
    /// They are the ranks that send to this one or receive from it.
    Messages(Arc<PrivateComm>),
}

/// One rank's part in a migration.
#[derive(Default)]
pub(super) struct Moves {
    /// Tells this migration from all others.
    pub(super) subject: u64,
    /// The length of a column, and the ghosts that it may have besides.
    pub(super) len: usize,
    pub(super) ghosts: usize,
    /// The indices of all items that are sent or dropped, in rising order.
    pub(super) leaving: Vec<usize>,
    /// In the order of their ranks.
    pub(super) partners: Vec<Partner>,
    /// How many items come from each partner.
    pub(super) received: Vec<usize>,
}

impl Moves {
    /// Makes sure that the receivers will take the items that go, since they cannot be given back.
    pub(super) fn prepare<T: MpiMessage>(&self, items: &[T]) -> Result<Parcels> {
        packing::fingerprint::<T>()?;
        let mut parcels = Parcels::new();
        for Partner { rank, sent } in self.partners.iter().filter(|one| !one.sent.is_empty()) {
            let Some(plain) = plain::<T>() else {
                parcels.insert(*rank, encode_and_copy(sent.iter().map(|&index| &items[index]))?.0);
                continue;
            };
            for &index in sent {
                plain.check(&items[index]).map_err(|fault| {
                    let name = short_name_of::<T>();
                    ArgumentKind::Value.error(format!("item {index} is no valid `{name}`: {fault}"))
                })?;
            }
        }
        Ok(parcels)
    }

    /// Collective. Makes partners of the ranks that send to this one, and of no idle ones.
    pub(super) fn find_senders(
        &mut self,
        collective: &Collective<'_>,
        call: &'static str,
    ) -> Result<Carrier> {
        self.partners.retain(|partner| !partner.sent.is_empty());
        let receivers = Vec::from_iter(self.partners.iter().map(|partner| (partner.rank, true)));
        let senders = collective.exchange_sparsely(call, Ok(&receivers[..]))?;
        self.partners
            .extend(senders.into_iter().map(|(rank, _)| Partner { rank, sent: Vec::new() }));
        // The sort is stable, so a rank that is both keeps its list.
        self.partners.sort_by_key(|partner| partner.rank);
        self.partners.dedup_by_key(|partner| partner.rank);
        collective.private().map(Carrier::Messages)
    }

    /// Appends the arrivals of the first column, and so learns how many come from each partner.
    /// Collective.
    pub(super) fn carry_first<T: MpiMessage>(
        &mut self,
        collective: &Collective<'_>,
        carrier: &Carrier,
        call: &'static str,
        items: &mut Vec<T>,
        parcels: Parcels,
    ) -> Result<()> {
        self.received.clear();
        self.received.resize(self.partners.len(), 0);
        let received = Some(&mut self.received[..]);
        let mut column = Column { partners: &self.partners, received, items, parcels };
        let mut carry =
            || carrier.step::<T>(call, self.subject, &self.partners, &|_| true, Ok(&mut column));
        if !packing::runs_users_code::<T>() {
            return carry();
        }
        // A receiver may refuse what its sender has accepted, and then every rank must keep what it had.
        let mut panic = HeldPanic::default();
        let terms = Terms { call, fingerprint: 0, root: 0, len: 0 };
        let outcome = collective.agree::<T, _>(terms, panic.catch(carry));
        panic.resume();
        outcome
    }

    /// Appends the arrivals of a further column. With an error for `parcels`, it tells the partners.
    pub(super) fn carry<T: MpiMessage>(
        &self,
        carrier: &Carrier,
        call: &'static str,
        items: &mut Vec<T>,
        parcels: Result<Parcels>,
    ) -> Result<()> {
        let partners = &self.partners[..];
        let is_concerned = |link: usize| !partners[link].sent.is_empty() || self.received[link] > 0;
        let mut column = parcels.map(|parcels| Column { partners, received: None, items, parcels });
        let load = column.as_mut().map(|column| column as &mut dyn Load);
        carrier.step::<T>(
            call,
            self.subject,
            partners,
            &is_concerned,
            load.map_err(|e| Error::clone(e)),
        )
    }

    /// Drops the items that have left. Those from `first_arrival` on take their places, in order, and
    /// any ghosts before those are dropped too.
    pub(super) fn settle<T: MpiMessage>(&self, items: &mut Vec<T>, first_arrival: usize) {
        let replaced = self.leaving.len().min(items.len() - first_arrival);
        let (filled, holes) = self.leaving.split_at(replaced);
        let (old, arrivals) = items.split_at_mut(first_arrival);
        for (&index, arrival) in filled.iter().zip(arrivals) {
            match plain::<T>() {
                Some(plain) if !mem::needs_drop::<T>() => old[index] = plain.copy(arrival),
                _ => mem::swap(&mut old[index], arrival),
            }
        }
        items.drain(self.len..first_arrival + replaced);
        // From the last hole back, the item at the end is always one that stays.
        for &index in holes.iter().rev() {
            items.swap_remove(index);
        }
    }
}

impl Carrier {
    fn step<T: MpiMessage>(
        &self,
        call: &'static str,
        subject: u64,
        partners: &[Partner],
        includes: &dyn Fn(usize) -> bool,
        load: Result<&mut dyn Load>,
    ) -> Result<()> {
        let consignment = packing::consignment::<T>(call, subject);
        match self {
            Self::Neighbours(courier) => courier.step::<T>(consignment, includes, load),
            Self::Messages(comm) => {
                let ranks = partners.iter().map(|partner| partner.rank);
                Courier::step_once::<T>(comm, ranks, consignment, load)
            }
        }
    }
}

/// One column on its way.
struct Column<'a, T> {
    partners: &'a [Partner],
    /// Where to count the arrivals, if this is the first.
    received: Option<&'a mut [usize]>,
    items: &'a mut Vec<T>,
    parcels: Parcels,
}

impl<T: MpiMessage> Load for Column<'_, T> {
    fn bytes_for(&self, link: usize) -> usize {
        let Partner { rank, sent } = &self.partners[link];
        match plain::<T>() {
            Some(_) => sent.len() * size_of::<T>(),
            None => self.parcels.get(rank).map_or(0, Vec::len),
        }
    }

    fn pack(&mut self, link: usize, offset: usize, wire: &mut [Byte]) {
        let Partner { rank, sent } = &self.partners[link];
        let Some(plain) = plain::<T>() else {
            return wire.copy_from_slice(as_bytes(&self.parcels[rank]));
        };
        let items = &self.items[..];
        let indices = &sent[offset / size_of::<T>()..][..wire.len() / size_of::<T>()];
        plain.write(wire, indices.iter(), |&index| plain.copy(&items[index]));
    }

    fn unpack(&mut self, piece: Piece<'_>) -> Result<()> {
        let count = packing::append(&piece, self.items)?;
        if let Some(received) = &mut self.received {
            received[piece.link] += count;
        }
        Ok(())
    }
}
