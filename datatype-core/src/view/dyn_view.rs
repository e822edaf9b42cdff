//! Views that own their description: joined ones, and those of `ndarray` arrays.

use std::fmt;
use std::sync::Arc;

use super::lend::{Lend, LendMut};
use super::typed::{View, ViewMut};
use crate::error::Result;
use crate::ffi::{Permit, SharedDatatype, impl_buffer};
use crate::transfer::{
    CompiledSelection, RawView, Route, Views, ViewsMut, as_one_item, lowest_address,
};

/// Any number of views, over any arrays and element types, as one message.
///
/// Make one with [`View::join`], or collect one from an iterator of views. It is a `Buffer` of the
/// `mpi` crate with a count of 1, for point-to-point calls and broadcasts. Its datatype is
/// committed when a call first needs it, and reused while the same selections are joined over the
/// same memory. That datatype holds the distances between the arrays, so it is not for a reduction,
/// which would apply them to its other buffer too.
///
/// ```no_run
/// use mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// # fn main() -> mpi_datatype::Result<()> {
/// # let universe = mpi::initialize().unwrap();
/// # let world = universe.world();
/// # let process = world.process_at_rank(1);
/// # let (heat, wind, ids) = (vec![0.0; 64], vec![0.0; 64], vec![0; 9]);
/// let edge = Selection::<f64>::vector(8, 1, 8)?;
/// let leaving = Selection::<u32>::indexed(&[4, 1, 7])?;
/// process.send_view(&edge.view(&heat)?.join(edge.view(&wind)?).join(leaving.view(&ids)?))?;
/// # Ok(()) }
/// ```
///
/// # Panics
/// When passed to a call of the `mpi` crate where MPI may not be used, as after finalize.
#[derive(Clone)]
pub struct DynView<'a> {
    views: Vec<RawView<'a>>,
    route: Route,
    /// The selections that were made for arrays, which `views` point into.
    owned: Vec<Arc<CompiledSelection>>,
}

/// As [`DynView`], for writing views. It is a `BufferMut` too.
pub struct DynViewMut<'a> {
    views: Vec<RawView<'a>>,
    route: Route,
    /// The selections that were made for arrays, which `views` point into.
    owned: Vec<Arc<CompiledSelection>>,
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
            pub fn join(mut self, next: impl Into<Self>) -> Self {
                let next = next.into();
                self.extend(next.views, next.route);
                self.owned.extend(next.owned);
                self
            }

            /// Overrides the choice that [`send_view`](crate::ViewDestination::send_view) and
            /// its relatives make for this view.
            #[must_use]
            pub fn with_route(mut self, route: Route) -> Self {
                self.route = route;
                self
            }

            fn extend(&mut self, views: impl IntoIterator<Item = RawView<'a>>, route: Route) {
                self.views.extend(views);
                if self.route == Route::Auto {
                    self.route = route;
                }
            }

            /// # Safety
            /// As for a view of `selection`, which this keeps alive.
            #[cfg(feature = "ndarray")]
            pub(super) unsafe fn owning<T: 'a>(selection: Arc<CompiledSelection>, slice: *mut [T]) -> Result<Self> {
                // SAFETY: the caller's promise. The views are lent only for as long as `owned` is.
                let view = unsafe { $view::<'a, T>::new(&*Arc::as_ptr(&selection), slice) }?;
                Ok(Self { owned: vec![selection], ..view.into() })
            }
        }

        impl<'a, T> From<$view<'a, T>> for $dyn_view<'a> {
            fn from(view: $view<'a, T>) -> Self {
                Self::from_iter([view])
            }
        }

        impl<'a, T> FromIterator<$view<'a, T>> for $dyn_view<'a> {
            fn from_iter<I: IntoIterator<Item = $view<'a, T>>>(views: I) -> Self {
                let mut all = Self { views: Vec::with_capacity(USUAL_VIEWS), route: Route::Auto, owned: Vec::new() };
                views.into_iter().for_each(|view| all.extend([view.raw()], view.route));
                all
            }
        }

        // SAFETY: one item of the datatype, from the lowest address, is exactly the borrowed views.
        // Writing ones are exclusive and disjoint. The handle keeps the datatype alive.
        impl_buffer! {
            unsafe impl[] $dyn_view<'_>, |all|
            datatype: SharedDatatype = {
                let datatype = Permit::new::<Self>().and_then(|permit| as_one_item(permit, &all.views));
                SharedDatatype(datatype.unwrap_or_else(|error| panic!("{error}")))
            };
            count = all.views.iter().any(|view| view.len() > 0).into();
            pointer = lowest_address(&all.views);
            $($pointer_mut = lowest_address(&all.views);)?
        }

        impl Lend for $dyn_view<'_> {
            #[inline]
            fn lend(&self) -> Result<Views<'_>> {
                Views::many(&self.views, self.route)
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
}
