//! The trait of fixed-size types.

use crate::codec::MpiMessage;
use crate::layout::Layout;

/// A fixed-size type that MPI can move as it lies in memory.
///
/// Derive it with [`#[derive(MpiDatatype)]`](macro@crate::MpiDatatype). It is implemented for
/// integers, `NonZero`, floats, `bool`, `char`, `Wrapping`, `PhantomData`, and
/// arrays and tuples of datatypes. The features `num-complex`, `nalgebra` and `glam` add those
/// crates' types.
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
    note = "a pointer, reference, `Box`, `Vec` or `String` holds an address, and an address means nothing on another rank: use a fixed array `[T; N]`, a `Flexible<Header, T>`, or `#[derive(MpiMessage)]`",
    note = "a type of your own needs `#[derive(MpiDatatype)]`; another crate's needs the feature `num-complex`, `nalgebra` or `glam`, a wrapper with an `#[mpi(pod)]` or `#[mpi(equivalence)]` field, or an impl by hand"
)]
pub unsafe trait MpiDatatype: MpiMessage + Sized {
    /// The type's fields, offsets and valid values. Print it to see them as a table.
    const LAYOUT: &'static Layout;
}

/// Implements `MpiDatatype` and `MpiMessage` for types of other crates:
/// `impl[generics] Type = layout;`. Each use argues the contract of `MpiDatatype`.
macro_rules! impl_datatype {
    ($(impl[$($generics:tt)*] $type:ty = $layout:expr;)+) => {$(
        // SAFETY: argued where the macro is used.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> $crate::datatype::MpiDatatype for $type {
            const LAYOUT: &'static $crate::layout::Layout = &$layout;
        }

        // SAFETY: the image is the datatype's layout.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> $crate::codec::MpiMessage for $type {
            const IMAGE: Option<&'static $crate::layout::Layout> =
                Some(<Self as $crate::datatype::MpiDatatype>::LAYOUT);
        }
    )+};
}
pub(super) use impl_datatype;
