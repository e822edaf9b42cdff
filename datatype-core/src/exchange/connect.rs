//! From a rank's pattern to its links: buffers, rings, tags and datatypes.

use std::collections::BTreeMap;
use std::sync::Arc;

use mpi::topology::Communicator;
use mpi::{Rank, Tag};

use super::chunks::{Chunks, Packer};
use super::closing::{OpenLinks, Tags};
use super::flow::Flow;
use super::incoming::{Incoming, OwnCells, Receiving};
use super::line::{Buffer, InPlace, LINE_TAGS, Line};
use super::links::Links;
use super::outgoing::{Outgoing, Sending};
use super::ring::{End, Ring, RingSize};
use super::trial::Trial;
use super::windows::{self, Place};
use crate::collective::Collective;
use crate::error::Result;
use crate::ffi::{Datatype, Member, Permit, Quirk, free_shared_bytes};
use crate::geometry::{Pattern, Shape, Shares};
use crate::registry::shaped_datatype;
use crate::transfer::Route;
use crate::tuning::Threshold;

/// What the user has chosen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) arrays: usize,
    pub(super) route: Route,
    pub(super) shared_memory: bool,
}

/// For each rank, the shapes that are not empty.
pub(super) fn by_rank(shares: &Shares) -> BTreeMap<Rank, Vec<Shape>> {
    let mut shapes = BTreeMap::<_, Vec<_>>::new();
    for (rank, shape) in shares.iter().filter(|(_, shape)| shape.len > 0) {
        shapes.entry(*rank as Rank).or_default().push(shape.clone());
    }
    shapes
}

/// Links that have all the memory that they could need, but have not met their other ends.
pub(super) struct Unconnected {
    flows: [Flow; 2],
    /// What each flow sends, and so what the other receives.
    shapes: [BTreeMap<Rank, Vec<Shape>>; 2],
    packer: Packer,
    settings: Settings,
    tags: Tags,
}

/// What a rank tells a neighbour: its first tag, and for each flow the ring that it sends by, with
/// the allowance that gives its size.
type Introduction = (Tag, Option<(Place, usize)>, Option<(Place, usize)>);

impl Unconnected {
    /// Does everything that can fail on one rank alone.
    pub(super) fn new(
        collective: &Collective<'_>,
        packer: Packer,
        settings: Settings,
        pattern: &Pattern,
    ) -> Result<Self> {
        let mut shapes = [&pattern.sends, &pattern.receives].map(by_rank);
        if packer.wire_size == 0 {
            shapes = Default::default();
        }
        let mut chunks = [BTreeMap::new(), BTreeMap::new()];
        for (shapes, chunks) in shapes.iter().zip(&mut chunks) {
            for (&rank, shapes) in shapes {
                // What cannot be held is refused before it is cut up.
                Buffer::new(packer.message_bytes(shapes, settings.arrays)?)?;
                chunks.insert(rank, Arc::new(Chunks::new(&packer, shapes, settings.arrays)?));
            }
        }
        let [owned, ghosts] = &chunks;
        let flows = [flow(collective.rank, owned, ghosts)?, flow(collective.rank, ghosts, owned)?];
        Ok(Self { flows, shapes, packer, settings, tags: Tags::reserve(collective.permit)? })
    }

    /// Whether this rank has a use for shared memory.
    pub(super) fn wants_rings(&self) -> bool {
        self.settings.shared_memory && self.flows.iter().any(|flow| !flow.outgoing.is_empty())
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
        let allowances = self.flows.each_ref().map(|flow| spare / flow.outgoing.len().max(1));
        let size = |nth: usize, chunks: &Chunks| RingSize::new(chunks, nth == 0, allowances[nth]);
        let sending = (0..2).flat_map(|nth| self.flows[nth].outgoing.iter().map(move |l| (nth, l)));
        let rings: Vec<_> =
            sending.map(|(nth, l)| (l.rank, size(nth, &l.chunks).bytes())).collect();
        let mut places = vec![None; rings.len()].into_iter();
        if any_rings {
            let (host, this) = (comm.split_shared(0), (collective.rank, self.wants_rings()));
            places =
                windows::reserve(&Collective::begin::<Links>(&host)?, this, &rings)?.into_iter();
        }

        // Every neighbour is sent to by one flow or the other.
        let mut mine = BTreeMap::<Rank, Introduction>::new();
        for (nth, flow) in self.flows.iter().enumerate() {
            for (link, place) in flow.outgoing.iter().zip(&mut places) {
                let (_, forth, back) = mine.entry(link.rank).or_insert((self.tags.0, None, None));
                *[forth, back][nth] = place.map(|place| (place, allowances[nth]));
            }
        }
        let theirs = collective.exchange_sparsely("Exchange", &Vec::from_iter(mine.clone()))?;
        let theirs = BTreeMap::from_iter(theirs);

        let (permit, packer, settings) = (collective.permit, &self.packer, self.settings);
        let mut described = BTreeMap::new();
        for (nth, flow) in self.flows.iter_mut().enumerate() {
            let mut join = |end, rank, chunks: &Chunks, line: &mut Option<Line>| {
                let (sender, receiver, side) = match end {
                    End::Sender => (mine[&rank], theirs[&rank], nth),
                    End::Receiver => (theirs[&rank], mine[&rank], 1 - nth),
                };
                // SAFETY: the sender has reserved and cleared the place for this ring, before it
                // introduced itself. A window is freed only when its rings are closed.
                let ring = [sender.1, sender.2][nth].map(|(place, allowance)| unsafe {
                    Ring::new(
                        windows::address(place),
                        RingSize::new(chunks, nth == 0, allowance),
                        end,
                    )
                });
                line.take_if(|_| ring.as_ref().is_some_and(|ring| ring.size.is_roomy));
                if let Some(line) = line {
                    line.tag = receiver.0 + nth as Tag * LINE_TAGS;
                    let shapes = &self.shapes[side][&rank];
                    let datatype = || describe(permit, packer, shapes).unwrap_or(InPlace::No);
                    line.in_place = match reach(packer, settings, shapes, (nth, end)) {
                        Some(block) => block,
                        None if ring.is_some() => InPlace::No,
                        None => described.entry((side, rank)).or_insert_with(datatype).clone(),
                    };
                }
                ring
            };
            for link in &mut flow.outgoing {
                link.ring = join(End::Sender, link.rank, &link.chunks, &mut link.line);
            }
            for link in flow.incoming.iter_mut().filter(|link| link.own.is_none()) {
                link.ring = join(End::Receiver, link.rank, &link.chunks, &mut link.line);
            }
            flow.has_only_messages = flow.outgoing.iter().all(|link| link.ring.is_none())
                && flow.incoming.iter().all(|link| link.ring.is_none() && link.own.is_none());
            let sent = flow.outgoing.iter().map(|link| &link.line);
            let mut lines = sent.chain(flow.incoming.iter().map(|link| &link.line)).flatten();
            let has_choice = lines.any(|line| matches!(line.in_place, InPlace::Scattered(..)));
            let is_fixed = !has_choice || settings.route != Route::Auto;
            flow.trial = Trial::new(is_fixed.then_some(settings.route == Route::Datatype));
        }
        let Self { flows, packer, tags, .. } = self;
        Ok(OpenLinks::new(tags, Links { flows, packer, comm: Some(private), is_pending: false }))
    }
}

fn flow(
    own_rank: Rank,
    sent: &BTreeMap<Rank, Arc<Chunks>>,
    received: &BTreeMap<Rank, Arc<Chunks>>,
) -> Result<Flow> {
    let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
    for (&rank, chunks) in sent.iter().filter(|&(&rank, _)| rank != own_rank) {
        let (chunks, line) = (Arc::clone(chunks), Some(Line::new(rank, chunks.bytes)?));
        let (staging, state) = (Buffer::new(chunks.chunk_bytes)?, Sending::Done);
        outgoing.push(Outgoing {
            rank,
            chunks,
            ring: None,
            line,
            staging,
            state,
            is_deserted: false,
        });
    }
    // Each rank serves the next one first, so that they do not all start with rank 0.
    outgoing.sort_by_key(|link| (link.rank < own_rank, link.rank));
    for (&rank, chunks) in received {
        let (mut line, mut own) = (None, None);
        if rank == own_rank {
            let buffer = Buffer::new(chunks.bytes)?;
            own = Some(OwnCells { chunks: Arc::clone(&sent[&rank]), buffer });
        } else {
            line = Some(Line::new(rank, chunks.bytes)?);
        }
        let (chunks, state) = (Arc::clone(chunks), Receiving::Done);
        incoming.push(Incoming { rank, chunks, ring: None, line, own, state });
    }
    Ok(Flow {
        outgoing,
        incoming,
        has_only_messages: false,
        trial: Trial::new(Some(false)),
        steps: 0,
    })
}

/// How MPI may reach `shapes` at one end of the `nth` flow; `None` if it may by their datatype.
fn reach(
    packer: &Packer,
    settings: Settings,
    shapes: &[Shape],
    (nth, end): (usize, End),
) -> Option<InPlace> {
    let (element, receives) = (packer.element(), matches!(end, End::Receiver));
    // What is combined, or must be checked, cannot land in the array.
    if settings.route == Route::Packed
        || settings.arrays > 1
        || element.has_opaque
        || receives && (nth == 1 || element.has_invalid_values)
    {
        return Some(InPlace::No);
    }
    if let [shape] = shapes
        && let Some(run) = shape.as_run().filter(|_| element.dense)
    {
        return Some(InPlace::Block(run.start * element.size));
    }
    let may_be_cut = receives && element.uniform.is_none() && Quirk::NeedsWholeNumbers.applies();
    may_be_cut.then_some(InPlace::No)
}

fn describe(permit: Permit, packer: &Packer, shapes: &[Shape]) -> Result<InPlace> {
    let (size, item) = (packer.element().size, packer.element_type.in_memory());
    let low = shapes.iter().map(|shape| shape.low).min().unwrap_or(0);
    let parts = shapes.iter().map(|shape| shaped_datatype(permit, shape, size, item.into()));
    let mut parts = parts.collect::<Result<Vec<_>>>()?;
    let whole = if parts.len() == 1 {
        parts.remove(0)
    } else {
        let placed = shapes.iter().zip(&parts);
        let members =
            placed.map(|(shape, part)| Member::new((shape.low - low) * size, 1, part.as_ref()));
        Datatype::structure(permit, &Vec::from_iter(members))?
    };
    Ok(InPlace::Scattered(Arc::new(whole.commit(permit)?), low * size))
}
