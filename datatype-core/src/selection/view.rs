//! A selection applied to a borrowed slice.

use std::borrow::Cow;
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use mpi::Count;
use mpi::datatype::{AsDatatype, Buffer, BufferMut, Collection, DatatypeRef, Pointer, PointerMut};

use super::cargo::{Cargo, Lend, LendMut};
use super::part::Part;
use super::plan::Plan;
use super::route::Route;
use crate::error::{ArgumentKind, Error, Result};
use crate::geometry::Repeats;
use crate::layout::short_name_of;
use crate::raw::{buffer_address, is_finalized};

/// Selected elements of a slice, as a `Buffer` of the `mpi` crate. See [`Selection::view`].
///
/// **Scatter, gather and all-to-all need a [tiled](crate::Selection::tiled) view** on the side
/// that is divided among the ranks. The `mpi` crate divides a buffer's count by the number of
/// ranks, and an untiled view has a count of 1, which leaves nothing to move.
///
/// [`Selection::view`]: crate::Selection::view
pub struct View<'a, T> {
    lent: Lent<'a>,
    borrow: PhantomData<&'a [T]>,
}

/// Selected elements of a slice, as a `BufferMut` and `Buffer` of the `mpi` crate. See
/// [`Selection::view_mut`].
///
/// **Scatter, gather and all-to-all need a [tiled](crate::Selection::tiled) view** on the side
/// that is divided among the ranks. The `mpi` crate divides a buffer's count by the number of
/// ranks, and an untiled view has a count of 1, which leaves nothing to move.
///
/// [`Selection::view_mut`]: crate::Selection::view_mut
pub struct ViewMut<'a, T> {
    lent: Lent<'a>,
    borrow: PhantomData<&'a mut [T]>,
}

/// A plan, and a slice that it is known to fit.
#[derive(Clone, Copy)]
pub(super) struct Lent<'a> {
    plan: &'a Arc<Plan>,
    slice: *mut u8,
    len: usize,
    pub(super) route: Route,
}

// SAFETY: this is only an address; the views' markers decide who may use it on which thread.
unsafe impl Send for Lent<'_> {}
// SAFETY: as above.
unsafe impl Sync for Lent<'_> {}

impl<'a> Lent<'a> {
    #[inline]
    pub(super) fn reading<T>(plan: &'a Arc<Plan>, slice: *mut [T]) -> Result<Self> {
        let (len, fits) = match &plan.shaped {
            Some(shaped) => (shaped.shape.len, shaped.shape.end <= slice.len()),
            None => (slice.len(), Count::try_from(slice.len()).is_ok()),
        };
        if !fits || is_finalized() {
            return Err(misfit::<T>(plan, slice.len()));
        }
        Ok(Self { plan, slice: slice.cast(), len, route: Route::Auto })
    }

    #[inline]
    pub(super) fn writing<T>(plan: &'a Arc<Plan>, slice: *mut [T]) -> Result<Self> {
        let lent = Self::reading(plan, slice)?;
        match plan.shaped.as_ref().map_or(Repeats::No, |shaped| shaped.repeats) {
            Repeats::No => Ok(lent),
            repeats => Err(repeated::<T>(repeats, slice.len())),
        }
    }

    #[inline]
    pub(super) fn part(self) -> Part<'a> {
        Part { plan: Cow::Borrowed(self.plan), slice: self.slice, len: self.len }
    }
}

#[cold]
fn misfit<T>(plan: &Plan, len: usize) -> Error {
    let type_name = short_name_of::<T>();
    match &plan.shaped {
        _ if is_finalized() => Error::Finalized { type_name },
        Some(shaped) => ArgumentKind::OutOfBounds.error(format!(
            "the selection reaches index {}, but the slice of `{type_name}` has length {len}; \
             pass a slice of at least {} elements",
            shaped.shape.end - 1,
            shaped.shape.end
        )),
        None => ArgumentKind::TooLarge.error(format!(
            "the slice of `{type_name}` has length {len}, more than MPI's largest count, {}; \
             give the selection a shape, as `with_shape(Shape::contiguous({len})?)`",
            Count::MAX
        )),
    }
}

#[cold]
fn repeated<T>(repeats: Repeats, len: usize) -> Error {
    let slice = format!("the slice of `{}` with length {len}", short_name_of::<T>());
    ArgumentKind::Overlap.error(match repeats {
        Repeats::At(index) => format!(
            "index {index} of {slice} is selected more than once, so the view cannot be written; \
             select each element once, or use a reading view"
        ),
        _ => format!(
            "the selection's axes interleave over too much of {slice} to rule out a repeated \
             element, so the view cannot be written; split it into smaller selections"
        ),
    })
}

macro_rules! view {
    ($view:ident) => {
        impl<'a, T> $view<'a, T> {
            /// # Safety
            /// The plan is one for `T`, and the elements that it selects are borrowed for `'a`:
            /// exclusively, and checked by [`Lent::writing`], for a writing view.
            #[inline]
            pub(super) unsafe fn new(lent: Lent<'a>) -> Self {
                Self { lent, borrow: PhantomData }
            }

            pub(super) fn into_lent(self) -> Lent<'a> {
                self.lent
            }

            /// The number of elements that the view sends.
            pub fn len(&self) -> usize {
                self.lent.len
            }

            /// Whether the view has no elements.
            pub fn is_empty(&self) -> bool {
                self.lent.len == 0
            }

            /// Overrides the choice that [`send_view`](crate::ViewDestination::send_view) and
            /// its relatives make for this view.
            #[must_use]
            pub fn with_route(mut self, route: Route) -> Self {
                self.lent.route = route;
                self
            }
        }

        // SAFETY: the datatype belongs to the selection, which is borrowed for `'a`. Any of the
        // `count` items of it, from `pointer`, is a tile that was checked to lie in the slice.
        unsafe impl<'a, T> AsDatatype for $view<'a, T> {
            type Out = DatatypeRef<'a>;

            #[inline]
            fn as_datatype(&self) -> DatatypeRef<'a> {
                if is_finalized() {
                    panic!("{}", Error::Finalized { type_name: self.lent.part().name() });
                }
                self.lent.plan.datatype()
            }
        }

        // SAFETY: see `AsDatatype`. The count was checked to fit.
        unsafe impl<T> Collection for $view<'_, T> {
            #[inline]
            fn count(&self) -> Count {
                self.lent.part().count() as Count
            }
        }

        // SAFETY: see `AsDatatype`.
        unsafe impl<T> Pointer for $view<'_, T> {
            #[inline]
            fn pointer(&self) -> *const c_void {
                buffer_address(self.lent.part().pointer())
            }
        }

        // SAFETY: see `AsDatatype`.
        unsafe impl<T> Buffer for $view<'_, T> {}

        impl<T> Lend for $view<'_, T> {
            #[inline]
            fn lend(&self) -> Result<Cargo<'_>> {
                Ok(Cargo::one(self.lent.part(), self.lent.route))
            }
        }

        impl<T> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($view)).field(&self.lent.part().name()).finish()
            }
        }
    };
}

view!(View);
view!(ViewMut);

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

// SAFETY: the selected elements are borrowed exclusively, and none is selected twice.
unsafe impl<T> PointerMut for ViewMut<'_, T> {
    #[inline]
    fn pointer_mut(&mut self) -> *mut c_void {
        buffer_address(self.lent.part().pointer())
    }
}

// SAFETY: see `PointerMut`.
unsafe impl<T> BufferMut for ViewMut<'_, T> {}

impl<T> LendMut for ViewMut<'_, T> {
    #[inline]
    fn lend_mut(&mut self) -> Result<Cargo<'_>> {
        self.lend()
    }
}
