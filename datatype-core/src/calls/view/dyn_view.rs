//! Views that own their description: joined ones, and those of `ndarray` arrays.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use mpi::Count;

use super::array_buffer::ArrayBuffer;
use super::lend::{Lend, LendMut};
use super::list::List;
use super::typed::{View, ViewMut};
use crate::base::error::Result;
use crate::cells::selection::CompiledSelection;
use crate::engine::transfer::{RawView, Route, Views, ViewsMut, as_one_item, lowest_address};
use crate::runtime::buffer::impl_buffer;
use crate::runtime::ffi::{Permit, SharedDatatype};

/// Any number of views, over any arrays and element types, as one message.
///
/// Make one with [`View::join`], or collect one from an iterator of views. It is a `Buffer` of the
/// `mpi` crate with a count of 1, for point-to-point calls and broadcasts. Its datatype is
/// committed when a call first needs it, and reused while the same selections are joined over the
/// same memory. That datatype holds the distances between the arrays, so it is not for a reduction,
/// which would apply them to its other buffer too. An `ndarray` array that is joined to nothing is
/// such a buffer only in standard layout, and then acts as its slice does.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// # mpi_datatype::run(|world| {
/// # let process = mpi_datatype::OptionalProcess::new(world, None)?;
/// # let (heat, wind, ids) = (vec![0.0; 64], vec![0.0; 64], vec![0; 9]);
/// let edge = Selection::<f64>::vector(8, 1, 8)?;
/// let leaving = Selection::<u32>::indexed(&[4, 1, 7])?;
/// process.send_view(&edge.view(&heat)?.join(edge.view(&wind)?).join(leaving.view(&ids)?))?;
/// # Ok(()) });
/// ```
///
/// # Panics
/// When passed to a call of the `mpi` crate where MPI may not be used, as after finalize, or if it
/// is an array in another layout.
#[derive(Clone)]
pub struct DynView<'a> {
    views: List<RawView<'a>>,
    route: Route,
    /// The selections that were made for arrays, which `views` point into.
    owned: Vec<Arc<CompiledSelection>>,
    /// Set while the only view is an array's.
    array: Option<Arc<ArrayBuffer>>,
    /// The element types are forgotten, and may not be `Send` or `Sync`.
    thread: PhantomData<*const ()>,
}

/// As [`DynView`], for writing views. It is a `BufferMut` too.
pub struct DynViewMut<'a> {
    views: List<RawView<'a>>,
    route: Route,
    /// The selections that were made for arrays, which `views` point into.
    owned: Vec<Arc<CompiledSelection>>,
    /// Set while the only view is an array's.
    array: Option<Arc<ArrayBuffer>>,
    /// The element types are forgotten, and may not be `Send` or `Sync`.
    thread: PhantomData<*const ()>,
}

macro_rules! dyn_view {
    ($dyn_view:ident from $view:ident, $($pointer_mut:ident)?) => {
        impl<'a, T> $view<'a, T> {
            /// This view and then `next`, as one message.
            pub fn join(self, next: impl Into<$dyn_view<'a>>) -> $dyn_view<'a> {
                $dyn_view::from(self).join(next)
            }
        }

        impl<'a> $dyn_view<'a> {
            /// Appends `next` to the message. The first route that was set applies to all of it.
            #[must_use]
            pub fn join(self, next: impl Into<Self>) -> Self {
                let next = next.into();
                let (mut owned, mut fewer) = (self.owned, next.owned);
                if owned.len() < fewer.len() {
                    (owned, fewer) = (fewer, owned);
                }
                owned.append(&mut fewer);
                let route = first_set(self.route, next.route);
                Self { views: self.views.join(next.views), route, owned, array: None, thread: PhantomData }
            }

            /// Overrides the choice that [`send_view`](crate::ViewDestination::send_view) and
            /// its relatives make for this view.
            #[must_use]
            pub fn with_route(mut self, route: Route) -> Self {
                self.route = route;
                self
            }

            /// The address for the `mpi` crate. A reduction asks for nothing else of its target, so
            /// this too must refuse an array that is no buffer.
            fn start(&self) -> Result<*mut u8> {
                if let Some(array) = &self.array {
                    array.element(self.views[0])?;
                }
                Ok(lowest_address(&self.views))
            }

            /// # Safety
            /// As for a view of `selection`, which this keeps alive. `array` describes that view.
            #[cfg(feature = "ndarray")]
            pub(super) unsafe fn owning<T: 'a>(selection: Arc<CompiledSelection>, slice: *mut [T], array: ArrayBuffer) -> Self {
                // SAFETY: the caller's promise. The views are lent only for as long as `owned` is.
                let view = unsafe { $view::<'a, T>::new(&*Arc::as_ptr(&selection), slice) };
                Self { owned: vec![selection], array: Some(Arc::new(array)), ..view.into() }
            }
        }

        impl<'a, T> From<$view<'a, T>> for $dyn_view<'a> {
            fn from(view: $view<'a, T>) -> Self {
                Self::from_iter([view])
            }
        }

        impl<'a, T> FromIterator<$view<'a, T>> for $dyn_view<'a> {
            fn from_iter<I: IntoIterator<Item = $view<'a, T>>>(views: I) -> Self {
                let (mut list, mut route) = (List::with_capacity(USUAL_VIEWS), Route::Auto);
                for view in views {
                    list.push(view.raw());
                    route = first_set(route, view.route);
                }
                Self { views: list, route, owned: Vec::new(), array: None, thread: PhantomData }
            }
        }

        // SAFETY: one item of the datatype, from the lowest address, is exactly the borrowed views.
        // So are the elements of an array in standard layout. Writing views are exclusive and
        // disjoint. The handle keeps the datatype alive.
        impl_buffer! {
            unsafe impl[] $dyn_view<'_>, |all|
            datatype: SharedDatatype = SharedDatatype(or_panic(
                Permit::new::<Self>().and_then(|permit| match &all.array {
                    Some(array) => array.element(all.views[0]).cloned(),
                    None => as_one_item(permit, &all.views),
                })
            ));
            count = match &all.array {
                Some(array) => or_panic(array.element(all.views[0]).map(|_| all.views[0].len() as Count)),
                None => all.views.iter().any(|view| view.len() > 0).into(),
            };
            pointer = or_panic(all.start());
            $($pointer_mut = or_panic(all.start());)?
        }

        impl Lend for $dyn_view<'_> {
            #[inline]
            fn lend(&self) -> Result<Views<'_>> {
                Views::many(&self.views, self.route)
            }

            fn lend_tiled(&self) -> Result<Views<'_>> {
                match self.array.as_deref() {
                    Some(ArrayBuffer::Strided(Some(rows))) => rows.lend(self.views[0], self.route),
                    _ => self.lend(),
                }
            }
        }

        impl fmt::Debug for $dyn_view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($dyn_view)).field(&RawView::name_all(&self.views)).finish()
            }
        }
    };
}

/// Room for this many views saves most joins from growing their list.
const USUAL_VIEWS: usize = 12;

dyn_view!(DynView from View,);
dyn_view!(DynViewMut from ViewMut, pointer_mut);

impl LendMut for DynViewMut<'_> {
    #[inline]
    fn lend_mut(&mut self) -> Result<ViewsMut<'_>> {
        // SAFETY: each came from a writing view, so all are exclusive and disjoint.
        Self::lend(self).map(|views| unsafe { views.into_mut() })
    }

    fn lend_tiled_mut(&mut self) -> Result<ViewsMut<'_>> {
        // SAFETY: as above; an array's rows are the same elements.
        Self::lend_tiled(self).map(|views| unsafe { views.into_mut() })
    }
}

fn first_set(route: Route, next: Route) -> Route {
    if route == Route::Auto { next } else { route }
}

/// The `mpi` crate's buffers cannot fail.
fn or_panic<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| panic!("{error}"))
}
