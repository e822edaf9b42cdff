//! Waiting for any or all of several requests.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::time::Duration;

use mpi::Tag;
use mpi::point_to_point::{Source, Status};

use super::entry::{AnyRequest, Awaited, Claims, Expected, Place, Started, take_message};
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::engine::ffi::{Claim, Peer};
use crate::engine::transfer::poll_for;
use crate::types::codec::MpiMessage;

/// After so many polls in turn, the likeliest entries are polled again.
const POLLS_BETWEEN_GUESSES: usize = 16;

struct Entry<'r, R> {
    /// The source and tag, if it expects a message.
    claim: Option<Claim>,
    awaited: Box<dyn Awaited<R> + 'r>,
}

/// What an entry has turned into.
struct Complete<R> {
    place: Place,
    result: R,
}

/// Sends and receives of any kinds, each of which turns into an `R` as it completes.
///
/// ```
/// use mpi_datatype::RequestSet;
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
///     let (this, mut rows) = (world.this_process(), [[0.0; 2]; 3]);
///     mpi_datatype::scope(|scope| {
///         let mut set = RequestSet::new();
///         for (tag, row) in (0..).zip(&mut rows) {
///             set.push(this.start_receive_view(scope, row, tag)?, |(row, _)| row);
///         }
///         for tag in [2, 1, 0] {
///             this.send_view_with_tag(&[f64::from(tag); 2], tag)?;
///             let row = set.wait_any()?.expect("one is left");
///             assert_eq!(*row, [f64::from(tag); 2]);
///         }
///         Ok(())
///     })
/// });
/// ```
///
/// A request that fails leaves the set and gives its error, and the others go on. Dropping the set
/// drops its requests, so [`cancel`](Self::cancel) it first if a sender may never come.
pub struct RequestSet<'r, R> {
    pending: BTreeMap<Place, Entry<'r, R>>,
    /// The order of polling. An entry goes to the back when it is polled, so none starves.
    /// It may still name entries that have left.
    turns: VecDeque<Place>,
    /// The entry that left last. Requests tend to complete in the order of pushing or its reverse,
    /// so its neighbours are the likeliest to be next.
    latest: Place,
    claims: Claims,
    /// What a failed [`wait_all`](Self::wait_all) had collected.
    complete: Vec<Complete<R>>,
    pushed: usize,
}

impl<'r, R> RequestSet<'r, R> {
    /// An empty set.
    pub fn new() -> Self {
        Self {
            pending: BTreeMap::new(),
            turns: VecDeque::new(),
            latest: 0,
            claims: Claims::default(),
            complete: Vec::new(),
            pushed: 0,
        }
    }

    /// Adds a request, and what to make of its output.
    pub fn push<Q: AnyRequest + 'r>(&mut self, request: Q, then: impl FnOnce(Q::Output) -> R + 'r) {
        self.add(None, Some(Started { request, then }));
    }

    /// Adds the next message from `source` with `tag`, or with any if there is none.
    ///
    /// A message has no known size, so nothing is posted: it is received only while this rank waits
    /// on the set, and its sender may wait until then. Of the set's receives that a message matches,
    /// the first that was added gets it.
    pub fn push_message<M: MpiMessage>(
        &mut self,
        source: impl Source + 'r,
        tag: impl Into<Option<Tag>>,
        then: impl FnOnce((M, Status)) -> R + 'r,
    ) {
        let tag = tag.into();
        // A bad tag gives its error when it is polled.
        let claim = Peer::source::<M>(&source, tag).ok().map(Peer::claim);
        let place = self.pushed;
        let mut then = Some(then);
        let look = move |claims: &Claims| {
            let message = take_message(Peer::source::<M>(&source, tag)?, place, claims)?;
            Ok(message.and_then(|message| Some(then.take()?(message))))
        };
        self.add(claim, Expected(look));
    }

    fn add(&mut self, claim: Option<Claim>, awaited: impl Awaited<R> + 'r) {
        self.keep(self.pushed, Entry { claim, awaited: Box::new(awaited) });
        self.turns.push_back(self.pushed);
        self.pushed += 1;
    }

    fn keep(&mut self, place: Place, entry: Entry<'r, R>) {
        if let Some(claim) = entry.claim {
            self.claims.insert(claim, place);
        }
        self.pending.insert(place, entry);
    }

    fn take(&mut self, place: Place) -> Option<Entry<'r, R>> {
        let entry = self.pending.remove(&place)?;
        if let Some(claim) = entry.claim {
            self.claims.remove(claim, place);
        }
        Some(entry)
    }

    /// How many results are still to be had.
    pub fn len(&self) -> usize {
        self.pending.len() + self.complete.len()
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for the next to complete. `None` if the set is empty.
    #[track_caller]
    pub fn wait_any(&mut self) -> Result<Option<R>> {
        let _watch = Watch::begin("RequestSet::wait_any");
        self.wait_any_timeout(Duration::MAX)
    }

    /// As [`wait_any`](Self::wait_any), but also `None` after `timeout`, which may be zero.
    #[track_caller]
    pub fn wait_any_timeout(&mut self, timeout: Duration) -> Result<Option<R>> {
        let _watch = Watch::begin("RequestSet::wait_any_timeout");
        let next = match self.complete.pop() {
            Some(kept) => Some(kept),
            None => self.next_complete(timeout)?,
        };
        Ok(next.map(|complete| complete.result))
    }

    /// Waits for all, and gives their results in the order of pushing. After an error, the results
    /// so far stay in the set.
    #[track_caller]
    pub fn wait_all(&mut self) -> Result<Vec<R>> {
        let _watch = Watch::begin("RequestSet::wait_all");
        while let Some(next) = self.next_complete(Duration::MAX)? {
            self.complete.push(next);
        }
        self.complete.sort_by_key(|complete| complete.place);
        Ok(self.complete.drain(..).map(|complete| complete.result).collect())
    }

    /// Withdraws the expected messages, and every receive whose message has not come, and tells how
    /// many those were. They give no result, and a late message is left for another receive.
    ///
    /// The rest stay in the set, to be waited for: receives whose message has come, the requests of
    /// the `mpi` crate, and sends, which MPI cannot take back.
    #[track_caller]
    pub fn cancel(&mut self) -> usize {
        let _call = Watch::begin("RequestSet::cancel");
        let mut withdrawn = 0;
        for place in Vec::from_iter(self.pending.keys().copied()) {
            let mut entry = self.take(place).expect("it is pending");
            if entry.awaited.withdraw() {
                withdrawn += 1;
            } else {
                self.keep(place, entry);
            }
        }
        self.turns.retain(|place| self.pending.contains_key(place));
        withdrawn
    }

    fn next_complete(&mut self, timeout: Duration) -> Result<Option<Complete<R>>> {
        if self.pending.is_empty() {
            self.turns.clear();
            return Ok(None);
        }
        poll_for(timeout, || self.poll_each())
    }

    /// Polls every entry, or until one is complete.
    fn poll_each(&mut self) -> Result<Option<Complete<R>>> {
        let mut polled = 0;
        for _ in 0..self.turns.len() {
            let place = self.turns.pop_front().expect("it has this length");
            if !self.pending.contains_key(&place) {
                continue;
            }
            self.turns.push_back(place);
            if let Some(complete) = self.poll(place)? {
                return Ok(Some(complete));
            }
            if polled % POLLS_BETWEEN_GUESSES == 0
                && let Some(complete) = self.poll_likeliest()?
            {
                return Ok(Some(complete));
            }
            polled += 1;
        }
        Ok(None)
    }

    /// Polls the entries on either side of the [`latest`](Self::latest).
    fn poll_likeliest(&mut self) -> Result<Option<Complete<R>>> {
        let after = self.pending.range(self.latest..).next().map(|(&place, _)| place);
        let before = self.pending.range(..self.latest).next_back().map(|(&place, _)| place);
        for place in after.into_iter().chain(before) {
            if let Some(complete) = self.poll(place)? {
                return Ok(Some(complete));
            }
        }
        Ok(None)
    }

    /// The entry is out of the set meanwhile, so that it is gone if it fails or its closure panics.
    fn poll(&mut self, place: Place) -> Result<Option<Complete<R>>> {
        let Some(mut entry) = self.take(place) else { return Ok(None) };
        let result = entry.awaited.poll(&self.claims)?;
        match result {
            Some(_) => self.latest = place,
            None => self.keep(place, entry),
        }
        Ok(result.map(|result| Complete { place, result }))
    }
}

impl<R> Default for RequestSet<'_, R> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R> fmt::Debug for RequestSet<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestSet").field("len", &self.len()).finish()
    }
}
