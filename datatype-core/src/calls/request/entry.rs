//! What a set holds: a request of any kind, or a message that is expected.

use std::collections::BTreeSet;

use mpi::point_to_point::Status;
use mpi::request::{Request, Scope};

use self::sealed::Polled;
use super::owning::OwningRequest;
use crate::base::error::Result;
use crate::calls::message::MessageRequest;
use crate::calls::view::ViewRequest;
use crate::engine::ffi::{Claim, Peer};
use crate::engine::transfer::receive_message;
use crate::runtime::ffi::{MpiLock, Permit};
use crate::types::codec::{Codec, Fresh, MpiMessage};

/// A request of this crate or of the `mpi` crate, which a [`RequestSet`](crate::RequestSet) can
/// hold. The trait is sealed.
pub trait AnyRequest: Sized + sealed::Sealed {
    /// What it gives when it is complete: its value and status if it holds a value, else its status.
    type Output;

    /// Tests it once, without waiting.
    #[doc(hidden)]
    fn poll(self) -> Result<Polled<Self::Output, Self>>;

    /// The request again, unless it was a receive that could be withdrawn.
    #[doc(hidden)]
    fn withdraw(self) -> Option<Self> {
        Some(self)
    }
}

mod sealed {
    pub trait Sealed {}

    pub enum Polled<Output, Request> {
        Complete(Output),
        Pending(Request),
    }
}

impl<'a, S: Scope<'a>> sealed::Sealed for MessageRequest<'a, S> {}

impl<'a, S: Scope<'a>> AnyRequest for MessageRequest<'a, S> {
    type Output = Status;

    fn poll(mut self) -> Result<Polled<Status, Self>> {
        Ok(self.test()?.map_or(Polled::Pending(self), Polled::Complete))
    }
}

impl<'a, S: Scope<'a>> sealed::Sealed for ViewRequest<'a, S> {}

impl<'a, S: Scope<'a>> AnyRequest for ViewRequest<'a, S> {
    type Output = Status;

    fn poll(mut self) -> Result<Polled<Status, Self>> {
        Ok(self.test()?.map_or(Polled::Pending(self), Polled::Complete))
    }

    fn withdraw(mut self) -> Option<Self> {
        (!self.0.withdraw()).then_some(self)
    }
}

impl<'a, S: Scope<'a>, V: 'a> sealed::Sealed for OwningRequest<'a, V, S> {}

impl<'a, S: Scope<'a>, V: 'a> AnyRequest for OwningRequest<'a, V, S> {
    type Output = (V, Status);

    fn poll(mut self) -> Result<Polled<Self::Output, Self>> {
        Ok(if self.test()?.is_some() {
            Polled::Complete(self.wait()?)
        } else {
            Polled::Pending(self)
        })
    }

    fn withdraw(mut self) -> Option<Self> {
        (!self.0.pending.withdraw()).then_some(self)
    }
}

impl<'a, S: Scope<'a>, D: ?Sized> sealed::Sealed for Request<'a, D, S> {}

/// It does not tell whether it sends or receives, so it is never withdrawn.
impl<'a, S: Scope<'a>, D: ?Sized> AnyRequest for Request<'a, D, S> {
    type Output = (&'a D, Status);

    fn poll(self) -> Result<Polled<Self::Output, Self>> {
        // The first permit turns the lock on. An error here would drop the request, which aborts.
        _ = Permit::new::<Self>();
        Ok(match MpiLock::around(|| self.test_with_data()) {
            Ok((status, data)) => Polled::Complete((data, status)),
            Err(request) => Polled::Pending(request),
        })
    }
}

/// An entry's number, in the order of pushing.
pub(super) type Place = usize;

/// The source and tag of each message that a set expects, with the entry that expects it.
#[derive(Default)]
pub(super) struct Claims(BTreeSet<(Claim, Place)>);

impl Claims {
    pub(super) fn insert(&mut self, claim: Claim, place: Place) {
        self.0.insert((claim, place));
    }

    pub(super) fn remove(&mut self, claim: Claim, place: Place) {
        self.0.remove(&(claim, place));
    }

    /// Whether an entry that was pushed before `place` has this claim.
    fn is_made_before(&self, claim: Claim, place: Place) -> bool {
        self.0.range((claim, 0)..(claim, place)).next().is_some()
    }
}

/// Something that turns into an `R`. It is dropped once it has, or has failed or been withdrawn.
pub(super) trait Awaited<R> {
    fn poll(&mut self, claims: &Claims) -> Result<Option<R>>;

    /// Whether it was a receive whose message had not come.
    fn withdraw(&mut self) -> bool;
}

/// A request, and what to make of its output.
pub(super) struct Started<Q, F> {
    pub(super) request: Q,
    pub(super) then: F,
}

/// Polling takes a request by value, so it leaves `None` once the request has ended.
impl<R, Q: AnyRequest, F: FnOnce(Q::Output) -> R> Awaited<R> for Option<Started<Q, F>> {
    fn poll(&mut self, _: &Claims) -> Result<Option<R>> {
        let Started { request, then } = self.take().expect("it leaves the set with its outcome");
        match request.poll()? {
            Polled::Complete(output) => Ok(Some(then(output))),
            Polled::Pending(request) => {
                *self = Some(Started { request, then });
                Ok(None)
            }
        }
    }

    fn withdraw(&mut self) -> bool {
        if let Some(Started { request, then }) = self.take() {
            *self = request.withdraw().map(|request| Started { request, then });
        }
        self.is_none()
    }
}

/// A message, and how to look for it. Nothing is posted, so there is nothing to undo.
pub(super) struct Expected<F>(pub(super) F);

impl<R, F: FnMut(&Claims) -> Result<Option<R>>> Awaited<R> for Expected<F> {
    fn poll(&mut self, claims: &Claims) -> Result<Option<R>> {
        self.0(claims)
    }

    fn withdraw(&mut self) -> bool {
        true
    }
}

/// The next message from `peer`, if it has come and no entry before `place` expects it.
pub(super) fn take_message<M: MpiMessage>(
    peer: Peer<'_>,
    place: Place,
    claims: &Claims,
) -> Result<Option<(M, Status)>> {
    let codec = Codec::<M>::new()?;
    let is_claimed_earlier = |claim| claims.is_made_before(claim, place);
    let is_ours = |next: &Peer<'_>| !next.claims().into_iter().any(is_claimed_earlier);
    let Some(next) = peer.peek()?.filter(is_ours) else { return Ok(None) };
    let mut value = None;
    let taken =
        next.probe::<false, _>(|message| receive_message(message, codec, Fresh(&mut value)))?;
    Ok(value.zip(taken.map(|((), status)| status)))
}
