//! The general non-blocking calls, which take their value and give it back.

use mpi::Tag;
use mpi::point_to_point::{Destination, Source};
use mpi::request::Scope;

use super::owning::OwningRequest;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::calls::view::{AnyView, AnyViewMut};
use crate::engine::ffi::Peer;
use crate::engine::transfer::{Holding, Payload};
use crate::types::codec::{Codec, Sendable};

/// How to send. A plain [`Tag`] converts into an ordinary send with that tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SendOptions {
    tag: Tag,
    synchronous: bool,
}

impl SendOptions {
    /// A send with `tag` that completes only once the receiver has begun to take it.
    pub fn synchronous(tag: Tag) -> Self {
        Self { tag, synchronous: true }
    }
}

impl From<Tag> for SendOptions {
    fn from(tag: Tag) -> Self {
        Self { tag, synchronous: false }
    }
}

/// Sends whose request holds the value, for every [`Destination`].
///
/// A reference needs a [`scope`](crate::scope). An owned value can go in `StaticScope`, and its
/// request can then be kept anywhere on this thread.
///
/// ```
/// use mpi_datatype::mpi::{request::StaticScope, traits::*};
/// use mpi_datatype::prelude::*;
/// use mpi_datatype::{OwningRequest, SendOptions};
///
/// struct Reporter { last: Option<OwningRequest<'static, Vec<f64>>> }
///
/// mpi_datatype::run(|world| {
///     let (this, mut reporter) = (world.this_process(), Reporter { last: None });
///     for step in 0..3 {
///         // The last send gives its vector back, to be filled again.
///         let mut report = match reporter.last.take() {
///             Some(request) => request.wait()?.0,
///             None => Vec::new(),
///         };
///         report.push(f64::from(step));
///         reporter.last = Some(this.start_send_message(StaticScope, report, SendOptions::synchronous(7))?);
///         assert_eq!(this.receive_message::<Vec<f64>>()?.0.len(), step as usize + 1);
///     }
///     Ok(())
/// });
/// ```
///
/// # Errors
/// As [`send_message`](crate::MessageDestination::send_message) and
/// [`send_view`](crate::ViewDestination::send_view). Nothing is sent then, and the value is dropped.
pub trait RequestDestination: Destination {
    /// Starts to send a message.
    #[track_caller]
    fn start_send_message<'a, S: Scope<'a>, M: Sendable + 'a>(
        &self,
        scope: S,
        value: M,
        options: impl Into<SendOptions>,
    ) -> Result<OwningRequest<'a, M, S>> {
        let _watch = Watch::begin("start_send_message");
        let SendOptions { tag, synchronous } = options.into();
        let peer = Peer::destination::<M>(self, tag)?;
        let encode: fn(&M) -> Result<Payload<'_>> =
            |value| Codec::new()?.encode(value).map(Payload::Encoded);
        Holding::send(scope, peer, value, encode, synchronous).map(OwningRequest)
    }

    /// Starts to send a view, slice or vector, without an envelope.
    #[track_caller]
    fn start_send_view<'a, S: Scope<'a>, V: AnyView + 'a>(
        &self,
        scope: S,
        view: V,
        options: impl Into<SendOptions>,
    ) -> Result<OwningRequest<'a, V, S>> {
        let _watch = Watch::begin("start_send_view");
        let SendOptions { tag, synchronous } = options.into();
        let peer = Peer::destination::<V>(self, tag)?;
        Holding::send(scope, peer, view, |view| view.lend().map(Payload::Views), synchronous)
            .map(OwningRequest)
    }
}

impl<D: Destination + ?Sized> RequestDestination for D {}

/// Receives whose request holds the target, for every [`Source`]. See [`RequestSet`](crate::RequestSet).
pub trait RequestSource: Source {
    /// As [`immediate_receive_view`](crate::ViewSource::immediate_receive_view), but the request
    /// gives `target` back as soon as it is filled. No `tag` is any tag.
    #[track_caller]
    fn start_receive_view<'a, S: Scope<'a>, V: AnyViewMut + 'a>(
        &self,
        scope: S,
        target: V,
        tag: impl Into<Option<Tag>>,
    ) -> Result<OwningRequest<'a, V, S>> {
        let _watch = Watch::begin("start_receive_view");
        let peer = Peer::source::<V>(self, tag.into())?;
        Holding::receive(scope, peer, target, V::lend_mut).map(OwningRequest)
    }
}

impl<S: Source + ?Sized> RequestSource for S {}
