//! All links of a courier: how they meet their other ends, take a step, and close.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use mpi::{Rank, Tag};

use super::link::{Incoming, Link, Outgoing, Reception};
use super::load::{Consignment, Load};
use super::trip::{Arrival, Trip};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::watch::{Counters, Tally};
use crate::engine::collective::{Collective, HeldPanic, Host, Place};
use crate::engine::ffi::PrivateComm;
use crate::plan::exchange::direction::SENDER;
use crate::plan::exchange::links::Tags;
use crate::plan::exchange::plan::permit_for_step;
use crate::plan::exchange::transport::{Inbox, Ring};
use crate::plan::exchange::waiting::Backoff;
use crate::plan::lifetime::{Close, Open};
use crate::runtime::ffi::Permit;

/// The size of a frame in a ring. It stays in the nearest cache.
const CHUNK_BYTES: usize = 16 << 10;

/// A courier's rings take this much together, unless they would then have fewer than [`FEWEST_SLOTS`].
const RING_BYTES: usize = 1 << 20;
const FEWEST_SLOTS: usize = 4;

/// For links that last one step. It lies between the tags of collectives and that of letters.
const ONE_STEP_TAG: Tag = 61;

/// The tag by which a rank receives, whether it takes a ring, and the segment, offset and slots of the
/// one that it offers. The derives cannot be used inside this crate, so this travels as a tuple.
type Introduction = (Tag, bool, Option<(usize, usize, usize)>);

/// Lasting links to a set of neighbours. Dropping it is local.
pub(crate) struct Courier(Open<Links>);

thread_local! {
    /// The courier whose step this thread is in, and whose lock it so holds.
    static STEPPING: Cell<*const Courier> = const { Cell::new(ptr::null()) };
}

struct Links {
    /// In the order of their ranks. Declared before the communicator that their requests use.
    links: Vec<Link>,
    inbox: Inbox,
    /// `None` once the links have been released.
    comm: Option<Arc<PrivateComm>>,
    tags: Option<Tags>,
    steps: Steps,
}

/// Those that a courier has taken.
#[derive(Clone, Copy, Default)]
struct Steps {
    count: u64,
    tally: Tally,
}

impl Steps {
    /// With one that began when this thread's tally was `start`.
    fn and_one_since(mut self, start: Tally) -> Self {
        self.count += 1;
        self.tally.add_since(start);
        self
    }
}

impl Courier {
    /// Collective. `neighbours` are other ranks, in order, each of which names this one too. Without a
    /// `host`, this rank uses no shared memory.
    pub(crate) fn connect(
        collective: &Collective<'_>,
        call: &'static str,
        neighbours: &[Rank],
        host: Option<&Host>,
    ) -> Result<Self> {
        let comm = collective.private()?;
        let tags = Tags::reserve(collective.permit());
        let own_tag = tags.as_ref().map_or(0, Tags::first);
        let rings = carve_rings(host, neighbours);
        let introduce = |(&rank, ring): (&Rank, &Option<Ring<_>>)| -> (Rank, Introduction) {
            let offer =
                ring.as_ref().map(|ring| (ring.place().segment, ring.place().offset, ring.slots()));
            (rank, (own_tag, host.is_some(), offer))
        };
        let mine = Vec::from_iter(neighbours.iter().zip(&rings).map(introduce));
        let told = tags.as_ref().map(|_| &mine[..]).map_err(Error::clone);
        let theirs = match collective.exchange_sparsely(call, told) {
            Ok(theirs) => theirs,
            Err(error) => {
                rings.into_iter().flatten().for_each(Ring::withdraw);
                return Err(error);
            }
        };
        assert!(theirs.iter().map(|(rank, _)| rank).eq(neighbours), "neighbours name each other");

        let mut links = Vec::new();
        for ((rank, (their_tag, takes_ring, offer)), mut ring) in theirs.into_iter().zip(rings) {
            if let Some(refused) = ring.take_if(|_| !takes_ring) {
                refused.withdraw();
            }
            let outgoing = match ring {
                Some(ring) => Outgoing::Ring { ring, departure: None },
                None => Outgoing::by_messages(their_tag),
            };
            let incoming = match host.zip(offer) {
                Some((host, (segment, offset, slots))) => {
                    let place = Place { segment, offset };
                    Incoming::Ring(Ring::open_for_frames(host, CHUNK_BYTES, slots, place))
                }
                None => Incoming::Messages(own_tag),
            };
            links.push(Link { rank, outgoing, incoming });
        }
        let links = Links {
            links,
            inbox: Inbox::default(),
            comm: Some(comm),
            tags: tags.ok(),
            steps: Steps::default(),
        };
        Ok(Self(Open::new(collective.permit(), links)))
    }

    /// Takes a step on each link that it `includes`, as the other end must. If there is an error for
    /// the `load`, it only tells those neighbours. `T` is the type to name if MPI cannot be used.
    pub(crate) fn step<T>(
        &self,
        consignment: Consignment,
        includes: &dyn Fn(usize) -> bool,
        load: Result<&mut dyn Load>,
    ) -> Result<()> {
        let permit = permit_for_step::<T>()?;
        let outer = STEPPING.replace(self);
        if ptr::eq(outer, self) {
            return Err(ArgumentKind::NestedCollective.error(format!(
                "`{}` was called by a closure of another call on the same `Domain`; move it out",
                consignment.call
            )));
        }
        let mut panic = HeldPanic::default();
        let outcome = self.0.lock().step(permit, consignment, includes, load, &mut panic);
        STEPPING.set(outer);
        panic.resume();
        outcome
    }

    /// Counts all that `work` sends and waits for as one step, whether or not that is on these links.
    pub(crate) fn counting<V>(&self, work: impl FnOnce() -> V) -> V {
        let before = self.0.lock().steps;
        let start = Tally::of_this_thread();
        let value = work();
        self.0.lock().steps = before.and_one_since(start);
        value
    }

    pub(crate) fn counters(&self) -> Counters {
        let Steps { count, tally } = self.0.lock().steps;
        tally.counters(count)
    }

    /// As [`step`](Self::step), by messages, with other `ranks` that name this one too. They are in
    /// order. It needs no meeting, and keeps nothing.
    pub(crate) fn step_once<T>(
        comm: &Arc<PrivateComm>,
        ranks: impl Iterator<Item = Rank>,
        consignment: Consignment,
        load: Result<&mut dyn Load>,
    ) -> Result<()> {
        let permit = permit_for_step::<T>()?;
        let link = |rank| Link {
            rank,
            outgoing: Outgoing::by_messages(ONE_STEP_TAG),
            incoming: Incoming::Messages(ONE_STEP_TAG),
        };
        let mut links = Links {
            links: ranks.map(link).collect(),
            inbox: Inbox::default(),
            comm: Some(Arc::clone(comm)),
            tags: None,
            steps: Steps::default(),
        };
        let mut panic = HeldPanic::default();
        let outcome = links.step(permit, consignment, &|_| true, load, &mut panic);
        panic.resume();
        outcome
    }
}

/// One for each of the `neighbours` on this host, for as long as there is room.
fn carve_rings(host: Option<&Host>, neighbours: &[Rank]) -> Vec<Option<Ring<SENDER>>> {
    let host_of = |rank: &Rank| host.filter(|host| host.shares_memory_with(*rank));
    let near = neighbours.iter().filter_map(host_of).count();
    // As for any plan, what rings take beyond their need is a small part of what is left.
    let ample = RING_BYTES.min(host.map_or(0, Host::reclaim) / 16);
    let slots = (ample / CHUNK_BYTES / near.max(1)).max(FEWEST_SLOTS);
    let carve = |rank| Ring::carve_for_frames(host_of(rank)?, CHUNK_BYTES, slots);
    neighbours.iter().map(carve).collect()
}

/// Offers each ring a frame, and tells whether any took it.
fn send_round(links: &mut [Link], trip: &mut Trip<'_>) -> bool {
    links.iter_mut().fold(false, |has_moved, link| link.send(trip) | has_moved)
}

impl Links {
    fn step(
        &mut self,
        permit: Permit,
        consignment: Consignment,
        includes: &dyn Fn(usize) -> bool,
        load: Result<&mut dyn Load>,
        panic: &mut HeldPanic,
    ) -> Result<()> {
        let start = Tally::of_this_thread();
        let Self { links, inbox, comm, steps, .. } = self;
        let comm = comm.as_ref().expect("links close only with their courier or with MPI");
        let load = load.map(|load| load as &mut dyn Load);
        let mut trip = Trip::new(comm.comm(permit), consignment, load, panic);
        let mut places = (0..links.len()).filter(|&place| includes(place));
        for place in places.clone() {
            links[place].begin(&mut trip, place);
        }
        while send_round(links, &mut trip) {}
        trip.meanwhile();

        // Neighbours are heard in order, so that nothing depends on timing. Sending goes on with all of
        // them, so the one that a rank waits for is never held up by a third.
        let mut awaited =
            places.next().map(|place| (place, Arrival::new(place, links[place].rank)));
        let mut is_sending = links.iter().any(Link::has_frames_left);
        let last_place = (0..links.len()).rfind(|&place| includes(place));
        let mut backoff = Backoff::default();
        while is_sending || awaited.is_some() {
            let mut has_moved = false;
            if is_sending {
                has_moved = send_round(links, &mut trip);
                is_sending = links.iter().any(Link::has_frames_left);
            }
            if let Some((place, arrival)) = &mut awaited {
                let is_last = !is_sending && Some(*place) == last_place;
                let link = &mut links[*place];
                let reception = link.receive(&mut trip, arrival, inbox, !is_sending, is_last);
                has_moved |= reception != Reception::Waiting;
                if reception == Reception::Complete {
                    awaited =
                        places.next().map(|place| (place, Arrival::new(place, links[place].rank)));
                }
            }
            let laggard = || match &awaited {
                Some((place, _)) => Some(links[*place].rank),
                None => links.iter().find(|link| link.has_frames_left()).map(|link| link.rank),
            };
            trip.note(backoff.pause(has_moved, trip.comm, laggard));
        }
        links.iter_mut().for_each(|link| link.finish(&mut trip));
        *steps = steps.and_one_since(start);
        trip.outcome()
    }
}

impl Close for Links {
    fn close_without_mpi(&mut self) {
        self.links.iter_mut().for_each(Link::close_rings);
    }

    fn close(&mut self, permit: Permit) -> bool {
        self.inbox = Inbox::default();
        let Some(comm) = &self.comm else { return true };
        // If MPI has failed, nothing more will come.
        self.links.retain_mut(|link| link.close(comm.comm(permit)) == Ok(false));
        self.links.is_empty()
    }

    fn release(&mut self) {
        self.comm = None;
        self.tags = None;
    }
}
