//! Receives: memory for a message, and the checks before its values are seen.

use mpi::point_to_point::Status;
use mpi::{Rank, Tag};

use super::route::Handover;
use super::views::{Views, ViewsMut};
use crate::base::error::{ArgumentKind, Error, Fault, Result};
use crate::base::memory::Byte;
use crate::engine::ffi::{Matched, Peer, Writable};
use crate::runtime::ffi::{Permit, Quirk};
use crate::types::codec::{Codec, MpiMessage, Received, Target};
use crate::types::layout::short_name_of;

/// Below this size a posted receive that needs a fence is staged, where the fence stays put.
const FENCED_BYTES: usize = 32 << 10;

/// A message up to this size is staged on the stack.
const SHORT_BYTES: usize = 4 << 10;

/// Views, and the way that they are handed to MPI to be filled.
pub(crate) struct Incoming<'a> {
    views: ViewsMut<'a>,
    handover: Handover,
    fenced: bool,
}

/// A share of a collective that holds an invalid value.
pub(crate) struct BadShare {
    /// `None` if a user's rule has refused a value, and then accepted it.
    pub(crate) share: Option<usize>,
    pub(crate) fault: Fault,
}

impl<'a> Incoming<'a> {
    /// For a message whose size is known before it is received.
    #[inline]
    pub(crate) fn new(views: ViewsMut<'a>) -> Result<Self> {
        views
            .refuse_opaque("checked on receipt, which the `mpi` crate's own receives do not try")?;
        let handover = if views.list().iter().any(|view| view.element().has_invalid_values()) {
            Handover::staged(views.wire_bytes())
        } else {
            Handover::choose(views.route, views.list(), views.wire_bytes())
        }?;
        Ok(Self { views, handover, fenced: false })
    }

    /// For a receive that is posted first, and so must withstand a message of any size.
    pub(super) fn posted(views: ViewsMut<'a>) -> Result<Self> {
        let mut incoming = Self::new(views)?;
        if !Quirk::OverrunsPostedReceives.applies() {
            return Ok(incoming);
        }
        let (views, bytes) = (incoming.views.list(), incoming.views.wire_bytes());
        let blocks_apart = views.windows(2).any(|pair| {
            pair.iter().all(|view| view.is_block() && view.wire_bytes() > 0)
                && pair[0].pointer().wrapping_add(pair[0].wire_bytes()) != pair[1].pointer()
        });
        incoming.handover = match (incoming.handover, views) {
            (Handover::InPlace, _) if blocks_apart || views.iter().any(|view| view.has_gap()) => {
                return Ok(Self {
                    handover: Handover::InPlace,
                    views: incoming.views,
                    fenced: false,
                });
            }
            (staged @ Handover::Staged(_), _) => staged,
            (_, [view]) if view.is_block() && bytes >= FENCED_BYTES => Handover::Block,
            _ => Handover::staged(bytes)?,
        };
        incoming.fenced = true;
        Ok(incoming)
    }

    #[inline]
    pub(crate) fn views(&self) -> &Views<'a> {
        &self.views
    }

    /// The buffer that the views are staged in, if they have one.
    #[inline]
    pub(crate) fn buffer(&mut self) -> Option<&mut [Byte]> {
        match &mut self.handover {
            Handover::Staged(buffer) => Some(buffer),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn region(&mut self, permit: Permit, shares: usize) -> Result<Writable<'_>> {
        self.views.writable(permit, &mut self.handover, self.fenced, shares)
    }

    /// Waits for a message. One that does not fit is discarded, and leaves the views as they are.
    #[inline]
    pub(crate) fn receive(mut self, peer: Peer<'_>) -> Result<Status> {
        let received = peer.wait(|mut message| {
            let (source, tag) = (message.source(), message.tag());
            if message.is_from_nobody() {
                return Ok(());
            }
            if message.bytes() != self.views.wire_bytes() {
                return Err(self.misfit(Some(message.bytes()), source, tag));
            }
            message.receive(self.region(peer.permit(), 1)?)?;
            // SAFETY: the message has filled the region.
            unsafe { self.deliver(source, tag) }
        });
        Ok(received?.1)
    }

    /// Checks the buffer, if there is one, and only then copies it into the views.
    ///
    /// # Safety
    /// MPI has filled the [`region`](Self::region).
    #[inline]
    pub(super) unsafe fn deliver(&mut self, source: Rank, tag: Tag) -> Result<()> {
        let Handover::Staged(wire) = &self.handover else { return Ok(()) };
        // SAFETY: the caller's promise.
        unsafe { self.views.unpack(0..1, 1, wire) }
            .map_err(|fault| fault.blame(self.views.name(), source, Some(tag)))
    }

    /// As [`deliver`](Self::deliver), for a buffer that holds so many equal `shares`.
    ///
    /// # Safety
    /// MPI has written each of them, or it was packed from views with the same members.
    pub(crate) unsafe fn deliver_shares(&mut self, shares: usize) -> Result<(), BadShare> {
        let Handover::Staged(wire) = &self.handover else { return Ok(()) };
        // SAFETY: the caller's promise.
        let Err(fault) = (unsafe { self.views.unpack(0..shares, shares, wire) }) else {
            return Ok(());
        };
        let share_bytes = self.views.wire_bytes() / shares;
        let bad_share = (0..shares).find_map(|nth| {
            let wire = &wire[nth * share_bytes..];
            // SAFETY: as above.
            let fault = unsafe { self.views.validate(nth..nth + 1, shares, wire) }.err()?;
            Some(BadShare { share: Some(nth), fault })
        });
        Err(bad_share.unwrap_or(BadShare { share: None, fault }))
    }

    /// Checks the `nth` of so many equal `shares`, which `wire` starts with, and only then copies it
    /// into the views.
    ///
    /// # Safety
    /// It was packed from views with the same members.
    pub(crate) unsafe fn deliver_share(
        &mut self,
        nth: usize,
        shares: usize,
        wire: &[Byte],
    ) -> Result<(), BadShare> {
        // SAFETY: the caller's promise.
        unsafe { self.views.unpack(nth..nth + 1, shares, wire) }
            .map_err(|fault| BadShare { share: Some(nth), fault })
    }

    /// The error for a message of `bytes`, or of too many to tell.
    #[cold]
    pub(super) fn misfit(&self, bytes: Option<usize>, source: Rank, tag: Tag) -> Error {
        let takes = self.views.wire_bytes();
        let too = if bytes.is_some_and(|bytes| bytes < takes) { "short" } else { "long" };
        let has = bytes.map_or(format!("more than {takes}"), |bytes| bytes.to_string());
        let reason = format!(
            "the message is too {too}: it has {has} bytes, but the view takes {takes}; select the \
             same number and type of elements on both ranks"
        );
        Fault::length(reason).blame(self.views.name(), source, Some(tag))
    }
}

/// An encoded message that has been received whole, and not yet decoded.
pub(crate) struct Landed {
    pub(super) message: Received,
    pub(crate) source: Rank,
}

impl Landed {
    #[inline]
    pub(crate) fn receive<M: MpiMessage>(
        mut message: Matched<'_>,
        codec: Codec<M>,
        target: &mut impl Target<M>,
    ) -> Result<Self> {
        let mut landing = codec.landing(message.bytes(), target);
        match landing.whole() {
            Some(whole) => message.receive(Writable::bytes(message.permit(), whole)?),
            None => message.receive(Writable::pieces(message.permit(), landing.pieces())?),
        }?;
        // SAFETY: the message has filled one or the other.
        Ok(Self { message: unsafe { landing.assume_filled() }, source: message.source() })
    }

    /// `tag` is the one to report; a collective has none.
    #[inline]
    pub(crate) fn decode<M: MpiMessage, G: Target<M>>(
        self,
        codec: Codec<M>,
        target: G,
        tag: Option<Tag>,
    ) -> Result<()> {
        let decoded = codec.decode_received(self.message, target);
        decoded.map_err(|fault| fault.blame(short_name_of::<M>(), self.source, tag))
    }
}

/// Decodes `message` into `target`.
#[inline(always)]
pub(crate) fn receive_message<M: MpiMessage, G: Target<M>>(
    mut message: Matched<'_>,
    codec: Codec<M>,
    target: G,
) -> Result<()> {
    let mut buffer = [const { Byte::uninit() }; SHORT_BYTES];
    let Some(bytes) = buffer.get_mut(..message.bytes()).filter(|_| !message.is_from_nobody())
    else {
        return receive_long(message, codec, target);
    };
    let bytes = message.receive_bytes(bytes)?;
    codec
        .decode(bytes, target)
        .map_err(|fault| fault.blame(short_name_of::<M>(), message.source(), Some(message.tag())))
}

#[inline(never)]
fn receive_long<M: MpiMessage, G: Target<M>>(
    message: Matched<'_>,
    codec: Codec<M>,
    mut target: G,
) -> Result<()> {
    if message.is_from_nobody() {
        return target.unchanged().ok_or_else(nobody_sent::<M>);
    }
    let tag = message.tag();
    Landed::receive(message, codec, &mut target)?.decode(codec, target, Some(tag))
}

/// The error for a receive that must return a value, but whose source is `MPI_PROC_NULL`.
pub(crate) fn nobody_sent<T>() -> Error {
    ArgumentKind::Rank.error(format!(
        "no `{}` can come from `MPI_PROC_NULL`; skip the receive, or use an `_into` form, which \
         leaves its target as it is",
        short_name_of::<T>()
    ))
}
