//! How the derives reach a field's layout, so that a field that cannot travel gets one error
//! that fits it.
//!
//! The derive writes `Probe::<T>::KIND.layout::<T>()`. An inherent `KIND` wins over the trait's,
//! so the compiler picks the kind by what `T` is, however it is spelled. Only an unrecognised
//! type can yield a layout; the other kinds ask for a trait that nothing implements.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

use mpi::datatype::{Equivalence, UncommittedDatatypeRef};
use mpi::raw::{AsRaw, FromRaw};

use super::contract::MpiDatatype;
use crate::codec::MpiMessage;
use crate::layout::{Kind, Layout};

/// Sorts the type `T` of a field.
pub struct Probe<T: ?Sized>(PhantomData<T>);

/// The kind of every type that is not listed below.
pub trait Unrecognised {
    /// The fallback.
    const KIND: AnyField = AnyField;
}

impl<T: ?Sized> Unrecognised for Probe<T> {}

pub struct AnyField;

impl AnyField {
    pub const fn layout<T: MpiDatatype>(self) -> &'static Layout {
        T::LAYOUT
    }

    pub fn message<T: MpiMessage>(self) {}
}

macro_rules! refused_kinds {
    ($(
        $(#[$diagnostic:meta])*
        $kind:ident needs $unmet:ident, as a message $message:ident: $([$($generics:tt)*] $type:ty),+;
    )+) => {$(
        $(#[$diagnostic])*
        pub trait $unmet {
            const LAYOUT: &'static Layout;
        }

        pub struct $kind;

        impl $kind {
            pub const fn layout<T: $unmet>(self) -> &'static Layout {
                T::LAYOUT
            }

            pub fn message<T: $message>(self) {}
        }

        $(impl<$($generics)*> Probe<$type> {
            /// Refused in a datatype.
            pub const KIND: $kind = $kind;
        })+
    )+};
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI message: it holds an address",
    label = "an address means nothing on another rank",
    note = "hold the data itself, in a `Vec`, `String` or `Box`, or leave the field out with `#[mpi(skip)]`"
)]
pub trait OwnsItsData {}

refused_kinds! {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot travel in an MPI datatype: it holds an address",
        label = "an address means nothing on another rank",
        note = "if the length is fixed, store the data in the field: `[T; N]`",
        note = "if it varies, use a `Vec<T>` field with `#[derive(MpiMessage)]`, or send a `Flexible<Header, T>`"
    )]
    PointerField needs HoldsNoAddress, as a message OwnsItsData:
        [T: ?Sized] *const T, [T: ?Sized] *mut T, [T: ?Sized] &T, [T: ?Sized] &mut T,
        [T: ?Sized] NonNull<T>, [T: ?Sized] Rc<T>, [T: ?Sized] Arc<T>;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot travel in an MPI datatype: its data is on the heap",
        label = "the field holds only an address, and an address means nothing on another rank",
        note = "if the length is fixed, store the data in the field: `[T; N]`",
        note = "if it varies, use `#[derive(MpiMessage)]` instead, or send a `Flexible<Header, T>`"
    )]
    HeapField needs HoldsItsData, as a message MpiMessage:
        [T: ?Sized] Box<T>, [T] Vec<T>, [] String, [T] VecDeque<T>,
        [K, V, S] HashMap<K, V, S>, [K, V] BTreeMap<K, V>, [T, S] HashSet<T, S>, [T] BTreeSet<T>;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot travel in an MPI datatype: `Option` has no defined layout",
        label = "another program could not tell `None` from `Some`",
        note = "use `mpi_datatype::MpiOption<T>`, which has a fixed layout and converts with `.into()`",
        note = "or keep the `Option` and use `#[derive(MpiMessage)]` instead"
    )]
    OptionField needs HasDefinedLayout, as a message MpiMessage: [T] Option<T>;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI datatype: it holds the address of code",
    label = "an address means nothing on another rank",
    note = "send an enum with `#[derive(MpiDatatype)]` that says which function to call; for data, use a fixed array `[T; N]`, a `Flexible<Header, T>` or `#[derive(MpiMessage)]`"
)]
pub trait HoldsNoCode {
    const LAYOUT: &'static Layout;
}

impl<T: ?Sized> Probe<T> {
    /// For function pointers and trait objects. No impl can list them, so the derive goes by
    /// their syntax, which no other type can have.
    pub const fn code() -> &'static Layout
    where
        T: HoldsNoCode,
    {
        T::LAYOUT
    }
}

/// `#[mpi(equivalence)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel as `#[mpi(equivalence)]`",
    label = "does not implement `mpi::traits::Equivalence`",
    note = "remove the attribute if the type is an `MpiDatatype`; a pointer cannot travel either way, since an address means nothing on another rank"
)]
pub trait EquivalenceField: Sized + sealed::Sealed {
    /// Opaque.
    const LAYOUT: &'static Layout;
}

mod sealed {
    pub trait Sealed {}

    #[diagnostic::do_not_recommend]
    impl<T: super::Equivalence> Sealed for T {}
}

#[diagnostic::do_not_recommend]
impl<T: Equivalence> EquivalenceField for T {
    const LAYOUT: &'static Layout = &Layout::of::<T>(Kind::Opaque(|borrower| {
        let datatype = T::equivalent_datatype();
        // SAFETY: `datatype` outlives the loan.
        borrower(unsafe { UncommittedDatatypeRef::from_raw(datatype.as_raw()) });
    }));
}
