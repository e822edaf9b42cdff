//! The messages of one link: one for each step, with a tag that nothing else has.
//!
//! Both ends have agreed on the length, so a receive is never overrun. An empty message stands for
//! an [`Excuse`], which follows under the next tag. The last message on every line is the excuse
//! that the plan is dropped, so the receiver knows when the tag is free again.

use std::mem::MaybeUninit;
use std::sync::Arc;

use mpi::{Rank, Tag};

use super::chunks::{Chunks, Packer};
use super::step::{Excuse, Step};
use crate::error::{ArgumentKind, Result};
use crate::ffi::{Comm, Committed, Items, Readable, Region, Request, predefined};
use crate::layout::Scalar;
use crate::memory::Byte;

/// The tags that a line takes.
pub(super) const LINE_TAGS: Tag = 2;

#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is only room")] MaybeUninit<[u8; 64]>);

/// Room for a message. Its pages cost nothing until they are used.
pub(super) struct Buffer(Vec<CacheLine>);

impl Buffer {
    pub(super) fn new(bytes: usize) -> Result<Self> {
        let mut lines = Vec::new();
        lines.try_reserve_exact(bytes.div_ceil(size_of::<CacheLine>())).map_err(|_| {
            ArgumentKind::TooLarge
                .error(format!("there is no memory for a message of {bytes} bytes"))
        })?;
        Ok(Self(lines))
    }

    #[inline]
    pub(super) fn at(&mut self, offset: usize) -> *mut u8 {
        self.0.as_mut_ptr().cast::<u8>().wrapping_add(offset)
    }
}

/// How MPI can reach a link's cells where they lie, in a plan's only array.
#[derive(Clone)]
pub(super) enum InPlace {
    No,
    /// They are in wire format already, from this byte.
    Block(usize),
    /// By this datatype, from that byte.
    Scattered(Arc<Committed>, usize),
}

pub(super) struct Line {
    /// Declared before the memory that they use. The latest is last.
    requests: Vec<Request>,
    pub(super) rank: Rank,
    pub(super) tag: Tag,
    pub(super) buffer: Buffer,
    pub(super) in_place: InPlace,
    /// The excuse that a plan is dropped has been sent, or received.
    pub(super) has_ended: bool,
}

impl Line {
    pub(super) fn new(rank: Rank, bytes: usize) -> Result<Self> {
        let (requests, buffer) = (Vec::with_capacity(2), Buffer::new(bytes)?);
        Ok(Self { requests, rank, tag: 0, buffer, in_place: InPlace::No, has_ended: false })
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.requests.is_empty()
    }

    /// Whether this step leaves the cells to MPI.
    #[inline]
    pub(super) fn goes_in_place(&self, step: &Step<'_>) -> bool {
        !step.is_deferred
            && match self.in_place {
                InPlace::No => false,
                InPlace::Block(_) => true,
                InPlace::Scattered(..) => step.by_datatype,
            }
    }

    /// Starts to receive, if `RECEIVE`, or else to send: from `array` if there is one, for which the
    /// line [goes in place](Self::goes_in_place), and otherwise from the buffer.
    ///
    /// # Safety
    /// That memory is left to MPI until the line is idle. An array holds the cells, and a received
    /// one is exclusively borrowed and has no invalid values.
    #[inline(always)]
    pub(super) unsafe fn start<const RECEIVE: bool>(
        &mut self,
        (comm, packer): (Comm<'_>, &Packer),
        chunks: &Chunks,
        array: Option<*mut u8>,
    ) -> Result<()> {
        let on_wire = || match packer.goes_as_bytes {
            true => Ok((chunks.bytes, predefined(Scalar::U8))),
            false => packer.element_type.on_wire(comm.permit, chunks.len),
        };
        let (start, (count, item)) = match (array, &self.in_place) {
            (Some(array), &InPlace::Block(first)) => (array.wrapping_add(first), on_wire()?),
            (Some(array), InPlace::Scattered(datatype, first)) => {
                (array.wrapping_add(*first), (1, datatype.get()))
            }
            _ => (self.buffer.at(0), on_wire()?),
        };
        let (peer, items) = (comm.peer(Some(self.rank), self.tag), Items::Many(count, item));
        // SAFETY: the caller's promise. No message on this line is longer than the cells.
        let request = unsafe {
            match RECEIVE {
                true => {
                    peer.start_receive(&Region::new(comm.permit, start, items, 1, chunks.bytes)?)
                }
                false => peer
                    .start_send(&Region::new(comm.permit, start, items, 1, chunks.bytes)?, false),
            }
        }?;
        self.requests.push(request);
        Ok(())
    }

    #[cold]
    pub(super) fn send_excuse(&mut self, comm: Comm<'_>, excuse: Excuse) -> Result<()> {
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
    pub(super) fn complete_sends(&mut self, step: &mut Step<'_>, block: bool) -> bool {
        while let Some(request) = self.requests.last_mut() {
            if step.note(request.is_complete(step.comm.permit, block)) == Some(false) {
                return false;
            }
            self.requests.pop();
        }
        true
    }

    /// Once the receive is complete, whether it has brought the cells. It waits if `block`.
    #[inline(always)]
    pub(super) fn complete_receive(&mut self, step: &mut Step<'_>, block: bool) -> Option<bool> {
        let Some(request) = self.requests.last_mut() else { return Some(false) };
        let is_empty = step.note(request.is_empty_message(step.comm.permit, block).transpose()?);
        self.requests.pop();
        if is_empty == Some(true) {
            self.hear_excuse(step);
        }
        Some(is_empty == Some(false))
    }

    #[cold]
    fn hear_excuse(&mut self, step: &mut Step<'_>) {
        let peer = step.comm.peer(Some(self.rank), self.tag + 1);
        // Its length is all that it says, and dropping it receives it.
        let heard = step.note(peer.probe::<true, _>(|message| Ok(message.bytes))).flatten();
        self.has_ended = heard.is_none_or(|(bytes, _)| bytes > 0);
        step.excuse(self.rank, if self.has_ended { Excuse::Dropped } else { Excuse::Failed });
    }
}
