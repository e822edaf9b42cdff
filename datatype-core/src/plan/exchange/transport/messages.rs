//! The messages of one link: one for each step, with a tag that nothing else has.
//!
//! Both ends have agreed on the length, so a receive is never overrun. A sender that has no cells to
//! give sends an empty message, and then a [`Notice`] under another tag: empty if its step has
//! failed, and of one byte if it has dropped its plan. The latter ends every link, and so tells the
//! receiver when its tags are free again.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use mpi::{Rank, Tag};

use super::receipts::Receipts;
use super::sink::Sink;
use crate::base::error::Result;
use crate::base::memory::{Allocation, Byte, assume_initialised};
use crate::cells::selection::WORD;
use crate::engine::ffi::{Comm, Items, Readable, Region, Request};
use crate::engine::transfer::fragments_pay;
use crate::plan::exchange::cells::{Arrived, Chunks, InPlace, LinkShapes, Loan};
use crate::plan::exchange::direction::{RECEIVER, SENDER};
use crate::plan::exchange::step::{Notice, Step};
use crate::plan::exchange::waiting::{is_sent, look_or_wait};
use crate::runtime::ffi::{Committed, Datatype, Library, Member, Permit};

/// How many tags one link takes.
pub(crate) const LINK_TAGS: Tag = 3;

#[derive(Clone, Copy, Default)]
pub(crate) struct LinkTags {
    cells: Tag,
    notices: Tag,
    receipts: Tag,
}

impl LinkTags {
    /// From the first of the [`LINK_TAGS`] that each end has set aside. A message takes its tag from
    /// the end that receives it, so that no other plan of that rank has the same.
    pub(crate) fn new(of_sender: Tag, of_receiver: Tag) -> Self {
        Self { cells: of_receiver, notices: of_receiver + 1, receipts: of_sender + 2 }
    }
}

/// One end of them. While it has requests, it neither touches its buffer nor gives back its loan.
pub(crate) struct Messages<const RECEIVES: bool> {
    /// Declared before the memory that they use. The latest is last.
    requests: Vec<Request>,
    buffer: Allocation,
    /// The step's cells, if the message goes in place.
    loan: Option<Loan>,
    chunks: Arc<Chunks>,
    rank: Rank,
    tags: LinkTags,
    in_place: InPlace,
    /// Describes a sender's buffer with its last element a word further on. Open MPI then sends it in
    /// fragments, which move only while the sender is inside MPI, and so only suit a blocking step.
    with_gap: Option<Committed>,
    /// `None` if cells also go the other way in the same step.
    receipts: Option<Receipts<RECEIVES>>,
    /// `None` until the receiving end closes. In the order that they were posted.
    sinks: Option<VecDeque<Sink>>,
    /// The notice that a plan is dropped has been sent, or received.
    has_ended: bool,
}

// SAFETY: requests belong to the process, and using them takes a `Permit`. A loan ends in its step.
unsafe impl<const RECEIVES: bool> Send for Messages<RECEIVES> {}

impl<const RECEIVES: bool> Messages<RECEIVES> {
    pub(crate) fn new(rank: Rank, chunks: Arc<Chunks>) -> Result<Self> {
        Ok(Self {
            requests: Vec::with_capacity(2),
            buffer: Allocation::at_cache_line(chunks.bytes() + if RECEIVES { 0 } else { WORD })?,
            loan: None,
            chunks,
            rank,
            tags: LinkTags::default(),
            in_place: InPlace::No,
            with_gap: None,
            receipts: None,
            sinks: None,
            has_ended: false,
        })
    }

    /// Both ends give the same arguments.
    pub(crate) fn connect(&mut self, tags: LinkTags, receipt_period: Option<u64>) {
        self.tags = tags;
        self.receipts =
            receipt_period.map(|period| Receipts::new(self.rank, tags.receipts, period));
    }

    /// Lets MPI reach the cells where they lie, as far as [`LinkShapes::in_place`] does.
    pub(crate) fn allow_in_place(
        &mut self,
        permit: Permit,
        shapes: &LinkShapes,
        by_datatype: bool,
    ) {
        assert!(Arc::ptr_eq(&self.chunks, &shapes.chunks()));
        self.in_place = shapes.in_place(permit, RECEIVES, by_datatype);
    }

    /// Has a sender's packed messages go in fragments, where those beat the kernel's copy.
    pub(crate) fn fragment_if_faster(&mut self, permit: Permit) {
        let packer = self.chunks.packer();
        let len = self.chunks.len();
        let bytes = self.chunks.bytes();
        let is_packed = !RECEIVES && matches!(self.in_place, InPlace::No);
        if !is_packed || len < 2 || !fragments_pay(bytes) || Library::current().is_mpich() {
            return;
        }
        let describe = || {
            let (count, item) = packer.on_wire(permit, len - 1)?;
            let (count_of_last, _) = packer.on_wire(permit, 1)?;
            let last = Member::new(bytes - packer.wire_size() + WORD, count_of_last, item);
            Datatype::structure(permit, &[Member::new(0, count, item), last])?.commit(permit)
        };
        self.with_gap = describe().ok();
    }

    pub(crate) fn in_place(&self) -> &InPlace {
        &self.in_place
    }

    /// Whether completing the step's message would return at once.
    pub(crate) fn is_ready(&self, permit: Permit) -> bool {
        self.requests.iter().all(|request| request.is_ready(permit) != Ok(false))
    }

    /// Begins a step's message, and tells whether that goes in place.
    #[inline(always)]
    fn borrow_cells(&mut self, step: &mut Step<'_>) -> bool {
        assert!(self.requests.is_empty());
        self.loan = match self.in_place {
            InPlace::No => None,
            _ => step.lend::<RECEIVES>(&self.chunks),
        };
        self.loan.is_some()
    }

    /// Tells whether the message went in place.
    #[inline(always)]
    fn return_cells(&mut self, step: &mut Step<'_>) -> bool {
        assert!(self.requests.is_empty());
        self.loan.take().map(|loan| step.take_back(&self.chunks, loan)).is_some()
    }

    /// Starts the message, in the cells if it has borrowed them, and otherwise in the buffer.
    #[inline(always)]
    fn start(&mut self, comm: Comm<'_>, is_blocking: bool) -> Result<()> {
        let packer = self.chunks.packer();
        let len = self.chunks.len();
        let bytes = self.chunks.bytes();
        let in_wire_format =
            || packer.on_wire(comm.permit(), len).map(|(count, item)| Items::Many(count, item));
        let (start, items) = match (&self.loan, &self.in_place) {
            (Some(loan), InPlace::Block { first_byte }) => {
                (loan.array().wrapping_add(*first_byte), in_wire_format()?)
            }
            (Some(loan), InPlace::Scattered { datatype, first_byte }) => {
                (loan.array().wrapping_add(*first_byte), Items::Many(1, datatype.get()))
            }
            _ => match self.with_gap.as_ref().filter(|_| is_blocking) {
                None => (self.buffer.bytes_mut()[..bytes].as_mut_ptr().cast(), in_wire_format()?),
                Some(datatype) => {
                    let wire = &mut self.buffer.bytes_mut()[..bytes + WORD];
                    let last = bytes - packer.wire_size();
                    wire.copy_within(last..bytes, last + WORD);
                    (wire.as_mut_ptr().cast(), Items::Many(1, datatype.get()))
                }
            },
        };
        let peer = comm.peer(Some(self.rank), self.tags.cells);
        // SAFETY: the memory is the buffer, or cells that stay borrowed as long as the loan, and
        // have no invalid values if they are received. No message of this link is longer.
        let request = unsafe {
            match RECEIVES {
                true => peer.start_receive(&Region::new(comm.permit(), start, items, 1, bytes)?),
                false => {
                    peer.start_send(&Region::new(comm.permit(), start, items, 1, bytes)?, false)
                }
            }
        }?;
        self.requests.push(request);
        Ok(())
    }
}

impl Messages<SENDER> {
    /// Waits until the neighbour is sure to take one more message. `false` if it never will.
    #[inline(always)]
    pub(crate) fn may_send(&mut self, step: &mut Step<'_>) -> bool {
        let Some(receipts) = &mut self.receipts else { return true };
        step.note(receipts.admit_message(step.comm)) == Some(true)
    }

    #[inline(always)]
    pub(crate) fn send(&mut self, step: &mut Step<'_>) {
        let is_ready = self.borrow_cells(step)
            || step.pack_all(&self.chunks, self.buffer.bytes_mut()).is_some();
        step.note(match is_ready {
            true => self.start(step.comm, !step.is_deferred),
            false => self.send_notice(step.comm, Notice::Failed),
        });
    }

    #[cold]
    fn send_notice(&mut self, comm: Comm<'_>, notice: Notice) -> Result<()> {
        static MARK: [Byte; 1] = [Byte::new(0)];
        self.has_ended = notice == Notice::Dropped;
        for (tag, len) in [(self.tags.cells, 0), (self.tags.notices, usize::from(self.has_ended))] {
            let region = Readable::bytes(comm.permit(), &MARK[..len])?;
            // SAFETY: the bytes are static.
            let request = unsafe { comm.peer(Some(self.rank), tag).start_send(&region, false) }?;
            self.requests.push(request);
        }
        Ok(())
    }

    /// Whether all sends are complete. It waits for them if `block`.
    #[inline(always)]
    pub(crate) fn complete(&mut self, step: &mut Step<'_>, block: bool) -> bool {
        while let Some(request) = self.requests.last_mut() {
            if step.note(is_sent(request, step.comm.permit(), self.rank, block)) == Some(false) {
                return false;
            }
            self.requests.pop();
        }
        self.return_cells(step);
        true
    }

    /// Tells the neighbour that the plan is dropped, and then whether MPI has sent everything.
    pub(crate) fn close(&mut self, step: &mut Step<'_>) -> bool {
        if !self.has_ended {
            self.in_place = InPlace::No;
            self.with_gap = None;
            if self.requests.is_empty() {
                self.buffer = Allocation::default();
            }
            _ = self.send_notice(step.comm, Notice::Dropped);
        }
        let has_all_receipts = self.receipts.as_mut().is_none_or(|all| all.close(step.comm));
        self.complete(step, false) && has_all_receipts
    }
}

impl Messages<RECEIVER> {
    /// Whether the neighbour has said that it has dropped its plan.
    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    #[inline(always)]
    pub(crate) fn post(&mut self, step: &mut Step<'_>) {
        if self.has_ended {
            return step.peer_failed(self.rank, Notice::Dropped);
        }
        self.borrow_cells(step);
        step.note(self.start(step.comm, !step.is_deferred));
        if let Some(receipts) = &mut self.receipts {
            step.note(receipts.count_message(step.comm));
        }
    }

    /// Whether the receive is complete, and what it has brought delivered. It waits if `block`.
    #[inline(always)]
    pub(crate) fn complete(&mut self, step: &mut Step<'_>, block: bool) -> bool {
        // `None` if no receive was posted, or if it has failed.
        let mut is_empty = None;
        if let Some(request) = self.requests.last_mut() {
            let look = |block| request.is_empty_message(step.comm.permit(), block);
            let ended = look_or_wait(self.rank, block, look).transpose();
            let Some(ended) = ended else { return false };
            is_empty = step.note(ended);
            self.requests.pop();
        }
        let went_in_place = self.return_cells(step);
        match is_empty {
            Some(true) => self.hear_notice(step),
            Some(false) if !went_in_place => {
                // SAFETY: a message of this link that is not empty fills the buffer.
                let wire = unsafe { assume_initialised(self.buffer.bytes()) };
                step.deliver_all(&self.chunks, Arrived::received(self.rank, wire));
            }
            _ => {}
        }
        true
    }

    #[cold]
    fn hear_notice(&mut self, step: &mut Step<'_>) {
        let peer = step.comm.peer(Some(self.rank), self.tags.notices);
        // Only its length matters. A probed message is received when it is dropped.
        let heard = step.note(peer.probe::<true, _>(|message| Ok(message.bytes()))).flatten();
        self.has_ended = heard.is_none_or(|(bytes, _)| bytes > 0);
        step.peer_failed(self.rank, if self.has_ended { Notice::Dropped } else { Notice::Failed });
    }

    /// Takes whatever the neighbour still sends, and tells whether it has dropped its plan too.
    ///
    /// This rank may never come here again before it finalizes. So the first call posts a receive
    /// for each message that the neighbour can send before it learns of the drop, as far as MPI has room.
    pub(crate) fn close(&mut self, step: &mut Step<'_>) -> bool {
        let mut sinks = self.sinks.take().unwrap_or_else(|| self.post_sinks(step.comm));
        while !self.has_ended {
            // The next message is discarded as a step would, which sees any notice.
            let Some(Sink { request, buffer, .. }) =
                sinks.pop_front().or_else(|| self.post_sink(step.comm))
            else {
                break;
            };
            self.buffer = buffer;
            self.requests.push(request);
            if !self.complete(step, false) {
                sinks.push_front(self.take_as_sink().expect("the receive is still pending"));
                break;
            }
            if self.has_ended {
                sinks.iter_mut().for_each(|unused| _ = unused.request.cancel(step.comm.permit()));
            }
        }
        if self.has_ended {
            sinks.retain_mut(|sink| {
                sink.request.is_complete(step.comm.permit(), false) == Ok(false)
            });
        }
        let is_drained = self.has_ended && sinks.is_empty();
        self.sinks = Some(sinks);
        self.receipts.as_mut().is_none_or(|receipts| receipts.close(step.comm)) && is_drained
    }

    /// The receive of a pending step if there is one, and those that must follow it.
    fn post_sinks(&mut self, comm: Comm<'_>) -> VecDeque<Sink> {
        self.in_place = InPlace::No;
        let mut sinks = VecDeque::from_iter(self.take_as_sink());
        if !self.has_ended {
            let to_come = self.receipts.as_ref().map_or(1, Receipts::messages_to_come);
            sinks.extend((0..to_come).map_while(|_| self.post_sink(comm)));
        }
        sinks
    }

    /// Its buffer is new, so it takes no pages unless a message comes.
    fn post_sink(&mut self, comm: Comm<'_>) -> Option<Sink> {
        assert!(self.requests.is_empty());
        self.buffer = Allocation::default();
        // A receive for a message that has come takes no place in MPI's queue.
        let peer = comm.peer(Some(self.rank), self.tags.cells);
        if !Sink::has_room() && !matches!(peer.peek(), Ok(Some(_))) {
            return None;
        }
        self.buffer = Allocation::at_cache_line(self.chunks.bytes()).ok()?;
        self.start(comm, false).ok()?;
        self.take_as_sink()
    }

    /// Moves the buffer out, with the receive that is filling it.
    fn take_as_sink(&mut self) -> Option<Sink> {
        assert!(self.loan.is_none());
        let buffer = mem::take(&mut self.buffer);
        self.requests.pop().map(|request| Sink::new(request, buffer))
    }
}
