//! Views that own their description: joined ones, and those of `ndarray` arrays.

use std::ffi::c_void;
use std::fmt;

use mpi::Count;
use mpi::datatype::{AsDatatype, Buffer, BufferMut, Collection, Pointer, PointerMut};

use super::cargo::{Cargo, Lend, LendMut};
use super::part::Part;
use super::route::Route;
use super::view::{View, ViewMut};
use crate::error::Result;
use crate::raw::{Session, SharedDatatype, buffer_address};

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
    parts: Vec<Part<'a>>,
    route: Route,
}

/// As [`DynView`], for writing views. It is a `BufferMut` too.
pub struct DynViewMut<'a> {
    parts: Vec<Part<'a>>,
    route: Route,
}

macro_rules! dyn_view {
    ($dyn_view:ident from $view:ident) => {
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
                self.extend(next.parts, next.route);
                self
            }

            /// Overrides the choice that [`send_view`](crate::ViewDestination::send_view) and
            /// its relatives make for this view.
            #[must_use]
            pub fn with_route(mut self, route: Route) -> Self {
                self.route = route;
                self
            }

            fn extend(&mut self, parts: impl IntoIterator<Item = Part<'a>>, route: Route) {
                self.parts.extend(parts);
                if self.route == Route::Auto {
                    self.route = route;
                }
            }

            /// Keeps the selection alive, so that only the memory stays borrowed.
            ///
            /// # Safety
            /// The view's elements are borrowed for all of `'a`, in the way that it borrows them.
            #[cfg(feature = "ndarray")]
            pub(super) unsafe fn owning<T>(view: $view<'_, T>) -> Self {
                let Part { plan, slice, len } = view.into_lent().part();
                let plan = std::borrow::Cow::Owned(plan.into_owned());
                Self { parts: vec![Part { plan, slice, len }], route: Route::Auto }
            }

            fn cargo(&self) -> Cargo<'_> {
                Cargo::many(&self.parts, self.route)
            }
        }

        impl<'a, T> From<$view<'a, T>> for $dyn_view<'a> {
            fn from(view: $view<'a, T>) -> Self {
                Self::from_iter([view])
            }
        }

        impl<'a, T> FromIterator<$view<'a, T>> for $dyn_view<'a> {
            fn from_iter<I: IntoIterator<Item = $view<'a, T>>>(views: I) -> Self {
                let mut all = Self { parts: Vec::with_capacity(USUAL_PARTS), route: Route::Auto };
                for lent in views.into_iter().map($view::into_lent) {
                    all.extend([lent.part()], lent.route);
                }
                all
            }
        }

        // SAFETY: one item of the datatype, from `pointer`, is exactly the borrowed parts, and the
        // handle keeps the datatype alive.
        unsafe impl AsDatatype for $dyn_view<'_> {
            type Out = SharedDatatype;

            fn as_datatype(&self) -> SharedDatatype {
                let datatype =
                    Session::enter::<Self>().and_then(|session| self.cargo().as_one_item(session));
                SharedDatatype(datatype.unwrap_or_else(|error| panic!("{error}")))
            }
        }

        // SAFETY: see `AsDatatype`.
        unsafe impl Collection for $dyn_view<'_> {
            fn count(&self) -> Count {
                self.parts.iter().any(|part| part.len > 0).into()
            }
        }

        // SAFETY: see `AsDatatype`.
        unsafe impl Pointer for $dyn_view<'_> {
            fn pointer(&self) -> *const c_void {
                buffer_address(self.cargo().pointer())
            }
        }

        // SAFETY: see `AsDatatype`.
        unsafe impl Buffer for $dyn_view<'_> {}

        impl Lend for $dyn_view<'_> {
            #[inline]
            fn lend(&self) -> Result<Cargo<'_>> {
                Ok(self.cargo())
            }
        }

        impl fmt::Debug for $dyn_view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($dyn_view)).field(&self.cargo().name()).finish()
            }
        }
    };
}

/// Room for this many parts saves most joins from growing their list.
const USUAL_PARTS: usize = 12;

dyn_view!(DynView from View);
dyn_view!(DynViewMut from ViewMut);

// SAFETY: each part came from a writing view, so all are exclusive and disjoint.
unsafe impl PointerMut for DynViewMut<'_> {
    fn pointer_mut(&mut self) -> *mut c_void {
        buffer_address(self.cargo().pointer())
    }
}

// SAFETY: see `PointerMut`.
unsafe impl BufferMut for DynViewMut<'_> {}

impl LendMut for DynViewMut<'_> {
    #[inline]
    fn lend_mut(&mut self) -> Result<Cargo<'_>> {
        Ok(self.cargo())
    }
}
