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

use super::contract::MpiDatatype;
use crate::types::layout::Layout;

/// Sorts the type `T` of a field.
pub struct Probe<T: ?Sized>(PhantomData<T>);

/// The kind of every type that is not listed below.
pub trait Unrecognised {
    /// The fallback.
    const KIND: Other = Other;
    /// The fallback where the type's spelling shows an address inside it. Only the advice differs.
    const KIND_AROUND_ADDRESS: AroundAddress = AroundAddress;
    /// The fallback for a type without `#[mpi(validate)]`.
    const HAS_RULE: bool = false;
}

/// Both derives give this to a type with `#[mpi(validate)]`. It has none of their bounds, so that
/// `select_fields!` sees it in generic code too.
pub trait HasRule {}

impl<T: HasRule> Probe<T> {
    /// Wins over the trait's.
    pub const HAS_RULE: bool = true;
}

impl<T: ?Sized> Unrecognised for Probe<T> {}

macro_rules! recognise {
    ($kind:ident: $([$($generics:tt)*] $type:ty),+) => {$(
        impl<$($generics)*> Probe<$type> {
            /// Refused in a datatype.
            pub const KIND: $kind = $kind;
            /// The same.
            pub const KIND_AROUND_ADDRESS: $kind = $kind;
        }
    )+};
}

recognise!(Pointer: [T: ?Sized] *const T, [T: ?Sized] *mut T, [T: ?Sized] NonNull<T>);
recognise!(Reference: [T: ?Sized] &T, [T: ?Sized] &mut T, [T: ?Sized] Rc<T>, [T: ?Sized] Arc<T>);
recognise!(Heap: [T: ?Sized] Box<T>, [T] Vec<T>, [] String, [T] VecDeque<T>);
recognise!(Heap: [K, V, S] HashMap<K, V, S>, [K, V] BTreeMap<K, V>, [T, S] HashSet<T, S>, [T] BTreeSet<T>);
recognise!(Optional: [T] Option<T>);

// The compiler quotes the signatures below in its errors, so no macro writes them.

/// A message accepts every kind but [`Pointer`], whose own method wins over this one.
pub trait MessageKind: Sized {
    /// Always compiles.
    fn message<T: ?Sized>(self) {}
}

impl<K> MessageKind for K {}

/// The kind of a field that may travel.
pub struct Other;

impl Other {
    /// The field's layout.
    pub const fn layout<T: DatatypeField>(self) -> &'static Layout {
        T::LAYOUT
    }
}

/// `MpiDatatype`, with an error that blames the field's type as a whole.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI datatype",
    label = "this type, or one inside it, is not an `MpiDatatype`",
    note = "for a type of your own, add `#[derive(MpiDatatype)]` and `#[repr(C)]` to it",
    note = "for another crate's type, mark the field `#[mpi(pod)]` if it is `bytemuck::Pod`, or `#[mpi(equivalence)]` if it is `mpi::traits::Equivalence`; or use `#[derive(MpiMessage)]`, which takes the plain types of `std`, and any other through `#[mpi(with = \"module\")]` or `#[mpi(serde)]`",
    note = "types of `glam`, `nalgebra`, `num-complex`, `half` and `uuid` need mpi-datatype's feature of that name; if it is on already, your version of the crate is older and has its own feature, such as `glam033`"
)]
pub trait DatatypeField: MpiDatatype {}

#[diagnostic::do_not_recommend]
impl<T: MpiDatatype> DatatypeField for T {}

/// The kind of a field such as `(u8, *mut f64)`. It may still travel: `PhantomData<*mut f64>` does.
pub struct AroundAddress;

impl AroundAddress {
    /// The field's layout.
    pub const fn layout<T: NoAddressInside>(self) -> &'static Layout {
        T::LAYOUT
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI datatype",
    label = "it holds an address, and an address means nothing on another rank",
    note = "if the length is fixed, store the data in the field: `[T; N]`",
    note = "if it varies, use a `Vec<T>` with `#[derive(MpiMessage)]`, or send a `Flexible<Header, T>`"
)]
pub trait NoAddressInside: MpiDatatype {}

#[diagnostic::do_not_recommend]
impl<T: MpiDatatype> NoAddressInside for T {}

/// The kind of references, counted or not, which a message follows.
pub struct Reference;

impl Reference {
    /// Never compiles.
    pub const fn layout<T: NoAddress>(self) -> &'static Layout {
        T::LAYOUT
    }
}

/// The kind of raw pointers. The derive names it for function pointers, which no impl
/// can list.
pub struct Pointer;

impl Pointer {
    /// Never compiles.
    pub const fn layout<T: NoAddress>(self) -> &'static Layout {
        T::LAYOUT
    }

    /// Never compiles.
    pub fn message<T: OwnedData + ?Sized>(self) {}
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI datatype: it holds an address",
    label = "an address means nothing on another rank",
    note = "if the length is fixed, store the data in the field: `[T; N]`",
    note = "if it varies, use a `Vec<T>` with `#[derive(MpiMessage)]`, or send a `Flexible<Header, T>`"
)]
pub trait NoAddress: MpiDatatype {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI message: it holds an address",
    label = "an address means nothing on another rank",
    note = "hold the data itself, in a `Vec`, `String` or `Box`, or a reference to it; or leave the field out with `#[mpi(skip)]`"
)]
pub trait OwnedData {}

/// The kind of boxes and collections.
pub struct Heap;

impl Heap {
    /// Never compiles.
    pub const fn layout<T: NoHeap>(self) -> &'static Layout {
        T::LAYOUT
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI datatype: its data is on the heap",
    label = "the field holds only an address, and an address means nothing on another rank",
    note = "if the length is fixed, store the data in the field: `[T; N]`",
    note = "if it varies, use `#[derive(MpiMessage)]` instead, or send a `Flexible<Header, T>`"
)]
pub trait NoHeap: MpiDatatype {}

/// The kind of `Option`.
pub struct Optional;

impl Optional {
    /// Never compiles.
    pub const fn layout<T: NoOption>(self) -> &'static Layout {
        T::LAYOUT
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI datatype: `Option` has no defined layout",
    label = "another program could not tell `None` from `Some`",
    note = "use `mpi_datatype::MpiOption<T>`, which has a fixed layout and converts with `.into()`",
    note = "or keep the `Option` and use `#[derive(MpiMessage)]` instead"
)]
pub trait NoOption: MpiDatatype {}
