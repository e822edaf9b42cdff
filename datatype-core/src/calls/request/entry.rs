//! What a set holds: a request of any kind, or a message that is expected.

use std::collections::BTreeSet;

use mpi::point_to_point::Status;
use mpi::request::{Request, Scope};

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

    /// The output, or else the request again.
    #[doc(hidden)]
    fn poll(self) -> Result<Result<Self::Output, Self>>;

    /// The request again, unless it was a receive that could be withdrawn.
    #[doc(hidden)]
    fn withdraw(self) -> Option<Self> {
        Some(self)
    }
}

mod sealed {
    pub trait Sealed {}
}

impl<'a, S: Scope<'a>> sealed::Sealed for MessageRequest<'a, S> {}

impl<'a, S: Scope<'a>> AnyRequest for MessageRequest<'a, S> {
    type Output = Status;

    fn poll(mut self) -> Result<Result<Status, Self>> {
        Ok(self.test()?.ok_or(self))
    }
}

impl<'a, S: Scope<'a>> sealed::Sealed for ViewRequest<'a, S> {}

impl<'a, S: Scope<'a>> AnyRequest for ViewRequest<'a, S> {
    type Output = Status;

    fn poll(mut self) -> Result<Result<Status, Self>> {
        Ok(self.test()?.ok_or(self))
    }

    fn withdraw(mut self) -> Option<Self> {
        (!self.0.withdraw()).then_some(self)
    }
}

impl<'a, S: Scope<'a>, V: 'a> sealed::Sealed for OwningRequest<'a, V, S> {}

impl<'a, S: Scope<'a>, V: 'a> AnyRequest for OwningRequest<'a, V, S> {
    type Output = (V, Status);

    fn poll(mut self) -> Result<Result<(V, Status), Self>> {
        Ok(if self.test()?.is_some() { Ok(self.wait()?) } else { Err(self) })
    }

    fn withdraw(mut self) -> Option<Self> {
        (!self.0.pending.withdraw()).then_some(self)
    }
}

impl<'a, S: Scope<'a>, D: ?Sized> sealed::Sealed for Request<'a, D, S> {}

/// It does not tell whether it sends or receives, so it is never withdrawn.
impl<'a, S: Scope<'a>, D: ?Sized> AnyRequest for Request<'a, D, S> {
    type Output = (&'a D, Status);

    fn poll(self) -> Result<Result<(&'a D, Status), Self>> {
        // The first permit turns the lock on. An error here would drop the request, which aborts.
        _ = Permit::new::<Self>();
        Ok(MpiLock::around(|| self.test_with_data()).map(|(status, data)| (data, status)))
    }
}

/// An entry's number, in the order of pushing.
pub(super) type Place = usize;

/// The messages that a set expects.
pub(super) type Claims = BTreeSet<(Claim, Place)>;

/// Something that turns into an `R`. It is dropped once it has, or has failed or been withdrawn.
pub(super) trait Awaited<R> {
    fn poll(&mut self, claims: &Claims) -> Result<Option<R>>;

    /// Whether it was a receive whose message had not come.
    fn withdraw(&mut self) -> bool;
}

/// A request, and what to make of its output.
pub(super) struct Started<Q, F>(pub(super) Option<(Q, F)>);

impl<R, Q: AnyRequest, F: FnOnce(Q::Output) -> R> Awaited<R> for Started<Q, F> {
    fn poll(&mut self, _: &Claims) -> Result<Option<R>> {
        let (request, then) = self.0.take().expect("it leaves the set with its outcome");
        match request.poll()? {
            Ok(output) => return Ok(Some(then(output))),
            Err(pending) => self.0 = Some((pending, then)),
        }
        Ok(None)
    }

    fn withdraw(&mut self) -> bool {
        self.0 = self.0.take().and_then(|(request, then)| Some((request.withdraw()?, then)));
        self.0.is_none()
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
    let is_claimed_earlier = |by| claims.range((by, 0)..(by, place)).next().is_some();
    let is_ours = |next: &Peer<'_>| !next.claims().into_iter().any(is_claimed_earlier);
    let Some(next) = peer.peek()?.filter(is_ours) else { return Ok(None) };
    let mut value = None;
    let taken =
        next.probe::<false, _>(|message| receive_message(message, codec, Fresh(&mut value)))?;
    Ok(value.zip(taken.map(|((), status)| status)))
}
