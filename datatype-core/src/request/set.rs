//! Waiting for any or all of several requests.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::time::Duration;

use mpi::Tag;
use mpi::point_to_point::{Source, Status};
use mpi::request::{Request, Scope};

use super::owning::OwningRequest;
use crate::codec::{Codec, Fresh, MpiMessage};
use crate::error::Result;
use crate::ffi::{Claim, Peer};
use crate::message::MessageRequest;
use crate::transfer::{poll_for, receive_message};
use crate::view::ViewRequest;

/// A request of this crate or of the `mpi` crate, which a [`RequestSet`] can hold. The trait is sealed.
pub trait AnyRequest: Sized + sealed::Sealed {
    /// What it gives when it is complete: its value and status if it holds a value, else its status.
    type Output;

    /// The output, or else the request again.
    #[doc(hidden)]
    fn poll(self) -> Result<Result<Self::Output, Self>>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! any_request {
    ($([$($generics:tt)*] $type:ty => $output:ty, |$request:ident| $poll:expr;)+) => {$(
        impl<'a, S: Scope<'a>, $($generics)*> sealed::Sealed for $type {}

        impl<'a, S: Scope<'a>, $($generics)*> AnyRequest for $type {
            type Output = $output;

            fn poll(self) -> Result<Result<$output, Self>> {
                #[allow(unused_mut)]
                let mut $request = self;
                Ok($poll)
            }
        }
    )+};
}

any_request! {
    [] MessageRequest<'a, S> => Status, |request| request.test()?.ok_or(request);
    [] ViewRequest<'a, S> => Status, |request| request.test()?.ok_or(request);
    [D: ?Sized] Request<'a, D, S> => (&'a D, Status), |request| request.test_with_data().map(|(status, data)| (data, status));
    [V: 'a] OwningRequest<'a, V, S> => (V, Status), |request| match request.test()? {
        Some(_) => Ok(request.wait()?),
        None => Err(request),
    };
}

/// The pending receives of messages, each with its place.
type Claims = BTreeSet<(Claim, usize)>;

type Poll<'r, R> = Box<dyn FnMut(&Claims) -> Result<Option<R>> + 'r>;

struct Entry<'r, R> {
    /// In the order of pushing.
    place: usize,
    claim: Option<Claim>,
    poll: Poll<'r, R>,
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
/// drops its requests.
pub struct RequestSet<'r, R> {
    /// They are polled in turn, so none starves.
    pending: VecDeque<Entry<'r, R>>,
    claims: Claims,
    /// What a failed [`wait_all`](Self::wait_all) had collected.
    complete: Vec<(usize, R)>,
    pushed: usize,
}

impl<'r, R> RequestSet<'r, R> {
    /// An empty set.
    pub fn new() -> Self {
        Self { pending: VecDeque::new(), claims: Claims::new(), complete: Vec::new(), pushed: 0 }
    }

    /// Adds a request, and what to make of its output.
    pub fn push<Q: AnyRequest + 'r>(&mut self, request: Q, then: impl FnOnce(Q::Output) -> R + 'r) {
        let mut request = Some(request);
        let poll = move |_: &Claims| {
            let polled = request.take().expect("it leaves the set with its outcome").poll()?;
            Ok(polled.map_err(|pending| request = Some(pending)).ok())
        };
        self.add(None, poll, then);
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
        let (tag, place) = (tag.into(), self.pushed);
        // A bad tag gives its error when it is polled.
        let claim = Peer::source::<M>(&source, tag).ok().map(Peer::claim);
        let poll = move |claims: &Claims| {
            let (peer, codec) = (Peer::source::<M>(&source, tag)?, Codec::<M>::new()?);
            let is_claimed = |by| claims.range((by, 0)..(by, place)).next().is_some();
            let is_ours = |next: &Peer<'_>| !next.claims().into_iter().any(is_claimed);
            let (Some(next), mut value) = (peer.peek()?.filter(is_ours), None) else {
                return Ok(None);
            };
            let taken = next
                .probe::<false, _>(|message| receive_message(message, codec, Fresh(&mut value)))?;
            Ok(value.zip(taken.map(|((), status)| status)))
        };
        self.add(claim, poll, then);
    }

    fn add<O>(
        &mut self,
        claim: Option<Claim>,
        mut poll: impl FnMut(&Claims) -> Result<Option<O>> + 'r,
        then: impl FnOnce(O) -> R + 'r,
    ) {
        let mut then = Some(then);
        let poll =
            move |claims: &Claims| Ok(poll(claims)?.and_then(|output| Some(then.take()?(output))));
        self.keep(Entry { place: self.pushed, claim, poll: Box::new(poll) });
        self.pushed += 1;
    }

    fn keep(&mut self, entry: Entry<'r, R>) {
        self.claims.extend(entry.claim.map(|claim| (claim, entry.place)));
        self.pending.push_back(entry);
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
    pub fn wait_any(&mut self) -> Result<Option<R>> {
        self.wait_any_timeout(Duration::MAX)
    }

    /// As [`wait_any`](Self::wait_any), but also `None` after `timeout`, which may be zero.
    pub fn wait_any_timeout(&mut self, timeout: Duration) -> Result<Option<R>> {
        let next =
            self.complete.pop().map_or_else(|| self.next_complete(timeout), |kept| Ok(Some(kept)));
        Ok(next?.map(|(_, result)| result))
    }

    /// Waits for all, and gives their results in the order of pushing. After an error, the results
    /// so far stay in the set.
    pub fn wait_all(&mut self) -> Result<Vec<R>> {
        while let Some(next) = self.next_complete(Duration::MAX)? {
            self.complete.push(next);
        }
        self.complete.sort_by_key(|(place, _)| *place);
        Ok(self.complete.drain(..).map(|(_, result)| result).collect())
    }

    fn next_complete(&mut self, timeout: Duration) -> Result<Option<(usize, R)>> {
        if self.pending.is_empty() {
            return Ok(None);
        }
        poll_for(timeout, || {
            for _ in 0..self.pending.len() {
                let mut entry = self.pending.pop_front().expect("each is put back");
                if let Some(claim) = entry.claim {
                    self.claims.remove(&(claim, entry.place));
                }
                match (entry.poll)(&self.claims)? {
                    Some(result) => return Ok(Some((entry.place, result))),
                    None => self.keep(entry),
                }
            }
            Ok(None)
        })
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
