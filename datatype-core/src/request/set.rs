//! Waiting for any or all of several requests.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use mpi::Tag;
use mpi::point_to_point::{Source, Status};
use mpi::request::{Request, Scope};

use super::owning::OwningRequest;
use crate::codec::MpiMessage;
use crate::error::Result;
use crate::message::{MessageRequest, MessageSource};
use crate::transfer::poll_for;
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

type Poll<'r, R> = Box<dyn FnMut() -> Result<Option<R>> + 'r>;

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
    /// Each with its place in the order of pushing. They are polled in turn, so none starves.
    pending: VecDeque<(usize, Poll<'r, R>)>,
    /// What a failed [`wait_all`](Self::wait_all) had collected.
    complete: Vec<(usize, R)>,
    pushed: usize,
}

impl<'r, R> RequestSet<'r, R> {
    /// An empty set.
    pub fn new() -> Self {
        Self { pending: VecDeque::new(), complete: Vec::new(), pushed: 0 }
    }

    /// Adds a request, and what to make of its output.
    pub fn push<Q: AnyRequest + 'r>(&mut self, request: Q, then: impl FnOnce(Q::Output) -> R + 'r) {
        let mut request = Some(request);
        let poll = move || {
            let polled = request.take().expect("it leaves the set with its outcome").poll()?;
            Ok(polled.map_err(|pending| request = Some(pending)).ok())
        };
        self.add(poll, then);
    }

    /// Adds the next message from `source` with `tag`, or with any if there is none.
    ///
    /// A message has no known size, so nothing is posted: it is received only while this rank waits
    /// on the set, and its sender may wait until then.
    pub fn push_message<M: MpiMessage>(
        &mut self,
        source: impl Source + 'r,
        tag: impl Into<Option<Tag>>,
        then: impl FnOnce((M, Status)) -> R + 'r,
    ) {
        let tag = tag.into();
        self.add(move || source.try_receive_message(tag, Duration::ZERO), then);
    }

    fn add<O>(
        &mut self,
        mut poll: impl FnMut() -> Result<Option<O>> + 'r,
        then: impl FnOnce(O) -> R + 'r,
    ) {
        let mut then = Some(then);
        let poll = move || Ok(poll()?.and_then(|output| Some(then.take()?(output))));
        self.pending.push_back((self.pushed, Box::new(poll)));
        self.pushed += 1;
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
                let (place, mut poll) = self.pending.pop_front().expect("each is put back");
                match poll()? {
                    Some(result) => return Ok(Some((place, result))),
                    None => self.pending.push_back((place, poll)),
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
