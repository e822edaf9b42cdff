//! One step of a courier while it runs. It has its load fill and read frames, whatever carries them.

use mpi::Rank;

use super::frame::{Body, HEADER_BYTES, Header, REASON_BYTES};
use super::load::{Consignment, Load, Piece};
use crate::base::error::{ArgumentKind, Error, Result};
use crate::base::memory::{Byte, Scratch, as_bytes};
use crate::base::watch::{count_received, count_sent};
use crate::engine::collective::HeldPanic;
use crate::engine::ffi::Comm;
use crate::types::layout::Fingerprint;

/// How far a step has come with what it sends on one link.
pub(super) struct Departure {
    link: usize,
    total: usize,
    sent: usize,
    /// All the bytes, if they cannot be packed a frame at a time.
    staged: Option<Scratch>,
}

impl Departure {
    /// The size of a frame that holds it all.
    pub(super) fn frame_bytes(&self) -> usize {
        HEADER_BYTES + self.total.max(REASON_BYTES)
    }

    /// Once a frame has been written, whether that was the last.
    pub(super) fn is_complete(&self) -> bool {
        self.sent == self.total
    }
}

/// How far a step has come with what it receives on one link.
pub(super) struct Arrival {
    link: usize,
    source: Rank,
    received: usize,
    fragments: Vec<u8>,
}

impl Arrival {
    pub(super) fn new(link: usize, source: Rank) -> Self {
        Self { link, source, received: 0, fragments: Vec::new() }
    }
}

/// What a frame says of those after it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sequel {
    MoreInThisStep,
    NextStep,
    Nothing,
}

pub(super) struct Trip<'a> {
    pub(super) comm: Comm<'a>,
    consignment: Consignment,
    key: u64,
    /// Or else what to tell the neighbours.
    load: Result<&'a mut dyn Load>,
    /// The first failure. A step goes on after one, so that no neighbour is left waiting.
    outcome: Result<()>,
    panic: &'a mut HeldPanic,
}

impl<'a> Trip<'a> {
    pub(super) fn new(
        comm: Comm<'a>,
        consignment: Consignment,
        load: Result<&'a mut dyn Load>,
        panic: &'a mut HeldPanic,
    ) -> Self {
        let key = Fingerprint::new().name(consignment.call).word(consignment.subject).finish();
        let outcome = load.as_ref().map(drop).map_err(Error::clone);
        Self { comm, consignment, key, load, outcome, panic }
    }

    pub(super) fn outcome(self) -> Result<()> {
        self.outcome
    }

    /// Keeps any error for the outcome.
    #[inline]
    pub(super) fn note<V>(&mut self, result: Result<V>) -> Option<V> {
        result.map_err(|error| self.fail(error)).ok()
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        if self.outcome.is_ok() {
            self.outcome = Err(error);
        }
    }

    #[cold]
    pub(super) fn deserted_by(&mut self, rank: Rank) {
        let reason = "it has dropped its `Domain`; make the same calls on all ranks".to_owned();
        self.fail(Error::PeerFailed { rank, reason });
    }

    /// `None` if there is no load, as after it has panicked.
    #[inline]
    fn with_load<V>(&mut self, work: impl FnOnce(&mut dyn Load) -> V) -> Option<V> {
        let load = self.load.as_mut().ok()?;
        match self.panic.catch(|| Ok(work(&mut **load))) {
            Ok(value) => Some(value),
            Err(error) => {
                self.fail(error.clone());
                self.load = Err(error);
                None
            }
        }
    }

    /// Has the load do something that this rank alone depends on, unless the step has failed.
    #[inline]
    fn deliver(&mut self, work: impl FnOnce(&mut dyn Load) -> Result<()>) {
        if self.outcome.is_ok()
            && let Some(result) = self.with_load(work)
        {
            self.note(result);
        }
    }

    pub(super) fn meanwhile(&mut self) {
        self.deliver(|load| load.meanwhile());
    }

    pub(super) fn departure(&mut self, link: usize) -> Departure {
        let total = self.with_load(|load| load.bytes_for(link)).unwrap_or(0);
        Departure { link, total, sent: 0, staged: None }
    }

    /// Fills the next frame, and gives its length.
    pub(super) fn write(&mut self, departure: &mut Departure, frame: &mut [Byte]) -> usize {
        let Departure { link, total, sent, .. } = *departure;
        let room = &mut frame[HEADER_BYTES..];
        let item_bytes = self.consignment.item_bytes;
        let mut body = Body::Items;
        let mut body_bytes = (total - sent).min(room.len());
        if total > room.len() && item_bytes > room.len() {
            body = Body::Fragment;
            let staged = departure.staged.get_or_insert_with(|| {
                let mut staged = Scratch::new(total);
                self.with_load(|load| load.pack(link, 0, &mut staged));
                staged
            });
            if self.load.is_ok() {
                room[..body_bytes].copy_from_slice(&staged[sent..sent + body_bytes]);
            }
        } else if body_bytes > 0 {
            if sent + body_bytes < total {
                body_bytes -= body_bytes % item_bytes;
            }
            self.with_load(|load| load.pack(link, sent, &mut room[..body_bytes]));
        }
        departure.sent += body_bytes;
        count_sent(body_bytes);
        if let Err(error) = &self.load {
            departure.sent = total;
            body = Body::Reason;
            // A load that has panicked leaves items whose padding it has not cleared.
            room[..body_bytes].fill(Byte::new(0));
            body_bytes = write_reason(error, room);
        }
        Header { body, body_bytes, total_bytes: total, key: self.key }.write(frame)
    }

    /// Takes the next frame. One that is not for this step is discarded, as is the rest of its step.
    pub(super) fn read(&mut self, arrival: &mut Arrival, frame: &[u8]) -> Sequel {
        let Arrival { link, source, received: offset, .. } = *arrival;
        let Header { body, body_bytes, total_bytes: total, key } = Header::read(frame);
        let bytes = &frame[HEADER_BYTES..][..body_bytes];
        arrival.received += body_bytes;
        count_received(body_bytes);
        let is_last = arrival.received == total;
        match body {
            Body::Farewell => {
                self.deserted_by(source);
                return Sequel::Nothing;
            }
            Body::Reason => {
                let reason = String::from_utf8_lossy(bytes).into_owned();
                self.fail(Error::PeerFailed { rank: source, reason });
                return Sequel::NextStep;
            }
            _ if key != self.key => self.fail(self.mismatch(source)),
            Body::Items => {
                self.deliver(|load| load.unpack(Piece { link, source, offset, total, bytes }));
            }
            Body::Fragment => {
                arrival.fragments.extend_from_slice(bytes);
                if is_last {
                    let whole = Piece { link, source, offset: 0, total, bytes: &arrival.fragments };
                    self.deliver(|load| load.unpack(whole));
                }
            }
        }
        if is_last { Sequel::NextStep } else { Sequel::MoreInThisStep }
    }

    #[cold]
    fn mismatch(&self, source: Rank) -> Error {
        ArgumentKind::RanksDiffer.error(format!(
            "`{}` on rank {} has met another call or a different type on rank {source}; make the \
             same calls in the same order on all ranks, with the same definition of the type",
            self.consignment.call,
            self.comm.rank()
        ))
    }
}

#[cold]
fn write_reason(error: &Error, room: &mut [Byte]) -> usize {
    let reason = error.to_string();
    let len = reason.len().min(REASON_BYTES);
    room[..len].copy_from_slice(as_bytes(&reason.as_bytes()[..len]));
    len
}
