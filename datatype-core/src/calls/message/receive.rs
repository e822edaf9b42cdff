//! Receiving one message.

use std::time::Duration;

use mpi::Tag;
use mpi::point_to_point::{Source, Status};

use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::calls::flexible::Flexible;
use crate::engine::ffi::Peer;
use crate::engine::transfer::{poll_for, receive_message};
use crate::types::codec::{Codec, Fresh, MpiMessage, Target};
use crate::types::datatype::MpiDatatype;

/// Receives of variable-length values, for every [`Source`].
///
/// The receiver needs no length in advance. Forms without `_with_tag` accept any tag. Several threads
/// can receive from one source.
///
/// # Errors
/// [`Error::Receive`](crate::Error::Receive) if the message is not a valid value of the type. That
/// message is consumed, and the next receive gets the next one.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// mpi_datatype::run(|world| {
/// # let _sending = world.this_process().start_send_message(mpi_datatype::mpi::request::StaticScope, vec!["word"], 0)?;
///     let (words, status) = world.any_process().receive_message::<Vec<String>>()?;
///     println!("{} words from rank {}", words.len(), status.source_rank());
///     Ok(())
/// });
/// ```
pub trait MessageSource: Source {
    /// Waits for a message, and returns its value.
    #[track_caller]
    fn receive_message<M: MpiMessage>(&self) -> Result<(M, Status)> {
        let _watch = Watch::begin("receive_message");
        Receiver::new(self, None)?.wait()
    }

    /// As [`receive_message`](Self::receive_message), for one tag.
    #[track_caller]
    fn receive_message_with_tag<M: MpiMessage>(&self, tag: Tag) -> Result<(M, Status)> {
        let _watch = Watch::begin("receive_message_with_tag");
        Receiver::new(self, Some(tag))?.wait()
    }

    /// Waits for a message, and stores it in `target`, whose allocations it reuses.
    ///
    /// After an error `target` is a valid value, but may be partly overwritten or emptied.
    #[track_caller]
    fn receive_message_into<M: MpiMessage>(&self, target: &mut M) -> Result<Status> {
        let _watch = Watch::begin("receive_message_into");
        Receiver::new(self, None)?.wait_into(target)
    }

    /// As [`receive_message_into`](Self::receive_message_into), for one tag.
    #[track_caller]
    fn receive_message_into_with_tag<M: MpiMessage>(
        &self,
        target: &mut M,
        tag: Tag,
    ) -> Result<Status> {
        let _watch = Watch::begin("receive_message_into_with_tag");
        Receiver::new(self, Some(tag))?.wait_into(target)
    }

    /// Receives a message with `tag`, or any if there is none, unless `timeout` passes before one
    /// begins to arrive. With a timeout of zero it polls.
    #[track_caller]
    fn try_receive_message<M: MpiMessage>(
        &self,
        tag: impl Into<Option<Tag>>,
        timeout: Duration,
    ) -> Result<Option<(M, Status)>> {
        let _watch = Watch::begin("try_receive_message");
        let receiver = Receiver::new(self, tag.into())?;
        poll_for(timeout, || receiver.poll())
    }

    /// As [`try_receive_message`](Self::try_receive_message), into an existing value.
    #[track_caller]
    fn try_receive_message_into<M: MpiMessage>(
        &self,
        target: &mut M,
        tag: impl Into<Option<Tag>>,
        timeout: Duration,
    ) -> Result<Option<Status>> {
        let _watch = Watch::begin("try_receive_message_into");
        let receiver = Receiver::new(self, tag.into())?;
        poll_for(timeout, || receiver.poll_into(&mut *target))
    }

    /// Waits for a header and any number of items, sent as a [`Flexible`] or by another language.
    ///
    /// There is no envelope, so it checks the length and the values, but cannot check the type.
    #[track_caller]
    fn receive_flexible<H: MpiDatatype, T: MpiDatatype>(&self) -> Result<(Flexible<H, T>, Status)> {
        let _watch = Watch::begin("receive_flexible");
        Flexible::receive(Peer::source::<Flexible<H, T>>(self, None)?)
    }

    /// As [`receive_flexible`](Self::receive_flexible), for one tag.
    #[track_caller]
    fn receive_flexible_with_tag<H: MpiDatatype, T: MpiDatatype>(
        &self,
        tag: Tag,
    ) -> Result<(Flexible<H, T>, Status)> {
        let _watch = Watch::begin("receive_flexible_with_tag");
        Flexible::receive(Peer::source::<Flexible<H, T>>(self, Some(tag))?)
    }
}

impl<S: Source + ?Sized> MessageSource for S {}

/// A receive whose arguments have been accepted, before any message is touched.
pub(super) struct Receiver<'c, M> {
    peer: Peer<'c>,
    codec: Codec<M>,
}

impl<'c, M: MpiMessage> Receiver<'c, M> {
    #[inline]
    pub(super) fn new(source: &'c (impl Source + ?Sized), tag: Option<Tag>) -> Result<Self> {
        Ok(Self { peer: Peer::source::<M>(source, tag)?, codec: Codec::new()? })
    }

    #[inline]
    fn wait(&self) -> Result<(M, Status)> {
        Fresh::make(|fresh| self.wait_into(fresh))
    }

    #[inline]
    pub(super) fn wait_into(&self, target: impl Target<M>) -> Result<Status> {
        let ((), status) =
            self.peer.wait(|message| receive_message(message, self.codec, target))?;
        Ok(status)
    }

    fn poll(&self) -> Result<Option<(M, Status)>> {
        let mut value = None;
        let status = self.poll_into(Fresh(&mut value))?;
        Ok(value.zip(status))
    }

    fn poll_into(&self, target: impl Target<M>) -> Result<Option<Status>> {
        let found =
            self.peer.probe::<false, _>(|message| receive_message(message, self.codec, target))?;
        Ok(found.map(|((), status)| status))
    }
}
