//! The trait of fixed-size types, and the ways in which a type comes to have it.

use mpi::datatype::{Equivalence, UncommittedDatatypeRef};
use mpi::raw::{AsRaw, FromRaw};

use crate::types::codec::{MpiMessage, Sendable, with_tuples};
use crate::types::layout::{Kind, Layout};

/// A fixed-size type that MPI can move as it lies in memory.
///
/// Derive it with [`#[derive(MpiDatatype)]`](macro@crate::MpiDatatype). It is implemented for
/// integers, `NonZero`, floats, `bool`, `char`, `Wrapping`, `Saturating`, `PhantomData`, and
/// arrays and tuples of datatypes. The [features](crate#features) add other crates' types.
///
/// # Safety
/// Write an impl by hand only for a type that the derive cannot see into. `LAYOUT` must be built
/// for `Self`, and be true of it:
///
/// - each field holds a value of the type whose layout it gives, at the offset it gives, and no
///   two fields overlap;
/// - every byte outside the fields is padding, and may be left uninitialised or overwritten;
/// - any valid values of the fields make a valid `Self`, on any rank, and so does a bitwise copy;
/// - `Self` has no interior mutability.
///
/// Then [`impl_message_and_equivalence!`](crate::impl_message_and_equivalence) adds the other two
/// traits that the derive would.
///
/// ```
/// use mpi_datatype::{Layout, MpiDatatype};
///
/// # mod graphics { #[repr(C)] pub struct Rgb { red: f32, green: f32, blue: f32 } }
/// #[repr(transparent)]
/// struct Colour(graphics::Rgb);
///
/// // SAFETY: `Rgb` is documented as three `f32` under `repr(C)`, with any values.
/// unsafe impl MpiDatatype for Colour {
///     const LAYOUT: &'static Layout = &Layout::same_as::<Self>(<[f32; 3]>::LAYOUT);
/// }
/// mpi_datatype::impl_message_and_equivalence!(Colour);
///
/// assert_eq!(Colour::LAYOUT.wire_size(), 12);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI datatype",
    label = "not an `MpiDatatype`",
    note = "a datatype has a fixed size and holds its data in itself; any other value travels with `#[derive(MpiMessage)]`",
    note = "a type of your own needs `#[derive(MpiDatatype)]`; another crate's needs a wrapper with an `#[mpi(pod)]` or `#[mpi(equivalence)]` field, or an impl by hand",
    note = "types of `glam`, `nalgebra`, `num-complex`, `half` and `uuid` need mpi-datatype's feature of that name; if it is on already, your version of the crate is older and has its own feature, such as `glam033`"
)]
pub unsafe trait MpiDatatype: MpiMessage + Sized {
    /// The type's fields, offsets and valid values. Print it to see them as a table.
    const LAYOUT: &'static Layout;
}

/// The one bound for generic code that uses both this crate's calls and the `mpi` crate's.
///
/// Every derived [`MpiDatatype`](trait@MpiDatatype) has it, and so do the plain numbers and `bool`.
///
/// ```
/// use mpi_datatype::MpiEquivalence;
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::prelude::*;
///
/// fn share<T: MpiEquivalence>(root: &impl Root, items: &mut Vec<T>, last: &mut T) {
///     root.broadcast_message(items).unwrap();
///     root.broadcast_into(last);
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not both an `MpiDatatype` and the `mpi` crate's `Equivalence`",
    label = "the `mpi` crate's calls do not take it",
    note = "for a type of your own, add `#[derive(MpiDatatype)]` and `#[repr(C)]` to it",
    note = "only the `mpi` crate could give its trait to arrays, tuples and other crates' types: ask for `MpiDatatype` alone, and pass slices to its calls as `as_buffer(&items)` or `as_buffer_mut(&mut items)`"
)]
pub trait MpiEquivalence: MpiDatatype + Equivalence {}

#[diagnostic::do_not_recommend]
impl<T: MpiDatatype + Equivalence> MpiEquivalence for T {}

/// Implements `MpiDatatype` and `MpiMessage` for types of other crates:
/// `unsafe impl[generics] Type = layout;`.
///
/// # Safety
/// The layout keeps the contract of `MpiDatatype`.
macro_rules! impl_datatype {
    ($(unsafe impl[$($generics:tt)*] $type:ty = $layout:expr;)+) => {$(
        // SAFETY: argued where the macro is used.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> $crate::types::datatype::MpiDatatype for $type {
            const LAYOUT: &'static $crate::types::layout::Layout = &$layout;
        }

        // SAFETY: its layout is true of it.
        $crate::__impl_message_as_image! {
            #[diagnostic::do_not_recommend] unsafe impl[$($generics)*] $type
        }
    )+};
}
pub(super) use impl_datatype;

/// Makes a datatype a message.
///
/// # Safety
/// The type keeps the contract of `MpiDatatype`, whose layout becomes its image.
#[doc(hidden)]
#[macro_export]
macro_rules! __impl_message_as_image {
    ($(#[$attribute:meta])* unsafe impl[$($generics:tt)*] $type:ty $(where $($bounds:tt)*)?) => {
        $(#[$attribute])*
        // SAFETY: the image is the datatype's layout.
        unsafe impl<$($generics)*> $crate::Sendable for $type $(where $($bounds)*)? {
            const IMAGE: ::core::option::Option<&'static $crate::Layout> =
                ::core::option::Option::Some(<Self as $crate::MpiDatatype>::LAYOUT);
            type WithoutReferences = Self;
        }

        $(#[$attribute])*
        // SAFETY: as above.
        unsafe impl<$($generics)*> $crate::MpiMessage for $type $(where $($bounds)*)? {}
    };
}

/// Arrays and tuples are messages whatever they hold, and have an image when they hold datatypes.
macro_rules! composites {
    ($(unsafe impl[$($generics:tt)*] $type:ty;)+) => {$(
        // SAFETY: argued where the macro is used.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> MpiDatatype for $type {
            const LAYOUT: &'static Layout = Self::IMAGE.expect(
                "a hand-written `MpiDatatype` needs `impl_message_and_equivalence!`, not `#[derive(MpiMessage)]`",
            );
        }
    )+};
    ($(($($index:tt $part:ident),+))+) => {
        // SAFETY: the image of a tuple is under the same contract.
        composites!($(unsafe impl[$($part: MpiDatatype),+] ($($part,)+);)+);
    };
}

// SAFETY: the image of an array is under the same contract.
composites!(unsafe impl[T: MpiDatatype, const N: usize] [T; N];);
with_tuples!(composites);

/// The `[Number; LEN]` in the bytes of a constant, to prove the layout of a type with private fields.
#[allow(unused_macros, reason = "it depends on the features")]
macro_rules! numbers_in {
    ($value:expr, $type:ty => [$number:ty; $len:expr]) => {{
        const VALUE: $type = $value;
        // SAFETY: it is evaluated while compiling, where another size, an uninitialised byte or an
        // invalid value is an error.
        #[allow(unsafe_code)]
        const NUMBERS: [$number; $len] = unsafe { std::mem::transmute(VALUE) };
        NUMBERS
    }};
}
#[allow(unused_imports)]
pub(super) use numbers_in;

/// `#[mpi(equivalence)]`.
///
/// # Safety
/// `LAYOUT` describes `Self`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel as `#[mpi(equivalence)]`",
    label = "does not implement `mpi::traits::Equivalence`",
    note = "remove the attribute if the type is an `MpiDatatype`; otherwise derive `MpiDatatype` for it"
)]
pub unsafe trait EquivalenceField: Sized {
    /// Opaque.
    const LAYOUT: &'static Layout;
}

// SAFETY: the layout is opaque, so only the type's own datatype ever touches its bytes.
#[diagnostic::do_not_recommend]
unsafe impl<T: Equivalence> EquivalenceField for T {
    const LAYOUT: &'static Layout = &Layout::of::<T>(Kind::Opaque(|borrower| {
        let datatype = T::equivalent_datatype();
        // SAFETY: `datatype` outlives the loan.
        borrower(unsafe { UncommittedDatatypeRef::from_raw(datatype.as_raw()) });
    }));
}
