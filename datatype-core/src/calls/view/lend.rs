//! What the view calls take: views, and whole slices.

use super::typed::{View, ViewMut};
use crate::base::error::Result;
use crate::engine::transfer::{Views, ViewsMut};
use crate::types::datatype::MpiDatatype;

/// What [`send_view`](crate::ViewDestination::send_view) can send: any view, and any slice, `Vec`
/// or array of an [`MpiDatatype`](trait@MpiDatatype). The trait is sealed.
pub trait AnyView: Lend {}

impl<V: Lend + ?Sized> AnyView for V {}

/// What [`receive_view`](crate::ViewSource::receive_view) can fill: any writing view, and any
/// slice, `Vec` or array of an [`MpiDatatype`](trait@MpiDatatype). The trait is sealed.
pub trait AnyViewMut: LendMut {}

impl<V: LendMut + ?Sized> AnyViewMut for V {}

/// Lends views that can be read for as long as they are borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a view, nor a slice of an `MpiDatatype`",
    note = "make a view with `selection.view(&data)?`, or send a single value with `send_message`"
)]
pub trait Lend {
    fn lend(&self) -> Result<Views<'_>>;

    /// The same elements, for a collective that divides them by tile.
    fn lend_tiled(&self) -> Result<Views<'_>> {
        self.lend()
    }
}

/// Lends views that can be written for as long as they are borrowed, and that never overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writing view, nor a slice of an `MpiDatatype`",
    note = "make a writing view with `selection.view_mut(&mut data)?`"
)]
pub trait LendMut {
    fn lend_mut(&mut self) -> Result<ViewsMut<'_>>;

    /// As [`Lend::lend_tiled`].
    fn lend_tiled_mut(&mut self) -> Result<ViewsMut<'_>> {
        self.lend_mut()
    }
}

macro_rules! lend_as_slice {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: MpiDatatype, $($generics)*> Lend for $type {
            #[inline]
            fn lend(&self) -> Result<Views<'_>> {
                View::whole(&self[..])?.into_views()
            }
        }

        impl<T: MpiDatatype, $($generics)*> LendMut for $type {
            #[inline]
            fn lend_mut(&mut self) -> Result<ViewsMut<'_>> {
                ViewMut::whole(&mut self[..])?.into_views()
            }
        }
    )*};
}

lend_as_slice!([] [T], [] Vec<T>, [const N: usize] [T; N]);

macro_rules! lend_by_reference {
    ($($reference:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<V: Lend + ?Sized> Lend for $reference {
            fn lend(&self) -> Result<Views<'_>> {
                V::lend(self)
            }

            fn lend_tiled(&self) -> Result<Views<'_>> {
                V::lend_tiled(self)
            }
        }
    )*};
}

lend_by_reference!(&V, &mut V);

#[diagnostic::do_not_recommend]
impl<V: LendMut + ?Sized> LendMut for &mut V {
    fn lend_mut(&mut self) -> Result<ViewsMut<'_>> {
        V::lend_mut(self)
    }

    fn lend_tiled_mut(&mut self) -> Result<ViewsMut<'_>> {
        V::lend_tiled_mut(self)
    }
}

impl<T> Lend for View<'_, T> {
    #[inline]
    fn lend(&self) -> Result<Views<'_>> {
        self.into_views()
    }
}

impl<T> Lend for ViewMut<'_, T> {
    #[inline]
    fn lend(&self) -> Result<Views<'_>> {
        Views::one(self.raw(), self.route)
    }
}

impl<T> LendMut for ViewMut<'_, T> {
    #[inline]
    fn lend_mut(&mut self) -> Result<ViewsMut<'_>> {
        self.reborrow().into_views()
    }
}
