//! Sending one message.

use std::fmt;

use mpi::Tag;
use mpi::point_to_point::{Destination, Source, Status};
use mpi::request::{self, Scope, StaticScope};

use super::receive::Receiver;
use super::transport::Outgoing;
use crate::codec::{Codec, Encoded, MpiMessage};
use crate::error::Result;
use crate::raw::{Peer, Pending, Region, Session};

/// Sends of variable-length values, for every [`Destination`].
///
/// One value is one MPI message, which [`MessageSource`](crate::MessageSource) receives. Forms
/// without `_with_tag` use tag 0.
///
/// # Errors
/// If the tag is out of range, or the value cannot be encoded. Nothing is sent then.
///
/// ```no_run
/// use mpi_datatype::mpi::{self, traits::*};
/// use mpi_datatype::prelude::*;
///
/// #[derive(MpiMessage)]
/// struct Atom { number: i32, fx: Vec<f64> }
///
/// let universe = mpi::initialize().unwrap();
/// let world = universe.world();
/// world.process_at_rank(1).send_message(&Atom { number: 6, fx: vec![0.5; 11] })?;
/// # Ok::<(), mpi_datatype::Error>(())
/// ```
pub trait MessageDestination: Destination {
    /// Sends `value`. Like `MPI_Send`, it may wait for the receiver.
    fn send_message<M: MpiMessage + ?Sized>(&self, value: &M) -> Result<()> {
        self.send_message_with_tag(value, 0)
    }

    /// As [`send_message`](Self::send_message), with a tag.
    fn send_message_with_tag<M: MpiMessage + ?Sized>(&self, value: &M, tag: Tag) -> Result<()> {
        let peer = Peer::destination::<M>(self, tag)?;
        // SAFETY: each region is in `encoded` or in the `Outgoing`, which outlive the send.
        Codec::new()?.with_encoded(value, |encoded| unsafe {
            match encoded.whole() {
                Some(whole) => peer.send(&Region::bytes(peer.session, whole)?),
                None => peer.send(&Outgoing::new(peer.session, encoded)?.region),
            }
        })
    }

    /// Starts to send `value`, which stays borrowed until `scope` ends.
    fn immediate_send_message<'a, S: Scope<'a>, M: MpiMessage + ?Sized>(
        &self,
        scope: S,
        value: &'a M,
    ) -> Result<MessageRequest<'a, S>> {
        self.immediate_send_message_with_tag(scope, value, 0)
    }

    /// As [`immediate_send_message`](Self::immediate_send_message), with a tag.
    fn immediate_send_message_with_tag<'a, S: Scope<'a>, M: MpiMessage + ?Sized>(
        &self,
        scope: S,
        value: &'a M,
        tag: Tag,
    ) -> Result<MessageRequest<'a, S>> {
        let peer = Peer::destination::<M>(self, tag)?;
        let encoded = Codec::new()?.encode(value)?;
        let outgoing = Outgoing::new(peer.session, &encoded)?;
        // SAFETY: the region is in `value`, which the scope keeps borrowed, and on the heap of
        // `encoded` or `outgoing`, which the request keeps.
        let request = unsafe { peer.start_send(&outgoing.region) }?;
        Ok(MessageRequest(Pending::new(scope, request, (encoded, outgoing))))
    }

    /// Sends `value` here while receiving from `source`, so that a ring of ranks cannot deadlock.
    fn send_receive_message<R: MpiMessage>(
        &self,
        value: &(impl MpiMessage + ?Sized),
        source: &(impl Source + ?Sized),
    ) -> Result<(R, Status)> {
        while_sending(self, value, 0, Receiver::new(source, None)?, Receiver::wait)
    }

    /// As [`send_receive_message`](Self::send_receive_message), with a tag for each direction.
    fn send_receive_message_with_tags<R: MpiMessage>(
        &self,
        value: &(impl MpiMessage + ?Sized),
        send_tag: Tag,
        source: &(impl Source + ?Sized),
        receive_tag: Tag,
    ) -> Result<(R, Status)> {
        while_sending(
            self,
            value,
            send_tag,
            Receiver::new(source, Some(receive_tag))?,
            Receiver::wait,
        )
    }

    /// As [`send_receive_message`](Self::send_receive_message), into an existing value.
    fn send_receive_message_into<R: MpiMessage>(
        &self,
        value: &(impl MpiMessage + ?Sized),
        source: &(impl Source + ?Sized),
        target: &mut R,
    ) -> Result<Status> {
        while_sending(self, value, 0, Receiver::new(source, None)?, |receiver| {
            receiver.wait_into(target)
        })
    }

    /// As [`send_receive_message_into`](Self::send_receive_message_into), with a tag for each
    /// direction.
    fn send_receive_message_into_with_tags<R: MpiMessage>(
        &self,
        value: &(impl MpiMessage + ?Sized),
        send_tag: Tag,
        source: &(impl Source + ?Sized),
        target: &mut R,
        receive_tag: Tag,
    ) -> Result<Status> {
        let receiver = Receiver::new(source, Some(receive_tag))?;
        while_sending(self, value, send_tag, receiver, |receiver| receiver.wait_into(target))
    }
}

impl<D: Destination + ?Sized> MessageDestination for D {}

fn while_sending<'c, R, V>(
    destination: &(impl Destination + ?Sized),
    value: &(impl MpiMessage + ?Sized),
    tag: Tag,
    receiver: Receiver<'c, R>,
    receive: impl FnOnce(&Receiver<'c, R>) -> Result<V>,
) -> Result<V> {
    request::scope(|scope| {
        let sending = destination.immediate_send_message_with_tag(scope, value, tag)?;
        let received = receive(&receiver);
        sending.wait().and(received)
    })
}

/// A message that is being sent. It owns the buffer that holds the message's small parts.
///
/// Dropping it waits for the send. Forgetting it aborts the program when its scope ends, as with
/// the `mpi` crate's requests.
#[must_use = "dropping a request waits for it at once"]
pub struct MessageRequest<'a, S: Scope<'a> = StaticScope>(Pending<'a, S, (Encoded<'a>, Outgoing)>);

impl<'a, S: Scope<'a>> MessageRequest<'a, S> {
    /// Waits until the message has been sent.
    pub fn wait(mut self) -> Result<Status> {
        self.0.request.wait(Session::enter::<Self>()?)
    }

    /// The status if the message has been sent. It does not wait.
    pub fn test(&mut self) -> Result<Option<Status>> {
        self.0.request.test(Session::enter::<Self>()?)
    }
}

impl<'a, S: Scope<'a>> fmt::Debug for MessageRequest<'a, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MessageRequest").field("bytes", &self.0.kept.0.len()).finish()
    }
}
