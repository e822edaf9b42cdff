//! The trait of values that can be sent as a message.

use super::allocation::Allocation;
use super::decoder::Decoder;
use super::encoder::Encoder;
use super::shape::{Schema, Shape};
use super::step::Step;
use crate::layout::Layout;

/// A value that travels as one self-describing MPI message, whatever its length.
///
/// Derive it with [`#[derive(MpiMessage)]`](macro@crate::MpiMessage). It is implemented for
///
/// - every [`MpiDatatype`](trait@crate::MpiDatatype);
/// - `Vec`, `VecDeque`, boxed slices, `String`, `Box<str>`, and the maps and sets of `std`;
/// - `Option`, `Result`, `Box`, arrays and tuples of messages.
///
/// A `[T]` or `str` can be sent too, and arrives as a `Vec<T>` or `String`.
///
/// # Safety
/// Its items are private to this crate and its macros; do not implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an MPI message",
    label = "cannot be sent to another rank",
    note = "a pointer, reference, `Rc` or trait object is an address, and an address means nothing on another rank: hold the data itself, in a `Vec`, `String` or `Box`",
    note = "for a type of your own, add `#[derive(MpiMessage)]` or `#[derive(MpiDatatype)]` to it",
    note = "for another crate's type, mark the field `#[mpi(serde)]` or `#[mpi(pod)]`; to leave a field out, mark it `#[mpi(skip)]`"
)]
pub unsafe trait MpiMessage {
    /// The layout of a type that travels as its image in memory, under the contract of
    /// `MpiDatatype`. The provided methods serve such a type; any other overrides them.
    #[doc(hidden)]
    const IMAGE: Option<&'static Layout> = None;

    #[doc(hidden)]
    fn describe(_schema: &mut Schema) -> Shape {
        Shape::image(image_of::<Self>())
    }

    #[doc(hidden)]
    #[inline]
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
        encoder.image(self);
        Ok(())
    }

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
        // SAFETY: `IMAGE` describes `Self`.
        unsafe { decoder.image_into(image_of::<Self>(), self) }
    }

    /// Empties the value's one block of elements and hands over its memory, to receive into.
    #[doc(hidden)]
    #[inline]
    fn take_block(&mut self) -> Option<Allocation> {
        None
    }
}

#[inline]
fn image_of<T: MpiMessage + ?Sized>() -> &'static Layout {
    T::IMAGE.expect("a type without an image overrides the provided methods")
}
