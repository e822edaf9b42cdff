//! The messages of one link: one for each step, with a tag that nothing else has.
//!
//! Both ends have agreed on the length, so a receive is never overrun. An empty message stands for
//! an [`Excuse`], which follows under the next tag. The last message on every line is the excuse
//! that the plan is dropped, so the receiver knows when the tag is free again.

use std::sync::Arc;

use mpi::{Rank, Tag};

use super::buffer::Buffer;
use super::chunks::{Chunks, Loan};
use super::copying::Arrived;
use super::link_shapes::{InPlace, LinkShapes};
use super::step::{Excuse, PlanStep};
use crate::error::Result;
use crate::ffi::{Comm, Items, Permit, Readable, Region, Request, predefined};
use crate::layout::Scalar;
use crate::memory::{Byte, Written};

/// The tags that a line takes.
pub(super) const LINE_TAGS: Tag = 2;

/// One end. While it has requests, it neither touches its buffer nor gives back its loan.
pub(super) struct Line<const RECEIVES: bool> {
    /// Declared before the memory that they use. The latest is last.
    requests: Vec<Request>,
    buffer: Buffer,
    /// The step's array, if the message goes in place.
    loan: Option<(*mut u8, Loan)>,
    chunks: Arc<Chunks>,
    rank: Rank,
    tag: Tag,
    in_place: InPlace,
    /// The excuse that a plan is dropped has been sent, or received.
    pub(super) has_ended: bool,
}

// SAFETY: requests belong to the process, and using them takes a `Permit`. A loan ends in its step.
unsafe impl<const RECEIVES: bool> Send for Line<RECEIVES> {}

impl<const RECEIVES: bool> Line<RECEIVES> {
    pub(super) fn new(rank: Rank, chunks: Arc<Chunks>) -> Result<Self> {
        let (requests, buffer) = (Vec::with_capacity(2), Buffer::new(chunks.bytes)?);
        let in_place = InPlace::No;
        Ok(Self { requests, buffer, loan: None, chunks, rank, tag: 0, in_place, has_ended: false })
    }

    pub(super) fn set_tag(&mut self, tag: Tag) {
        self.tag = tag;
    }

    /// Lets MPI reach the cells where they lie, as far as [`LinkShapes::in_place`] does.
    pub(super) fn allow_in_place(&mut self, permit: Permit, shapes: &LinkShapes, describes: bool) {
        assert!(Arc::ptr_eq(&self.chunks, &shapes.chunks()));
        self.in_place = shapes.in_place(permit, RECEIVES, describes);
    }

    pub(super) fn in_place(&self) -> &InPlace {
        &self.in_place
    }

    /// Begins a step's message, and tells whether that goes in place.
    #[inline(always)]
    fn borrow_cells(&mut self, step: &mut PlanStep<'_>) -> bool {
        assert!(self.requests.is_empty());
        self.loan = match self.in_place {
            InPlace::No => None,
            InPlace::Scattered(..) if !step.by_datatype => None,
            _ => step.lend::<RECEIVES>(&self.chunks),
        };
        self.loan.is_some()
    }

    /// Tells whether the message went in place.
    #[inline(always)]
    fn return_cells(&mut self, step: &mut PlanStep<'_>) -> bool {
        assert!(self.requests.is_empty());
        self.loan.take().map(|(_, loan)| step.take_back(&self.chunks, loan)).is_some()
    }

    /// Starts the message, in the cells if the line has borrowed them, and otherwise in the buffer.
    #[inline(always)]
    fn start(&mut self, comm: Comm<'_>) -> Result<()> {
        let Chunks { ref packer, len, bytes, .. } = *self.chunks;
        let on_wire = || match packer.goes_as_bytes {
            true => Ok((bytes, predefined(Scalar::U8))),
            false => packer.element_type.on_wire(comm.permit, len),
        };
        let (start, (count, item)) = match (&self.loan, &self.in_place) {
            (Some((array, _)), &InPlace::Block(first)) => (array.wrapping_add(first), on_wire()?),
            (Some((array, _)), InPlace::Scattered(datatype, first)) => {
                (array.wrapping_add(*first), (1, datatype.get()))
            }
            _ => (self.buffer.bytes()[..bytes].as_mut_ptr().cast(), on_wire()?),
        };
        let (peer, items) = (comm.peer(Some(self.rank), self.tag), Items::Many(count, item));
        // SAFETY: the memory is the buffer, or cells that stay borrowed as long as the loan, and
        // have no invalid values if they are received. No message on this line is longer.
        let request = unsafe {
            match RECEIVES {
                true => peer.start_receive(&Region::new(comm.permit, start, items, 1, bytes)?),
                false => peer.start_send(&Region::new(comm.permit, start, items, 1, bytes)?, false),
            }
        }?;
        self.requests.push(request);
        Ok(())
    }
}

impl Line<false> {
    #[inline(always)]
    pub(super) fn send(&mut self, step: &mut PlanStep<'_>) {
        let is_ready =
            self.borrow_cells(step) || step.pack_all(&self.chunks, self.buffer.bytes()).is_some();
        step.note(match is_ready {
            true => self.start(step.comm),
            false => self.send_excuse(step.comm, Excuse::Failed),
        });
    }

    #[cold]
    fn send_excuse(&mut self, comm: Comm<'_>, excuse: Excuse) -> Result<()> {
        static MARK: [Byte; 1] = [Byte::new(0)];
        self.has_ended = excuse == Excuse::Dropped;
        for (tag, len) in [(self.tag, 0), (self.tag + 1, usize::from(self.has_ended))] {
            let region = Readable::bytes(comm.permit, &MARK[..len])?;
            // SAFETY: the bytes are static.
            let request = unsafe { comm.peer(Some(self.rank), tag).start_send(&region, false) }?;
            self.requests.push(request);
        }
        Ok(())
    }

    /// Whether all sends are complete. It waits for them if `block`.
    #[inline(always)]
    pub(super) fn complete(&mut self, step: &mut PlanStep<'_>, block: bool) -> bool {
        while let Some(request) = self.requests.last_mut() {
            if step.note(request.is_complete(step.comm.permit, block)) == Some(false) {
                return false;
            }
            self.requests.pop();
        }
        self.return_cells(step);
        true
    }

    /// Tells the neighbour that the plan is dropped, and then whether MPI has sent everything.
    pub(super) fn close(&mut self, step: &mut PlanStep<'_>) -> bool {
        if !self.has_ended {
            self.in_place = InPlace::No;
            if self.requests.is_empty() {
                self.buffer = Buffer::default();
            }
            _ = self.send_excuse(step.comm, Excuse::Dropped);
        }
        self.complete(step, false)
    }
}

impl Line<true> {
    #[inline(always)]
    pub(super) fn post(&mut self, step: &mut PlanStep<'_>) {
        if self.has_ended {
            return step.excuse(self.rank, Excuse::Dropped);
        }
        self.borrow_cells(step);
        step.note(self.start(step.comm));
    }

    /// Whether the receive is complete, and what it has brought delivered. It waits if `block`.
    #[inline(always)]
    pub(super) fn complete(&mut self, step: &mut PlanStep<'_>, block: bool) -> bool {
        let mut is_empty = None;
        if let Some(request) = self.requests.last_mut() {
            let ended = request.is_empty_message(step.comm.permit, block).transpose();
            let Some(ended) = ended else { return false };
            is_empty = step.note(ended);
            self.requests.pop();
        }
        match (is_empty, self.return_cells(step)) {
            (Some(true), _) => self.hear_excuse(step),
            (Some(false), false) => {
                // SAFETY: a message on this line that is not empty fills the buffer.
                let (wire, written) = (self.buffer.bytes(), unsafe { Written::new() });
                step.deliver_all(&self.chunks, Arrived { source: self.rank, wire, written });
            }
            _ => {}
        }
        true
    }

    #[cold]
    fn hear_excuse(&mut self, step: &mut PlanStep<'_>) {
        let peer = step.comm.peer(Some(self.rank), self.tag + 1);
        // Its length is all that it says, and dropping it receives it.
        let heard = step.note(peer.probe::<true, _>(|message| Ok(message.bytes))).flatten();
        self.has_ended = heard.is_none_or(|(bytes, _)| bytes > 0);
        step.excuse(self.rank, if self.has_ended { Excuse::Dropped } else { Excuse::Failed });
    }

    /// Takes whatever the neighbour still sends, and tells whether it has dropped its plan too.
    pub(super) fn close(&mut self, step: &mut PlanStep<'_>) -> bool {
        self.in_place = InPlace::No;
        while !self.has_ended {
            if self.requests.is_empty() {
                // A new buffer gives back the pages of the old.
                if let Ok(untouched) = Buffer::new(self.chunks.bytes) {
                    self.buffer = untouched;
                }
                self.has_ended = self.start(step.comm).is_err();
            }
            if !self.complete(step, false) {
                return false;
            }
        }
        true
    }
}
