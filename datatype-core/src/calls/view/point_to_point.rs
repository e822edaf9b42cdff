//! Sending and receiving views.

use mpi::Tag;
use mpi::point_to_point::{Destination, Source, Status};
use mpi::request::Scope;

use super::lend::{AnyView, AnyViewMut};
use super::request::ViewRequest;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::engine::ffi::Peer;
use crate::engine::transfer::{self, Incoming, Payload, Pending};

/// Sends views and slices by the [`Route`](crate::Route) that suits them. Every `Destination` has these.
///
/// The message has the view's type signature and nothing else, so any matching receive can take
/// it: [`receive_view`](ViewSource::receive_view), the `mpi` crate's, or one in C or Fortran.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// #[derive(MpiDatatype)]
/// #[repr(C)]
/// struct Particle { kind: u8, pos: [f64; 3] }
///
/// # mpi_datatype::run(|world| {
/// # let (grid, particles) = (vec![0.0; 10_000], Vec::<Particle>::new());
/// # let process = mpi_datatype::OptionalProcess::new(world, None)?;
/// let column = Selection::<f64>::vector(100, 1, 100)?;
/// process.send_view(&column.view(&grid)?)?;
/// process.send_view(&particles[..])?; // drops the padding faster than MPI does
/// # Ok(()) });
/// ```
///
/// # Errors
/// For an invalid tag, and for [`Route::Packed`](crate::Route::Packed) on a type with an
/// `#[mpi(equivalence)]` field. Nothing is sent then.
pub trait ViewDestination: Destination {
    /// Sends `view` with tag 0, and blocks until its memory may be changed again.
    #[inline]
    #[track_caller]
    fn send_view<V: AnyView + ?Sized>(&self, view: &V) -> Result<()> {
        let _watch = Watch::begin("send_view");
        self.send_view_with_tag(view, 0)
    }

    /// As [`send_view`](Self::send_view), with a tag.
    #[inline]
    #[track_caller]
    fn send_view_with_tag<V: AnyView + ?Sized>(&self, view: &V, tag: Tag) -> Result<()> {
        let _watch = Watch::begin("send_view_with_tag");
        let peer = Peer::destination::<V>(self, tag)?;
        transfer::send(peer, Payload::Views(view.lend()?))
    }

    /// Starts to send `view` with tag 0.
    #[track_caller]
    fn immediate_send_view<'a, S: Scope<'a>, V: AnyView + ?Sized>(
        &self,
        scope: S,
        view: &'a V,
    ) -> Result<ViewRequest<'a, S>> {
        let _watch = Watch::begin("immediate_send_view");
        self.immediate_send_view_with_tag(scope, view, 0)
    }

    /// As [`immediate_send_view`](Self::immediate_send_view), with a tag.
    #[track_caller]
    fn immediate_send_view_with_tag<'a, S: Scope<'a>, V: AnyView + ?Sized>(
        &self,
        scope: S,
        view: &'a V,
        tag: Tag,
    ) -> Result<ViewRequest<'a, S>> {
        let _watch = Watch::begin("immediate_send_view_with_tag");
        let peer = Peer::destination::<V>(self, tag)?;
        Pending::send(scope, peer, Payload::Views(view.lend()?), false).map(ViewRequest)
    }

    /// Sends `view` with tag 0 while it receives `target` from `source` with any tag, so that
    /// ranks in a ring do not wait for each other. The receive is checked as
    /// [`receive_view`](ViewSource::receive_view) is.
    #[track_caller]
    fn send_receive_view<V: AnyView + ?Sized, W: AnyViewMut + ?Sized>(
        &self,
        view: &V,
        source: &(impl Source + ?Sized),
        target: &mut W,
    ) -> Result<Status> {
        let _watch = Watch::begin("send_receive_view");
        exchange(Peer::destination::<V>(self, 0)?, view, Peer::source::<W>(source, None)?, target)
    }

    /// As [`send_receive_view`](Self::send_receive_view), with a tag for each direction.
    #[track_caller]
    fn send_receive_view_with_tags<V: AnyView + ?Sized, W: AnyViewMut + ?Sized>(
        &self,
        view: &V,
        send_tag: Tag,
        source: &(impl Source + ?Sized),
        target: &mut W,
        receive_tag: Tag,
    ) -> Result<Status> {
        let _watch = Watch::begin("send_receive_view_with_tags");
        let to = Peer::destination::<V>(self, send_tag)?;
        exchange(to, view, Peer::source::<W>(source, Some(receive_tag))?, target)
    }
}

impl<D: Destination + ?Sized> ViewDestination for D {}

/// Receives into views and slices by the [`Route`](crate::Route) that suits them, and checks what arrives.
/// Every `Source` has these.
///
/// The sender may be anything that sends the view's type signature. A receive from
/// `MPI_PROC_NULL` succeeds and changes nothing.
///
/// # Errors
/// [`Error::Opaque`](crate::Error::Opaque) for a type with an `#[mpi(equivalence)]` field, whose
/// values cannot be checked. No message is taken then; use the `mpi` crate's `receive_into`.
pub trait ViewSource: Source {
    /// Fills `view` from the next message with any tag.
    ///
    /// # Errors
    /// [`Error::Receive`](crate::Error::Receive) if the message is shorter or longer than the view,
    /// or holds an invalid `bool`, `char`, `NonZero` or enum. The message is consumed, and the
    /// view is unchanged.
    #[inline]
    #[track_caller]
    fn receive_view<V: AnyViewMut + ?Sized>(&self, view: &mut V) -> Result<Status> {
        let _watch = Watch::begin("receive_view");
        receive(Peer::source::<V>(self, None)?, view)
    }

    /// As [`receive_view`](Self::receive_view), for one tag.
    #[inline]
    #[track_caller]
    fn receive_view_with_tag<V: AnyViewMut + ?Sized>(
        &self,
        view: &mut V,
        tag: Tag,
    ) -> Result<Status> {
        let _watch = Watch::begin("receive_view_with_tag");
        receive(Peer::source::<V>(self, Some(tag))?, view)
    }

    /// Starts to fill `view` from the next message with any tag.
    ///
    /// [`ViewRequest::wait`] reports a message of another size, and invalid values. Nothing outside
    /// the view is written. MPICH, its derivatives and libfabric abort on a long message instead,
    /// unless this communicator and the world have `MPI_ERRORS_RETURN`.
    #[track_caller]
    fn immediate_receive_view<'a, S: Scope<'a>, V: AnyViewMut + ?Sized>(
        &self,
        scope: S,
        view: &'a mut V,
    ) -> Result<ViewRequest<'a, S>> {
        let _watch = Watch::begin("immediate_receive_view");
        Pending::receive(scope, Peer::source::<V>(self, None)?, view.lend_mut()?).map(ViewRequest)
    }

    /// As [`immediate_receive_view`](Self::immediate_receive_view), for one tag.
    #[track_caller]
    fn immediate_receive_view_with_tag<'a, S: Scope<'a>, V: AnyViewMut + ?Sized>(
        &self,
        scope: S,
        view: &'a mut V,
        tag: Tag,
    ) -> Result<ViewRequest<'a, S>> {
        let _watch = Watch::begin("immediate_receive_view_with_tag");
        Pending::receive(scope, Peer::source::<V>(self, Some(tag))?, view.lend_mut()?)
            .map(ViewRequest)
    }
}

impl<S: Source + ?Sized> ViewSource for S {}

#[inline]
fn receive<V: AnyViewMut + ?Sized>(peer: Peer<'_>, view: &mut V) -> Result<Status> {
    Incoming::new(view.lend_mut()?)?.receive(peer)
}

fn exchange<V: AnyView + ?Sized, W: AnyViewMut + ?Sized>(
    to: Peer<'_>,
    view: &V,
    from: Peer<'_>,
    target: &mut W,
) -> Result<Status> {
    let (payload, incoming) = (Payload::Views(view.lend()?), Incoming::new(target.lend_mut()?)?);
    transfer::while_sending(to, payload, || incoming.receive(from))
}
