//! Sending one message.

use std::fmt;

use mpi::Tag;
use mpi::point_to_point::{Destination, Source, Status};
use mpi::request::{Scope, StaticScope};

use super::receive::Receiver;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::engine::ffi::Peer;
use crate::engine::transfer::{self, Payload, Pending};
use crate::types::codec::{Codec, Fresh, MpiMessage, Sendable};

/// Sends of variable-length values, for every [`Destination`].
///
/// One value is one MPI message, which [`MessageSource`](crate::MessageSource) receives. Forms
/// without `_with_tag` use tag 0. A value that borrows arrives as its owned form: see [`Sendable`].
///
/// # Errors
/// If the tag is out of range, or the value cannot be encoded. Nothing is sent then.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// #[derive(MpiMessage)]
/// struct Atom { number: i32, fx: Vec<f64> }
///
/// mpi_datatype::run(|world| {
///     let next = world.process_at_rank((world.rank() + 1) % world.size());
///     let atom = Atom { number: 6, fx: vec![0.5; 11] };
///     let (arrived, _) = next.send_receive_message::<Atom>(&atom, &world.any_process())?;
///     assert_eq!(arrived.fx.len(), 11);
///     Ok(())
/// });
/// ```
pub trait MessageDestination: Destination {
    /// Sends `value`. Like `MPI_Send`, it may wait for the receiver.
    #[track_caller]
    fn send_message<M: Sendable + ?Sized>(&self, value: &M) -> Result<()> {
        let _watch = Watch::begin("send_message");
        self.send_message_with_tag(value, 0)
    }

    /// As [`send_message`](Self::send_message), with a tag.
    #[track_caller]
    fn send_message_with_tag<M: Sendable + ?Sized>(&self, value: &M, tag: Tag) -> Result<()> {
        let _watch = Watch::begin("send_message_with_tag");
        let peer = Peer::destination::<M>(self, tag)?;
        Codec::new()?.with_encoded(value, |encoded| transfer::send_encoded(peer, encoded))
    }

    /// Starts to send `value`, which stays borrowed until `scope` ends.
    #[track_caller]
    fn immediate_send_message<'a, S: Scope<'a>, M: Sendable + ?Sized>(
        &self,
        scope: S,
        value: &'a M,
    ) -> Result<MessageRequest<'a, S>> {
        let _watch = Watch::begin("immediate_send_message");
        self.immediate_send_message_with_tag(scope, value, 0)
    }

    /// As [`immediate_send_message`](Self::immediate_send_message), with a tag.
    #[track_caller]
    fn immediate_send_message_with_tag<'a, S: Scope<'a>, M: Sendable + ?Sized>(
        &self,
        scope: S,
        value: &'a M,
        tag: Tag,
    ) -> Result<MessageRequest<'a, S>> {
        let _watch = Watch::begin("immediate_send_message_with_tag");
        let peer = Peer::destination::<M>(self, tag)?;
        let payload = Payload::Encoded(Codec::new()?.encode(value)?);
        let synchronous = false;
        Pending::send(scope, peer, payload, synchronous).map(MessageRequest)
    }

    /// Sends `value` here while receiving from `source`, so that a ring of ranks cannot deadlock.
    #[track_caller]
    fn send_receive_message<R: MpiMessage>(
        &self,
        value: &(impl Sendable + ?Sized),
        source: &(impl Source + ?Sized),
    ) -> Result<(R, Status)> {
        let _watch = Watch::begin("send_receive_message");
        send_and_receive(self, value, 0, Receiver::new(source, None)?)
    }

    /// As [`send_receive_message`](Self::send_receive_message), with a tag for each direction.
    #[track_caller]
    fn send_receive_message_with_tags<R: MpiMessage>(
        &self,
        value: &(impl Sendable + ?Sized),
        send_tag: Tag,
        source: &(impl Source + ?Sized),
        receive_tag: Tag,
    ) -> Result<(R, Status)> {
        let _watch = Watch::begin("send_receive_message_with_tags");
        send_and_receive(self, value, send_tag, Receiver::new(source, Some(receive_tag))?)
    }

    /// As [`send_receive_message`](Self::send_receive_message), into an existing value.
    #[track_caller]
    fn send_receive_message_into<R: MpiMessage>(
        &self,
        value: &(impl Sendable + ?Sized),
        source: &(impl Source + ?Sized),
        target: &mut R,
    ) -> Result<Status> {
        let _watch = Watch::begin("send_receive_message_into");
        let receiver = Receiver::new(source, None)?;
        while_sending(self, value, 0, || receiver.wait_into(target))
    }

    /// As [`send_receive_message_into`](Self::send_receive_message_into), with a tag for each
    /// direction.
    #[track_caller]
    fn send_receive_message_into_with_tags<R: MpiMessage>(
        &self,
        value: &(impl Sendable + ?Sized),
        send_tag: Tag,
        source: &(impl Source + ?Sized),
        target: &mut R,
        receive_tag: Tag,
    ) -> Result<Status> {
        let _watch = Watch::begin("send_receive_message_into_with_tags");
        let receiver = Receiver::new(source, Some(receive_tag))?;
        while_sending(self, value, send_tag, || receiver.wait_into(target))
    }
}

impl<D: Destination + ?Sized> MessageDestination for D {}

fn send_and_receive<R: MpiMessage>(
    destination: &(impl Destination + ?Sized),
    value: &(impl Sendable + ?Sized),
    tag: Tag,
    receiver: Receiver<'_, R>,
) -> Result<(R, Status)> {
    Fresh::make(|fresh| while_sending(destination, value, tag, || receiver.wait_into(fresh)))
}

fn while_sending<M: Sendable + ?Sized, V>(
    destination: &(impl Destination + ?Sized),
    value: &M,
    tag: Tag,
    receive: impl FnOnce() -> Result<V>,
) -> Result<V> {
    let peer = Peer::destination::<M>(destination, tag)?;
    transfer::while_sending(peer, Payload::Encoded(Codec::new()?.encode(value)?), receive)
}

/// A message that is being sent. It owns the buffer that holds the message's small parts.
///
/// Dropping it waits for the send. Forgetting it aborts the program when its scope ends, as with
/// the `mpi` crate's requests.
#[must_use = "dropping a request waits for it at once"]
pub struct MessageRequest<'a, S: Scope<'a> = StaticScope>(Pending<'a, S>);

impl<'a, S: Scope<'a>> MessageRequest<'a, S> {
    /// Waits until the message has been sent.
    #[track_caller]
    pub fn wait(mut self) -> Result<Status> {
        let _watch = Watch::begin("MessageRequest::wait");
        self.0.wait()
    }

    /// The status if the message has been sent. It does not wait.
    pub fn test(&mut self) -> Result<Option<Status>> {
        self.0.test()
    }
}

impl<'a, S: Scope<'a>> fmt::Debug for MessageRequest<'a, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MessageRequest").field(&self.0).finish()
    }
}
