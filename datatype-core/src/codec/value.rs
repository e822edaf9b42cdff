//! The traits of values that can be sent, and of those that can be received too.

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::step::Step;
use super::summary::{Schema, Summary};
use super::survey::Survey;
use crate::layout::Layout;

/// A value that can be sent as a message: every [`MpiMessage`](trait@MpiMessage), and what borrows
/// one.
///
/// A reference is sent as the value behind it, a `[T]` as a `Vec<T>` and a `str` as a `String`.
/// That holds inside tuples, collections and derived types too, so nothing needs a copy to be sent.
///
/// ```
/// let (step, heights) = (7u32, vec![0.5f32; 100]);
/// let bytes = mpi_datatype::to_bytes(&(step, &heights[..2], "text"))?;
/// let owned: (u32, Vec<f32>, String) = mpi_datatype::from_bytes(&bytes)?;
/// assert_eq!(owned, (7, vec![0.5; 2], "text".to_owned()));
/// # Ok::<(), mpi_datatype::Error>(())
/// ```
///
/// # Safety
/// Its items are private to this crate and its macros; do not implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI message",
    label = "this type, or one inside it, cannot be sent to another rank",
    note = "for a type of your own, add `#[derive(MpiMessage)]` or `#[derive(MpiDatatype)]` to it",
    note = "for another crate's type, turn on mpi-datatype's feature for that version of the crate, or hold it in a field with `#[mpi(with = \"module\")]` or `#[mpi(serde)]`"
)]
pub unsafe trait Sendable {
    /// The layout of a type that travels as its image in memory, under the contract of
    /// `MpiDatatype`. The provided methods serve such a type; any other overrides them.
    #[doc(hidden)]
    const IMAGE: Option<&'static Layout> = None;

    /// A type with the image that the owned form has, if it has one: `(u8, f64)` for `(u8, &f64)`.
    #[doc(hidden)]
    type WithoutReferences: Sendable;

    #[doc(hidden)]
    fn describe(_schema: &mut Schema) -> Summary {
        Summary::image(image_of::<Self>())
    }

    #[doc(hidden)]
    #[inline]
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
        encoder.image(image_of::<Self>(), self);
        Ok(())
    }
}

/// A value that travels as one self-describing MPI message, whatever its length.
///
/// Derive it with [`#[derive(MpiMessage)]`](macro@crate::MpiMessage). It is implemented for
///
/// - every [`MpiDatatype`](trait@crate::MpiDatatype);
/// - the collections of `std`, `String`, `PathBuf`, `OsString` and `CString`;
/// - `Option`, `Result`, `Box`, `Rc`, `Arc`, `Cow`, `Cell`, `RefCell`, arrays and tuples of messages;
/// - `Duration`, `SystemTime`, ranges, `Bound`, `ControlFlow`, `Ordering`, `Reverse`, and IP and
///   socket addresses;
/// - other crates' types, by the [features](crate#features).
///
/// A value that holds references is only [`Sendable`], and arrives as its owned form.
///
/// # Safety
/// Its items are private to this crate and its macros; do not implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be received from an MPI message",
    label = "this type, or one inside it, is not an `MpiMessage`",
    note = "for a type of your own, add `#[derive(MpiMessage)]` or `#[derive(MpiDatatype)]` to it",
    note = "for another crate's type, turn on mpi-datatype's feature for that version of the crate, or hold it in a field with `#[mpi(with = \"module\")]` or `#[mpi(serde)]`",
    note = "a type that borrows can only be sent; receive its owned form, such as `Vec<T>` for `&[T]`"
)]
pub unsafe trait MpiMessage: Sendable {
    #[doc(hidden)]
    #[inline]
    fn decode(decoder: &mut Decoder<'_>) -> Step<Self>
    where
        Self: Sized,
    {
        // SAFETY: `IMAGE` describes `Self`.
        unsafe { decoder.image(image_of::<Self>()) }
    }

    /// Like `decode`, but reuses allocations. `self` stays valid when it fails.
    #[doc(hidden)]
    #[inline]
    fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()>
    where
        Self: Sized,
    {
        match Self::IMAGE {
            // SAFETY: `IMAGE` describes `Self`.
            Some(layout) => unsafe { decoder.image_into(layout, self) },
            None => replace(self, decoder),
        }
    }

    /// Tells `survey` what the value would encode, and lets it take the memory of large blocks.
    #[doc(hidden)]
    #[inline]
    fn survey(&mut self, survey: &mut Survey) {
        match Self::IMAGE {
            Some(layout) => survey.small(layout.size),
            None => survey.unknown(),
        }
    }
}

/// Decodes a new value for `target`. Apart, so that an unoptimised build makes room for it on the
/// stack only when it is called.
#[inline]
pub fn replace<T: MpiMessage>(target: &mut T, decoder: &mut Decoder<'_>) -> Step<()> {
    T::decode(decoder).map(|value| *target = value)
}

#[inline]
fn image_of<T: Sendable + ?Sized>() -> &'static Layout {
    T::IMAGE.expect("a type without an image overrides the provided methods")
}

/// The `WithoutReferences` of every type whose owned form has no image.
pub struct NoImage;

/// Implements the traits for types that have no image, and so make no unsafe claim:
/// `impl[generics] Type { sending } receive[bounds] { receiving }`, the last part if it is owned.
macro_rules! impl_message {
    ($(
        impl[$($generics:tt)*] $type:ty { $($sending:tt)* }
        $(receive $bounds:tt $receiving:tt)?
    )+) => {$(
        // SAFETY: it claims no image.
        #[allow(unsafe_code)]
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> $crate::codec::Sendable for $type {
            type WithoutReferences = $crate::codec::NoImage;
            $($sending)*
        }

        $crate::codec::impl_message!(@receive [$($generics)*] $type, $($bounds $receiving)?);
    )+};
    (@receive $generics:tt $type:ty,) => {};
    (@receive [$($generics:tt)*] $type:ty, [$($bounds:tt)*] { $($receiving:tt)* }) => {
        // SAFETY: it claims no image.
        #[allow(unsafe_code)]
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> $crate::codec::MpiMessage for $type where $($bounds)* {
            $($receiving)*
        }
    };
}
pub(crate) use impl_message;

impl_message!(impl[] NoImage {});
