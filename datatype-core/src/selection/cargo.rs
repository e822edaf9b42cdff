//! The contents of one message: one or more parts.

use std::borrow::Cow;

use super::part::Part;
use super::plan::Plan;
use super::route::Route;
use crate::datatype::MpiDatatype;
use crate::error::{ArgumentKind, Fault, Result};
use crate::layout::Scalar;
use crate::pack::Direction;

/// What [`send_view`](crate::ViewDestination::send_view) can send: any view, and any slice, `Vec`
/// or array of an [`MpiDatatype`](trait@MpiDatatype). The trait is sealed.
pub trait AnyView: Lend {}

impl<V: Lend + ?Sized> AnyView for V {}

/// What [`receive_view`](crate::ViewSource::receive_view) can fill: any writing view, and any
/// slice, `Vec` or array of an [`MpiDatatype`](trait@MpiDatatype). The trait is sealed.
pub trait AnyViewMut: LendMut {}

impl<V: LendMut + ?Sized> AnyViewMut for V {}

/// Lends parts that can be read for as long as they are borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a view, nor a slice of an `MpiDatatype`",
    note = "make a view with `selection.view(&data)?`, or send a single value with `send_message`"
)]
pub trait Lend {
    fn lend(&self) -> Result<Cargo<'_>>;
}

/// Lends parts that can be written for as long as they are borrowed, and that never overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writing view, nor a slice of an `MpiDatatype`",
    note = "make a writing view with `selection.view_mut(&mut data)?`"
)]
pub trait LendMut {
    fn lend_mut(&mut self) -> Result<Cargo<'_>>;
}

pub struct Cargo<'a> {
    parts: Parts<'a>,
    pub(super) route: Route,
}

enum Parts<'a> {
    One(Part<'a>),
    Many(&'a [Part<'a>]),
}

impl<'a> Cargo<'a> {
    #[inline]
    pub(super) fn one(part: Part<'a>, route: Route) -> Self {
        Self { parts: Parts::One(part), route }
    }

    #[inline]
    pub(super) fn many(parts: &'a [Part<'a>], route: Route) -> Self {
        Self { parts: Parts::Many(parts), route }
    }

    #[inline]
    fn slice<T: MpiDatatype>(slice: *mut [T]) -> Result<Self> {
        let plan = Cow::Borrowed(Plan::of_slices::<T>()?);
        Ok(Self::one(Part { plan, slice: slice.cast(), len: slice.len() }, Route::Auto))
    }

    #[inline]
    pub(super) fn parts(&self) -> &[Part<'a>] {
        match &self.parts {
            Parts::One(part) => std::slice::from_ref(part),
            Parts::Many(parts) => parts,
        }
    }

    #[inline]
    pub(super) fn wire_bytes(&self) -> Result<usize> {
        let total = self
            .parts()
            .iter()
            .try_fold(0_isize, |sum, part| sum.checked_add_unsigned(part.wire_bytes()));
        total.map(isize::cast_unsigned).ok_or_else(|| {
            ArgumentKind::TooLarge.error(format!(
                "the size of `{}` overflows; send the views one by one",
                self.name()
            ))
        })
    }

    #[inline]
    pub(super) fn refuse_opaque(&self, action: &'static str) -> Result<()> {
        self.parts().iter().try_for_each(|part| part.element().refuse_opaque(action))
    }

    pub(super) fn name(&self) -> String {
        match self.parts() {
            [part] => part.name(),
            parts => format!("({})", parts.iter().map(Part::name).collect::<Vec<_>>().join(", ")),
        }
    }

    /// Each part, with its offset on the wire.
    pub(super) fn placed(&self) -> impl Iterator<Item = (&Part<'a>, usize)> + Clone {
        self.parts()
            .iter()
            .scan(0, |end, part| Some((part, std::mem::replace(end, *end + part.wire_bytes()))))
    }

    /// # Safety
    /// As [`Part::copy`], for all parts in a row.
    #[inline]
    pub(super) unsafe fn copy(&self, direction: Direction, wire: *mut u8) {
        // SAFETY: the caller's promise.
        self.placed().for_each(|(part, offset)| unsafe { part.copy(direction, wire.add(offset)) });
    }

    /// # Safety
    /// MPI has written all parts in a row at `wire`, and no member is opaque.
    #[inline]
    pub(super) unsafe fn validate(&self, wire: *const u8) -> Result<(), Fault> {
        self.placed().enumerate().try_for_each(|(nth, (part, offset))| {
            // SAFETY: the caller's promise.
            let checked = unsafe { part.element().validate(wire.add(offset), part.len) };
            checked.map_err(|fault| {
                if self.parts().len() > 1 { fault.in_field(&nth.to_string()) } else { fault }
            })
        })
    }

    /// The scalar that all of the message is a run of, if there is one.
    #[inline]
    pub(super) fn uniform(&self) -> Option<Scalar> {
        let first = self.parts().first().map_or(Some(Scalar::U8), |part| part.element().uniform);
        first.filter(|_| self.parts().iter().all(|part| part.element().uniform == first))
    }

    /// The lowest address that is selected.
    #[inline]
    pub(super) fn pointer(&self) -> *mut u8 {
        let filled = self.parts().iter().filter(|part| part.wire_bytes() > 0);
        filled.map(Part::pointer).min().unwrap_or(std::ptr::dangling_mut())
    }
}

macro_rules! lend_as_slice {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: MpiDatatype, $($generics)*> Lend for $type {
            #[inline]
            fn lend(&self) -> Result<Cargo<'_>> {
                Cargo::slice((&raw const self[..]).cast_mut())
            }
        }

        impl<T: MpiDatatype, $($generics)*> LendMut for $type {
            #[inline]
            fn lend_mut(&mut self) -> Result<Cargo<'_>> {
                Cargo::slice(&raw mut self[..])
            }
        }
    )*};
}

lend_as_slice!([] [T], [] Vec<T>, [const N: usize] [T; N]);
