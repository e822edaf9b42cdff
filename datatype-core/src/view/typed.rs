//! A selection applied to a borrowed slice.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;

use mpi::Count;
use mpi::datatype::DatatypeRef;

use crate::datatype::MpiDatatype;
use crate::error::{ArgumentKind, Error, Result};
use crate::ffi::{impl_buffer, is_finalized};
use crate::geometry::Repeats;
use crate::layout::short_name_of;
use crate::transfer::{CompiledSelection, RawView, Route, Views, ViewsMut};

/// Selected elements of a slice, as a `Buffer` of the `mpi` crate. See [`Selection::view`].
///
/// **Scatter, gather and all-to-all need a [tiled](crate::Selection::tiled) view** on the side
/// that is divided among the ranks. The `mpi` crate divides a buffer's count by the number of
/// ranks, and an untiled view has a count of 1, which leaves nothing to move.
///
/// [`Selection::view`]: crate::Selection::view
pub struct View<'a, T> {
    raw: RawView<'a>,
    pub(super) route: Route,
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
    raw: RawView<'a>,
    pub(super) route: Route,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T> View<'a, T> {
    /// # Safety
    /// The selection is one for `T`, and what it selects within `slice` is borrowed for `'a`.
    #[inline]
    pub(super) unsafe fn new(selection: &'a CompiledSelection, slice: *mut [T]) -> Result<Self> {
        let fits = match &selection.shaped {
            Some(shaped) => shaped.shape.end <= slice.len(),
            None => Count::try_from(slice.len()).is_ok(),
        };
        if !fits || is_finalized() {
            return Err(misfit::<T>(selection, slice.len()));
        }
        // SAFETY: the caller's promise, and it fits.
        let raw = unsafe { RawView::new(selection, slice) };
        Ok(Self { raw, route: Route::Auto, borrow: PhantomData })
    }

    #[inline]
    pub(super) fn into_views(self) -> Result<Views<'a>> {
        Views::one(self.raw, self.route)
    }
}

impl<'a, T> ViewMut<'a, T> {
    /// # Safety
    /// As [`View::new`], and that borrow is exclusive by the time that the view is used.
    #[inline]
    pub(super) unsafe fn new(selection: &'a CompiledSelection, slice: *mut [T]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let View { raw, route, .. } = unsafe { View::new(selection, slice) }?;
        match selection.shaped.as_ref().map_or(Repeats::No, |shaped| shaped.repeats) {
            Repeats::No => Ok(Self { raw, route, borrow: PhantomData }),
            repeats => Err(repeated::<T>(repeats, slice.len())),
        }
    }

    #[inline]
    pub(super) fn reborrow(&mut self) -> ViewMut<'_, T> {
        ViewMut { raw: self.raw, route: self.route, borrow: PhantomData }
    }

    #[inline]
    pub(super) fn into_views(self) -> Result<ViewsMut<'a>> {
        // SAFETY: the elements are borrowed exclusively, and none is selected twice.
        Views::one(self.raw, self.route).map(|views| unsafe { views.into_mut() })
    }
}

#[cold]
fn misfit<T>(selection: &CompiledSelection, len: usize) -> Error {
    let type_name = short_name_of::<T>();
    match &selection.shaped {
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
    ($view:ident of $slice:ty, $pointer:path, $($pointer_mut:ident)?) => {
        impl<'a, T> $view<'a, T> {
            /// All of `slice`, which may be longer than a buffer of the `mpi` crate.
            #[inline]
            pub(super) fn whole(slice: $slice) -> Result<Self> where T: MpiDatatype {
                // SAFETY: that selection is for `T` and fits any slice, and this one is borrowed.
                let raw = unsafe { RawView::new(CompiledSelection::of_slices::<T>()?, $pointer(slice) as *mut [T]) };
                Ok(Self { raw, route: Route::Auto, borrow: PhantomData })
            }

            #[inline]
            pub(super) fn raw(&self) -> RawView<'a> {
                self.raw
            }

            /// The number of elements that the view sends.
            pub fn len(&self) -> usize {
                self.raw.len()
            }

            /// Whether the view has no elements.
            pub fn is_empty(&self) -> bool {
                self.raw.len() == 0
            }

            /// Overrides the choice that [`send_view`](crate::ViewDestination::send_view) and
            /// its relatives make for this view.
            #[must_use]
            pub fn with_route(mut self, route: Route) -> Self {
                self.route = route;
                self
            }
        }

        // SAFETY: the datatype belongs to the selection, which is borrowed for `'a`. Each tile was
        // checked to lie in the slice, their count to fit, and a writing view to repeat nothing.
        impl_buffer! {
            unsafe impl['a, T] $view<'a, T>, |view|
            datatype: DatatypeRef<'a> = {
                assert!(!is_finalized(), "{}", Error::Finalized { type_name: view.raw.name() });
                view.raw.selection.datatype()
            };
            count = view.raw.tiles() as Count;
            pointer = view.raw.pointer();
            $($pointer_mut = view.raw.pointer();)?
        }

        impl<T> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($view)).field(&self.raw.name()).finish()
            }
        }
    };
}

view!(View of &'a [T], ptr::from_ref,);
view!(ViewMut of &'a mut [T], ptr::from_mut, pointer_mut);

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}
