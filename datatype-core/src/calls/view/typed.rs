//! A selection applied to a borrowed slice.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;

use mpi::Count;
use mpi::datatype::DatatypeRef;

use super::disjoint::check_disjoint;
use super::fit::whole_elements;
use super::select::Selection;
use crate::base::error::{Error, Result};
use crate::cells::selection::CompiledSelection;
use crate::engine::transfer::{RawView, Route, Views, ViewsMut};
use crate::runtime::buffer::impl_buffer;
use crate::runtime::ffi::is_finalized;
use crate::types::datatype::MpiDatatype;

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

impl<T> Selection<T> {
    /// Lends the selected part of `slice` for reading. This takes constant time, and neither
    /// allocates nor calls MPI.
    ///
    /// # Errors
    /// If the selection reaches past the end of the slice, or MPI has been finalized. A selection
    /// of fields without a shape refuses a slice of 2^31 elements or more.
    #[inline]
    pub fn view<'a>(&'a self, slice: &'a [T]) -> Result<View<'a, T>> {
        self.check_readable(slice.len())?;
        // SAFETY: it fits the slice, which is borrowed for `'a`.
        Ok(unsafe { View::new(self.compiled(), ptr::from_ref(slice).cast_mut()) })
    }

    /// Lends the selected part of `slice` for writing. This takes constant time, and neither
    /// allocates nor calls MPI.
    ///
    /// # Errors
    /// As [`view`](Self::view), if an element is selected more than once, and for fields of a struct
    /// with `#[mpi(validate)]`.
    #[inline]
    pub fn view_mut<'a>(&'a self, slice: &'a mut [T]) -> Result<ViewMut<'a, T>> {
        self.check_writable(slice.len())?;
        // SAFETY: it fits the slice, which is borrowed exclusively for `'a`, and repeats nothing.
        Ok(unsafe { ViewMut::new(self.compiled(), slice) })
    }
}

/// A view for each of two lists, if no writer shares a byte with another of either.
#[inline]
pub(super) fn split<'a, T>(
    slice: &'a mut [T],
    reading: &[&'a Selection<T>],
    writing: &[&'a Selection<T>],
) -> Result<(impl Iterator<Item = View<'a, T>>, impl Iterator<Item = ViewMut<'a, T>>)> {
    let (len, slice) = (slice.len(), ptr::from_mut(slice));
    reading.iter().try_for_each(|one| one.check_readable(len))?;
    writing.iter().try_for_each(|one| one.check_writable(len))?;
    check_disjoint(reading, writing, len)?;
    // SAFETY: each fits the slice, which is borrowed exclusively, and a writer's part is its own.
    Ok(unsafe {
        (
            reading.iter().map(move |one| View::new(one.compiled(), slice)),
            writing.iter().map(move |one| ViewMut::new(one.compiled(), slice)),
        )
    })
}

impl<'a, T> View<'a, T> {
    /// The selected elements, in the order in which they travel.
    ///
    /// ```
    /// # use mpi_datatype::prelude::*;
    /// # mpi_datatype::run(|_| {
    /// let (matrix, column) = ([1, 2, 3, 4, 5, 6], Selection::<i32>::vector(3, 1, 2)?);
    /// assert_eq!(column.view(&matrix)?.iter()?.sum::<i32>(), 1 + 3 + 5);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// For a selection of fields, whose view does not borrow the rest of each element.
    pub fn iter(&self) -> Result<impl ExactSizeIterator<Item = &'a T> + Clone + use<'a, T>> {
        // SAFETY: whole elements are borrowed for `'a`.
        Ok(elements::<T>(self.raw())?.map(|element| unsafe { &*element }))
    }

    #[inline]
    pub(super) fn into_views(self) -> Result<Views<'a>> {
        Views::one(self.raw, self.route)
    }
}

impl<'a, T> ViewMut<'a, T> {
    /// As [`View::iter`].
    pub fn iter(&self) -> Result<impl ExactSizeIterator<Item = &T> + Clone> {
        // SAFETY: whole elements are borrowed, and nothing writes them while `self` is shared.
        Ok(elements::<T>(self.raw())?.map(|element| unsafe { &*element }))
    }

    /// As [`View::iter`], to change the elements.
    pub fn iter_mut(&mut self) -> Result<impl ExactSizeIterator<Item = &mut T>> {
        // SAFETY: whole elements are borrowed exclusively, and none is selected twice.
        Ok(elements::<T>(self.raw())?.map(|element| unsafe { &mut *element }))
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

fn elements<T>(view: RawView<'_>) -> Result<impl ExactSizeIterator<Item = *mut T> + Clone> {
    Ok(whole_elements(view)?
        .indices()
        .map(move |index| view.slice().cast::<T>().wrapping_add(index)))
}

macro_rules! view {
    (unsafe impl $view:ident of $slice:ty, $pointer:path, $($pointer_mut:ident)?) => {
        impl<'a, T> $view<'a, T> {
            /// # Safety
            /// As [`RawView::new`]. For a writing view, the borrow is exclusive and repeats nothing.
            #[inline]
            pub(super) unsafe fn new(selection: &'a CompiledSelection, slice: *mut [T]) -> Self {
                // SAFETY: the caller's promise.
                let raw = unsafe { RawView::new(selection, slice) };
                Self { raw, route: Route::Auto, borrow: PhantomData }
            }

            /// All of `slice`, which may be longer than a buffer of the `mpi` crate.
            #[inline]
            pub(super) fn whole(slice: $slice) -> Result<Self> where T: MpiDatatype {
                // SAFETY: that selection is for `T` and fits any slice, and this one is borrowed.
                Ok(unsafe { Self::new(CompiledSelection::of_slices::<T>()?, $pointer(slice) as *mut [T]) })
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
                view.raw.selection().datatype()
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

// SAFETY: each borrows its slice in the way given, and only the exclusive one gives a pointer to write.
view!(unsafe impl View of &'a [T], ptr::from_ref,);
view!(unsafe impl ViewMut of &'a mut [T], ptr::from_mut, pointer_mut);

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}
