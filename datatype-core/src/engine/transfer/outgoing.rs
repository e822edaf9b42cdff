//! Sends: a payload, staged if need be, as one region.

use std::{fmt, mem};

use super::route::{Handover, Route, fragments_pay};
use super::views::Views;
use crate::base::error::Result;
use crate::base::memory::{Byte, Scratch};
use crate::cells::selection::{WORD, WireType};
use crate::engine::ffi::{Peer, Readable};
use crate::runtime::ffi::{Library, Permit, Quirk};
use crate::types::codec::Encoded;

/// No transport cuts a message of this many bytes into fragments.
const ONE_FRAGMENT: usize = 768;

/// Below this size a message in pieces is joined on MPICH, where a datatype would cost more.
const JOINED_BYTES: usize = 32 << 10;

/// What one message is made of.
pub(crate) enum Payload<'a> {
    Views(Views<'a>),
    Encoded(Encoded<'a>),
    /// A part of a parcel.
    Bytes(&'a [Byte]),
}

impl fmt::Debug for Payload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Views(views) => views.name().fmt(f),
            Self::Encoded(encoded) => write!(f, "{} bytes", encoded.len()),
            Self::Bytes(bytes) => write!(f, "{} bytes", bytes.len()),
        }
    }
}

/// A payload, and the way that it is handed to MPI.
pub(crate) struct Outgoing<'a> {
    pub(super) payload: Payload<'a>,
    handover: Handover,
    wire_type: WireType,
}

impl<'a> Outgoing<'a> {
    /// Chooses the route for views, but packs nothing yet.
    #[inline]
    pub(crate) fn unpacked(views: Views<'a>) -> Result<Self> {
        views.list().iter().try_for_each(|view| view.element().check_clearable())?;
        let needs_clearing = views.list().iter().any(|view| view.element().needs_clearing());
        let route = if needs_clearing { Route::Packed } else { views.route };
        if route == Route::Packed {
            views.refuse_opaque("packed")?;
        }
        let is_opaque = views.list().iter().any(|view| view.element().has_opaque());
        let route = if is_opaque { Route::Datatype } else { route };
        let handover = Handover::choose(route, views.list(), views.wire_bytes())?;
        let may_split_a_number = views.wire_bytes() > ONE_FRAGMENT
            && views.mixes_numbers()
            && Quirk::NeedsWholeNumbers.applies();
        let wire_type = if may_split_a_number { WireType::Fragmented } else { WireType::Plain };
        Ok(Self { payload: Payload::Views(views), handover, wire_type })
    }

    /// Ready to be sent to `peer`.
    #[inline]
    pub(super) fn new(peer: Peer<'_>, payload: Payload<'a>) -> Result<Self> {
        let handover = match payload {
            Payload::Views(views) => {
                let mut outgoing = Self::unpacked(views)?;
                if let Some((views, wire)) = outgoing.staged().filter(|_| !peer.is_nobody()) {
                    views.pack(0..1, 1, wire);
                }
                return Ok(outgoing);
            }
            Payload::Encoded(ref encoded) if encoded.whole().is_none() && joining_pays(encoded) => {
                Handover::Staged(Scratch::joining(encoded.pieces()))
            }
            _ => Handover::InPlace,
        };
        Ok(Self { payload, handover, wire_type: WireType::Plain })
    }

    /// # Panics
    /// If the payload is not views.
    pub(crate) fn views(&self) -> &Views<'a> {
        let Payload::Views(views) = &self.payload else { panic!("it was made of views") };
        views
    }

    /// The views and their buffer, if they have one.
    #[inline]
    pub(crate) fn staged(&mut self) -> Option<(&Views<'a>, &mut [Byte])> {
        match (&self.payload, &mut self.handover) {
            (Payload::Views(views), Handover::Staged(buffer)) => Some((views, buffer)),
            _ => None,
        }
    }

    /// The memory to give MPI, in equal `shares` for a collective. Only views can have more than one.
    #[inline]
    pub(crate) fn region(&self, permit: Permit, shares: usize) -> Result<Readable<'_>> {
        match (&self.payload, &self.handover) {
            (Payload::Views(views), handover) => {
                views.readable(permit, handover, self.wire_type, shares)
            }
            (Payload::Bytes(bytes), _) => Readable::bytes(permit, bytes),
            (Payload::Encoded(_), Handover::Staged(joined)) => Readable::bytes(permit, joined),
            (Payload::Encoded(encoded), _) => match encoded.whole() {
                Some(whole) => Readable::bytes(permit, whole),
                None => Readable::pieces(permit, encoded.pieces()),
            },
        }
    }

    /// Describes a packed message with a gap, so that MPI passes it through shared memory in
    /// fragments, and does not have the kernel copy it. Only for a blocking send: fragments move only
    /// while the sender is inside MPI.
    #[inline]
    fn fragment_if_faster(&mut self) {
        let Some((views, wire)) = self.staged() else { return };
        let bytes = views.wire_bytes();
        if !fragments_pay(bytes) {
            return;
        }
        if Library::current().is_mpich() {
            self.wire_type = WireType::Fragmented;
        } else if let Some(view) = views.list().iter().rfind(|view| view.wire_bytes() > 0) {
            // Open MPI sees through a gap at the end, so the last element moves up by a word.
            let last = bytes - view.element().wire_size();
            wire.copy_within(last..bytes, last + WORD);
            self.wire_type = WireType::Split;
        }
    }
}

#[inline]
fn joining_pays(encoded: &Encoded<'_>) -> bool {
    (encoded.len() < JOINED_BYTES && Library::current().is_mpich())
        || Quirk::LeaksSentDatatypes.applies()
}

#[inline]
pub(crate) fn send(peer: Peer<'_>, payload: Payload<'_>) -> Result<()> {
    let mut outgoing = Outgoing::new(peer, payload)?;
    outgoing.fragment_if_faster();
    peer.send(&outgoing.region(peer.permit(), 1)?)
}

/// As [`send`], without moving a short message from where it was encoded.
#[inline(always)]
pub(crate) fn send_encoded(peer: Peer<'_>, encoded: &mut Encoded<'_>) -> Result<()> {
    match encoded.whole() {
        Some(whole) => peer.send(&Readable::bytes(peer.permit(), whole)?),
        None => send(peer, Payload::Encoded(mem::take(encoded))),
    }
}
