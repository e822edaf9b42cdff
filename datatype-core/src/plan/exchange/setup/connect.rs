//! From a rank's pattern to its links: buffers, rings, tags and datatypes.

use std::collections::BTreeMap;
use std::sync::Arc;

use mpi::Rank;

use super::introduction::{Introduction, Introductions, RingOffer, link_tags};
use super::ring_sizing::{RingSizing, fewest_slots};
use crate::base::error::Result;
use crate::engine::collective::Host;
use crate::engine::transfer::{Route, eager_bytes};
use crate::plan::exchange::cells::{LinkShapes, OwnCells, SideShapes};
use crate::plan::exchange::direction::{Direction, Directions, Sides};
use crate::plan::exchange::links::{Channel, IncomingLink, OneWay, OutgoingLink, Tags};
use crate::plan::exchange::transport::{Ring, receipt_period};
use crate::runtime::ffi::{Library, Permit};

/// What the user has chosen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) arrays: usize,
    pub(crate) route: Route,
    pub(crate) shared_memory: bool,
}

/// What it takes to join a plan's links to their other ends, once those have been introduced.
pub(crate) struct Unconnected {
    sides: Sides<SideShapes>,
    route: Route,
    /// `None` if this rank takes no rings.
    host: Option<Arc<Host>>,
    /// For each rank that there is a link with.
    mine: Introductions,
}

impl Unconnected {
    /// Does everything that can fail on one rank alone. The links have all the memory that they could
    /// need, and the rings that they would send by.
    pub(crate) fn new(
        own_rank: Rank,
        settings: Settings,
        sides: Sides<SideShapes>,
        tags: &mut Tags,
        host: Option<Arc<Host>>,
    ) -> Result<(Self, Directions<OneWay>)> {
        let mut ways = Directions {
            forward: one_way(own_rank, &sides, Direction::Forward)?,
            backward: one_way(own_rank, &sides, Direction::Backward)?,
        };
        let host = host.filter(|_| settings.shared_memory);
        let mut unconnected = Self { sides, route: settings.route, host, mine: BTreeMap::new() };
        // Updates are the commoner steps, so their rings come first.
        for direction in Direction::BOTH {
            unconnected.carve_rings(&mut ways[direction], direction);
            unconnected.introduce(&ways[direction], direction, tags);
        }
        Ok((unconnected, ways))
    }

    pub(super) fn introduction_to(&self, rank: Rank) -> Introduction {
        self.mine.get(&rank).copied().unwrap_or_default()
    }

    /// How many elements an update sends to `rank`, and how many it receives from there.
    pub(super) fn lengths_with(&self, rank: Rank) -> Sides<usize> {
        let len = |side: &SideShapes| side.links.get(&rank).map_or(0, |link| link.chunks().len());
        Sides { owned: len(&self.sides.owned), ghosts: len(&self.sides.ghosts) }
    }

    /// `theirs` has an introduction from every other rank that `ways` has a link with.
    pub(super) fn connect(
        self,
        permit: Permit,
        ways: &mut Directions<OneWay>,
        theirs: &Introductions,
    ) {
        for direction in Direction::BOTH {
            let meeting = Meeting {
                permit,
                host: self.host.as_deref(),
                route: self.route,
                direction,
                mine: &self.mine,
                theirs,
            };
            meeting.join(&mut ways[direction], &self.sides);
        }
    }

    /// Gives a ring to each outgoing link on this host, for as long as there is room.
    fn carve_rings(&self, way: &mut OneWay, direction: Direction) {
        let Some(host) = &self.host else { return };
        let channels = way.outgoing.iter_mut().map(|link| &mut link.channel);
        let near = Vec::from_iter(channels.filter(|channel| host.shares_memory_with(channel.rank)));
        let sizing = RingSizing::new(
            &Vec::from_iter(near.iter().map(|channel| &*channel.chunks)),
            self.sides.sent(direction).array_bytes,
            direction == Direction::Forward,
            host.reclaim(),
        );
        for Channel { ring, chunks, .. } in near {
            *ring = Ring::carve(host, chunks, sizing.slots(chunks))
                .or_else(|| Ring::carve(host, chunks, fewest_slots(chunks)));
        }
    }

    /// Notes what this end has decided for the links of `way`.
    fn introduce(&mut self, way: &OneWay, direction: Direction, tags: &mut Tags) {
        let blank = Introduction {
            first_tag: tags.first(),
            takes_rings: self.host.is_some(),
            offers: Directions::default(),
        };
        for Channel { rank, ring, .. } in way.outgoing.iter().map(|link| &link.channel) {
            self.mine.entry(*rank).or_insert(blank).offers[direction].ring =
                ring.as_ref().map(|ring| RingOffer { place: ring.place(), slots: ring.slots() });
        }
        let is_sent_to = |rank| self.sides.sent(direction).links.contains_key(&rank);
        let incoming = way.incoming.iter().map(|link| &link.channel);
        let one_way = Vec::from_iter(incoming.filter(|channel| !is_sent_to(channel.rank)));
        for Channel { rank, chunks, .. } in &one_way {
            self.mine.entry(*rank).or_insert(blank).offers[direction].receipt_period =
                Some(receipt_period(one_way.len(), chunks.bytes(), |wanted| {
                    tags.reserve_receives(wanted)
                }));
        }
    }
}

/// Joins the links of one direction to their other ends.
struct Meeting<'a> {
    permit: Permit,
    /// `None` if this rank takes no rings.
    host: Option<&'a Host>,
    route: Route,
    direction: Direction,
    mine: &'a Introductions,
    theirs: &'a Introductions,
}

impl Meeting<'_> {
    fn join(&self, way: &mut OneWay, sides: &Sides<SideShapes>) {
        for channel in way.outgoing.iter_mut().map(|link| &mut link.channel) {
            if let Some(refused) = channel.ring.take_if(|_| !self.theirs[&channel.rank].takes_rings)
            {
                refused.withdraw();
            }
            self.join_messages(channel, &sides.sent(self.direction).links[&channel.rank]);
        }
        for link in way.incoming.iter_mut().filter(|link| link.own.is_none()) {
            let channel = &mut link.channel;
            let offer = self.theirs[&channel.rank].offers[self.direction].ring;
            if let (Some(host), Some(RingOffer { place, slots })) = (self.host, offer) {
                channel.ring = Some(Ring::open(host, &channel.chunks, slots, place));
            }

            self.join_messages(channel, &sides.received(self.direction).links[&channel.rank]);
        }
        let from_others = way.incoming.iter().filter(|link| link.own.is_none());
        way.bytes_received = from_others.map(|link| link.channel.chunks.bytes()).sum();
        way.bytes_sent = way.outgoing.iter().map(|link| link.channel.chunks.bytes()).sum();
        way.has_only_messages = way.outgoing.iter().all(|link| link.channel.ring.is_none())
            && way.incoming.iter().all(|link| link.channel.ring.is_none() && link.own.is_none());
        way.has_only_short_sends = way.has_only_messages
            && way.outgoing.iter().all(|link| link.channel.chunks.bytes() <= eager_bytes());
    }

    /// Readies the channel for messages, unless its ring carries every step.
    fn join_messages<const RECEIVES: bool>(
        &self,
        channel: &mut Channel<RECEIVES>,
        shapes: &LinkShapes,
    ) {
        let Channel { rank, ring, messages, .. } = channel;
        messages.take_if(|_| ring.as_ref().is_some_and(Ring::is_buffering));
        let Some(messages) = messages else { return };
        let (mine, theirs) = (&self.mine[rank], &self.theirs[rank]);
        let (sender, receiver) = if RECEIVES { (theirs, mine) } else { (mine, theirs) };
        let receipt_period = receiver.offers[self.direction].receipt_period;
        messages.connect(link_tags(self.direction, sender, receiver), receipt_period);
        // Ghosts that are combined with their owners must not overwrite them.
        let is_combined = RECEIVES && self.direction == Direction::Backward;
        if self.route != Route::Packed && !is_combined {
            // All that MPICH's engine gains is to pack while the receiver unpacks, and ranks that send
            // to each other are both busy anyway.
            let goes_both_ways = receipt_period.is_none();
            let packing_pays =
                goes_both_ways && Library::current().is_mpich() || shapes.packing_pays();
            // Beside a ring, messages are too rare to be worth a datatype.
            let by_datatype = ring.is_none() && (self.route == Route::Datatype || !packing_pays);
            messages.allow_in_place(self.permit, shapes, by_datatype);
        }
        if ring.is_none() {
            messages.fragment_if_faster(self.permit);
        }
    }
}

fn one_way(own_rank: Rank, sides: &Sides<SideShapes>, direction: Direction) -> Result<OneWay> {
    let sent = &sides.sent(direction).links;
    let mut outgoing = Vec::new();
    for (&rank, shapes) in sent.iter().filter(|&(&rank, _)| rank != own_rank) {
        outgoing.push(OutgoingLink::new(Channel::to_neighbour(rank, shapes.chunks())?)?);
    }
    // Each rank serves the next one first, so that they do not all start with rank 0.
    outgoing.sort_by_key(|link| (link.channel.rank < own_rank, link.channel.rank));
    let mut incoming = Vec::new();
    for (&rank, shapes) in &sides.received(direction).links {
        incoming.push(if rank == own_rank {
            let chunks = sent[&rank].chunks();
            let own = OwnCells::new(chunks)?;
            IncomingLink::new(Channel::to_itself(rank, shapes.chunks()), Some(own))
        } else {
            IncomingLink::new(Channel::to_neighbour(rank, shapes.chunks())?, None)
        });
    }
    Ok(OneWay { outgoing, incoming, ..OneWay::default() })
}
