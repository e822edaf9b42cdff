//! From a rank's pattern to its links: buffers, rings, tags and datatypes.

use std::collections::BTreeMap;

use mpi::topology::Communicator;
use mpi::{Rank, Tag};

use super::buffer::Buffer;
use super::channel::Channel;
use super::chunks::Chunks;
use super::closing::{OpenLinks, Tags};
use super::incoming::{IncomingLink, OwnCells, Receiving};
use super::lending::SideShapes;
use super::line::LINE_TAGS;
use super::link_shapes::InPlace;
use super::links::Links;
use super::one_way::OneWay;
use super::outgoing::OutgoingLink;
use super::ring::{Ring, RingSize};
use super::trial::Trial;
use super::windows::{self, RingPlace};
use crate::collective::Collective;
use crate::error::Result;
use crate::ffi::{Permit, free_shared_bytes};
use crate::transfer::Route;
use crate::tuning::Threshold;

/// What the user has chosen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) arrays: usize,
    pub(super) route: Route,
    pub(super) shared_memory: bool,
}

/// Links that have all the memory that they could need, but have not met their other ends.
pub(super) struct Unconnected {
    ways: [OneWay; 2],
    /// What each direction sends, and so what the other receives.
    sides: [SideShapes; 2],
    settings: Settings,
    tags: Tags,
}

/// What a rank tells a neighbour: its first tag, and for each direction the ring that it sends by, with
/// the allowance that gives its size.
type Introduction = (Tag, Option<(RingPlace, usize)>, Option<(RingPlace, usize)>);

impl Unconnected {
    /// Does everything that can fail on one rank alone.
    pub(super) fn new(
        collective: &Collective<'_>,
        settings: Settings,
        sides: [SideShapes; 2],
    ) -> Result<Self> {
        let ([owned, ghosts], rank) = (&sides, collective.rank);
        let ways = [one_way(rank, owned, ghosts)?, one_way(rank, ghosts, owned)?];
        Ok(Self { ways, sides, settings, tags: Tags::reserve(collective.permit)? })
    }

    /// Whether this rank has a use for shared memory.
    pub(super) fn wants_rings(&self) -> bool {
        self.settings.shared_memory && self.ways.iter().any(|way| !way.outgoing.is_empty())
    }

    /// Collective. `any_rings` tells whether any rank [wants them](Self::wants_rings).
    pub(super) fn connect(
        mut self,
        (comm, collective): (&(impl Communicator + ?Sized), &Collective<'_>),
        any_rings: bool,
    ) -> Result<OpenLinks> {
        let private = collective.private()?;
        // Where shared memory is scarce, rings get only what they need.
        let spare =
            Threshold::RingBytes.get().min(free_shared_bytes().unwrap_or(usize::MAX) / 1024);
        let allowances = self.ways.each_ref().map(|way| spare / way.outgoing.len().max(1));
        let size = |nth: usize, chunks: &Chunks| RingSize::new(chunks, nth == 0, allowances[nth]);
        let sending = (0..2).flat_map(|nth| self.ways[nth].outgoing.iter().map(move |l| (nth, l)));
        let rings: Vec<_> =
            sending.map(|(nth, l)| (l.channel.rank, size(nth, &l.channel.chunks))).collect();
        let mut places = vec![None; rings.len()].into_iter();
        if any_rings {
            let (host, this) = (comm.split_shared(0), (collective.rank, self.wants_rings()));
            places =
                windows::reserve(&Collective::begin::<Links>(&host)?, this, &rings)?.into_iter();
        }

        // Every neighbour is sent to in one direction or the other.
        let mut mine = BTreeMap::<Rank, Introduction>::new();
        for (nth, way) in self.ways.iter().enumerate() {
            for (link, place) in way.outgoing.iter().zip(&mut places) {
                let (_, forth, back) =
                    mine.entry(link.channel.rank).or_insert((self.tags.0, None, None));
                *[forth, back][nth] = place.map(|place| (place, allowances[nth]));
            }
        }
        let theirs = collective.exchange_sparsely("Exchange", &Vec::from_iter(mine.clone()))?;
        let theirs = BTreeMap::from_iter(theirs);

        let (permit, route) = (collective.permit, self.settings.route);
        for (nth, way) in self.ways.iter_mut().enumerate() {
            let (how, both, mut has_choice) = ((permit, route, nth), [&mine, &theirs], false);
            for link in &mut way.outgoing {
                has_choice |= join(&mut link.channel, how, both, &self.sides[nth]);
            }
            for link in way.incoming.iter_mut().filter(|link| link.own.is_none()) {
                has_choice |= join(&mut link.channel, how, both, &self.sides[1 - nth]);
            }
            way.has_only_messages = way.outgoing.iter().all(|link| link.channel.ring.is_none())
                && way
                    .incoming
                    .iter()
                    .all(|link| link.channel.ring.is_none() && link.own.is_none());
            let is_fixed = !has_choice || route != Route::Auto;
            way.trial = Trial::new(is_fixed.then_some(route == Route::Datatype));
        }
        let Self { ways, tags, .. } = self;
        Ok(OpenLinks::new(tags, Links { ways, comm: Some(private), is_pending: false }))
    }
}

/// Joins a channel of the `nth` direction to its other end, given this rank's introduction and that
/// end's. Tells whether its messages can take either route.
fn join<const RECEIVES: bool>(
    Channel { rank, chunks, ring, line }: &mut Channel<RECEIVES>,
    (permit, route, nth): (Permit, Route, usize),
    introductions: [&BTreeMap<Rank, Introduction>; 2],
    side: &SideShapes,
) -> bool {
    let [sender, receiver] = [RECEIVES, !RECEIVES].map(|end| introductions[usize::from(end)][rank]);
    *ring = [sender.1, sender.2][nth]
        .map(|(place, allowance)| windows::open(place, RingSize::new(chunks, nth == 0, allowance)));
    line.take_if(|_| ring.as_ref().is_some_and(Ring::is_roomy));
    let Some(line) = line else { return false };
    line.set_tag(receiver.0 + nth as Tag * LINE_TAGS);
    // What is combined cannot land in the array.
    if route != Route::Packed && !(RECEIVES && nth == 1) {
        line.allow_in_place(permit, &side[rank], ring.is_none());
    }
    matches!(line.in_place(), InPlace::Scattered(..))
}

fn one_way(own_rank: Rank, sent: &SideShapes, received: &SideShapes) -> Result<OneWay> {
    let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
    for (&rank, shapes) in sent.iter().filter(|&(&rank, _)| rank != own_rank) {
        outgoing.push(OutgoingLink::new(Channel::new(rank, shapes.chunks(), false)?)?);
    }
    // Each rank serves the next one first, so that they do not all start with rank 0.
    outgoing.sort_by_key(|link| (link.channel.rank < own_rank, link.channel.rank));
    for (&rank, shapes) in received {
        let (channel, mut own) = (Channel::new(rank, shapes.chunks(), rank == own_rank)?, None);
        if rank == own_rank {
            let buffer = Buffer::new(channel.chunks.bytes)?;
            own = Some(OwnCells { chunks: sent[&rank].chunks(), buffer });
        }
        incoming.push(IncomingLink { channel, own, state: Receiving::Done });
    }
    let trial = Trial::new(Some(false));
    Ok(OneWay { outgoing, incoming, has_only_messages: false, trial, steps: 0 })
}
