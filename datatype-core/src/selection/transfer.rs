//! Moves a cargo by the route chosen for it.

use mpi::point_to_point::Status;

use super::cargo::Cargo;
use super::gapless::WORD;
use super::part::Part;
use super::plan::Form;
use super::route::{Route, fragments_pay, packing_pays};
use crate::error::{Error, Fault, Result};
use crate::memory::Scratch;
use crate::pack::Direction;
use crate::raw::{Library, Peer, Region, Request, Session};

/// No transport cuts a message of this many bytes into fragments.
const ONE_FRAGMENT: usize = 768;

/// What MPI is given.
pub(super) enum Carrier {
    /// The elements where they lie, with their datatype.
    InPlace,
    /// The elements where they lie, which is one block in wire format.
    Block,
    /// A buffer in wire format. One for sending has a spare word at its end.
    Staged(Scratch),
}

impl Carrier {
    #[inline]
    fn choose(session: Session, route: Route, parts: &[Part<'_>], bytes: usize) -> Self {
        match (route, parts) {
            (Route::Datatype, _) => Self::InPlace,
            (_, [part]) if part.is_packed() => {
                // Every MPI sees that a struct of whole words without gaps is contiguous.
                let element = part.element();
                if element.uniform.is_none() && element.size % WORD == 0 {
                    Self::InPlace
                } else {
                    Self::Block
                }
            }
            (Route::Auto, _) if !packing_pays(Library::current(session), parts, bytes) => {
                Self::InPlace
            }
            _ => Self::Staged(Scratch::new(bytes + WORD)),
        }
    }
}

/// A cargo and its way to or from MPI.
pub(super) struct Transfer<'a> {
    pub(super) cargo: Cargo<'a>,
    pub(super) carrier: Carrier,
    pub(super) bytes: usize,
    /// How the carrier is described, unless it is in place.
    form: Form,
}

impl<'a> Transfer<'a> {
    /// Chooses the route. Nothing is packed yet.
    #[inline]
    pub(super) fn outgoing(session: Session, cargo: Cargo<'a>) -> Result<Self> {
        if cargo.route == Route::Packed {
            cargo.refuse_opaque("packed")?;
        }
        let is_opaque = cargo.parts().iter().any(|part| part.element().has_opaque);
        let route = if is_opaque { Route::Datatype } else { cargo.route };
        let bytes = cargo.wire_bytes()?;
        let carrier = Carrier::choose(session, route, cargo.parts(), bytes);
        let may_split_a_number = bytes > ONE_FRAGMENT
            && cargo.uniform().is_none()
            && Library::current(session).needs_whole_numbers();
        let form = if may_split_a_number { Form::Fragmented } else { Form::Packed };
        Ok(Self { cargo, carrier, bytes, form })
    }

    /// `cargo` was lent for writing.
    #[inline]
    pub(super) fn incoming(session: Session, cargo: Cargo<'a>) -> Result<Self> {
        cargo
            .refuse_opaque("checked on receipt, which the `mpi` crate's own receives do not try")?;
        let bytes = cargo.wire_bytes()?;
        let carrier = if cargo.parts().iter().any(|part| part.element().has_invalid_values) {
            Carrier::Staged(Scratch::new(bytes))
        } else {
            Carrier::choose(session, cargo.route, cargo.parts(), bytes)
        };
        Ok(Self { cargo, carrier, bytes, form: Form::Packed })
    }

    /// The buffer, if there is one.
    #[inline]
    pub(super) fn stage(&mut self) -> Option<*mut u8> {
        match &mut self.carrier {
            Carrier::Staged(buffer) => Some(buffer.as_mut_ptr().cast()),
            Carrier::InPlace | Carrier::Block => None,
        }
    }

    /// Calls MPI with the whole message. The datatype may be freed afterwards, as MPI allows even
    /// while a transfer is pending.
    #[inline]
    fn with_region<R>(
        &mut self,
        session: Session,
        call: impl FnOnce(&Region<'_>) -> Result<R>,
    ) -> Result<R> {
        let start = self.stage().unwrap_or_else(|| self.cargo.pointer());
        let (count, datatype) = match self.carrier {
            Carrier::InPlace => self.cargo.in_place(session)?,
            Carrier::Block | Carrier::Staged(_) => {
                self.cargo.on_wire(session, self.form, self.bytes)?
            }
        };
        call(&Region::items(session, start, count, datatype.get())?)
    }

    #[inline]
    fn pack_for(&mut self, peer: Peer<'_>) {
        if let Some(stage) = self.stage().filter(|_| !peer.is_nobody()) {
            // SAFETY: the buffer has the cargo's size, and an opaque cargo is never staged.
            unsafe { self.cargo.copy(Direction::Pack, stage) };
        }
    }

    /// Only for a blocking send: fragments move only while the sender is inside MPI.
    #[inline]
    fn fragment_if_faster(&mut self, library: Library) {
        let Carrier::Staged(buffer) = &mut self.carrier else { return };
        if !fragments_pay(library, self.bytes) {
            return;
        }
        if library.is_mpich() {
            self.form = Form::Fragmented;
        } else if let Some(part) = self.cargo.parts().iter().rfind(|part| part.wire_bytes() > 0) {
            let last = self.bytes - part.element().wire_size;
            buffer.copy_within(last..self.bytes, last + WORD);
            self.form = Form::Split;
        }
    }

    #[inline]
    pub(super) fn send(mut self, peer: Peer<'_>) -> Result<()> {
        self.pack_for(peer);
        self.fragment_if_faster(Library::current(peer.session));
        // SAFETY: the region is the borrowed cargo or our buffer.
        self.with_region(peer.session, |region| unsafe { peer.send(region) })
    }

    /// # Safety
    /// This transfer and its borrow outlive the request.
    pub(super) unsafe fn start_send(&mut self, peer: Peer<'_>) -> Result<Request> {
        self.pack_for(peer);
        // SAFETY: the region is the borrowed cargo or our buffer, which the caller keeps.
        self.with_region(peer.session, |region| unsafe { peer.start_send(region) })
    }

    /// # Safety
    /// The transfer is [`incoming`](Self::incoming).
    #[inline]
    pub(super) unsafe fn receive(mut self, peer: Peer<'_>) -> Result<Status> {
        let message = peer.probe()?;
        let status = message.status;
        if message.is_from_nobody() {
            return Ok(status);
        }
        // On an error the message is dropped, which consumes it.
        self.check_length(status, message.bytes)?;
        // SAFETY: the region is writable and has the message's size, so MPI fills all of it.
        unsafe {
            self.with_region(peer.session, |region| message.receive(region))?;
            self.unpack(status)
        }
    }

    /// # Safety
    /// The transfer is [`incoming`](Self::incoming), and it and its borrow outlive the request.
    pub(super) unsafe fn start_receive(&mut self, peer: Peer<'_>) -> Result<Request> {
        // SAFETY: the caller's promise. What MPI writes in place has no invalid values.
        self.with_region(peer.session, |region| unsafe { peer.start_receive(region) })
    }

    #[inline]
    pub(super) fn check_length(&self, status: Status, bytes: usize) -> Result<()> {
        if bytes == self.bytes {
            return Ok(());
        }
        let too = if bytes < self.bytes { "short" } else { "long" };
        let reason = format!(
            "the message is too {too}: it has {bytes} bytes, but the view takes {}; select the \
             same number and type of elements on both ranks",
            self.bytes
        );
        Err(self.refusal(status, Fault::length(reason)))
    }

    /// Checks the buffer, if there is one, and only then copies it into the cargo.
    ///
    /// # Safety
    /// The transfer is [`incoming`](Self::incoming), and MPI has filled all of its region.
    #[inline]
    pub(super) unsafe fn unpack(&mut self, status: Status) -> Result<Status> {
        if let Some(stage) = self.stage() {
            // SAFETY: the caller's promise; `incoming` refused opaque members.
            unsafe {
                self.cargo.validate(stage).map_err(|fault| self.refusal(status, fault))?;
                self.cargo.copy(Direction::Unpack, stage);
            }
        }
        Ok(status)
    }

    #[cold]
    fn refusal(&self, status: Status, fault: Fault) -> Error {
        let (source_rank, tag) = (status.source_rank(), Some(status.tag()));
        Error::Receive { expected: self.cargo.name(), source_rank, tag, fault }
    }
}
