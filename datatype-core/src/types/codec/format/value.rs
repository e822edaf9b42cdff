//! The traits of values that can be sent, and of those that can be received too.

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::image::Image;
use super::step::Step;
use super::summary::{Schema, Summary};
use super::survey::Survey;
use crate::types::layout::{Field, Kind, Layout};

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
        Summary::image(Self::IMAGE.expect(OVERRIDDEN))
    }

    #[doc(hidden)]
    #[inline]
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
        encoder.image(const { image_of::<Self>() }.expect(OVERRIDDEN), self);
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
        decoder.image(const { image_of::<Self>() }.expect(OVERRIDDEN))
    }

    /// Like `decode`, but reuses allocations. `self` stays valid when it fails.
    #[doc(hidden)]
    #[inline]
    fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()>
    where
        Self: Sized,
    {
        match const { image_of::<Self>() } {
            Some(image) => decoder.image_into(image, self),
            None => replace(self, decoder),
        }
    }

    /// Tells `survey` what the value would encode, and lets it take the memory of large blocks.
    #[doc(hidden)]
    #[inline]
    fn survey(&mut self, survey: &mut Survey) {
        match Self::IMAGE {
            Some(layout) => survey.small(layout.size()),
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

const OVERRIDDEN: &str = "a type without an image overrides the provided methods";

/// The proof of `T`'s image. A type with an opaque field has none, and no `Codec` either.
pub(in crate::types::codec) const fn image_of<T: Sendable + ?Sized>() -> Option<Image<T>> {
    match T::IMAGE {
        // SAFETY: the contract of `IMAGE`.
        Some(layout) => unsafe { Image::new(layout) },
        None => None,
    }
}

/// An array or a tuple.
///
/// # Safety
/// `IMAGE_OF_PARTS` keeps the contract of [`Sendable::IMAGE`].
pub(in crate::types::codec) unsafe trait Composite {
    /// Set if every part has an image.
    const IMAGE_OF_PARTS: Option<&'static Layout>;
}

/// `T`'s image. A type without one gets a stand-in, because the consts that choose whether to
/// use it are evaluated either way.
const fn part_layout<T: Sendable>() -> &'static Layout {
    match T::IMAGE {
        Some(layout) => layout,
        None => const { &Layout::of::<T>(Kind::Bytes) },
    }
}

// SAFETY: an array is its elements.
unsafe impl<T: Sendable, const N: usize> Composite for [T; N] {
    const IMAGE_OF_PARTS: Option<&'static Layout> = match T::IMAGE {
        Some(_) => Some(const { &Layout::array::<Self>(part_layout::<T>(), N) }),
        None => None,
    };
}

/// Calls a macro with the indices and parameters of every tuple that travels.
macro_rules! with_tuples {
    ($then:ident) => {
        $then! {
            (0 A)
            (0 A, 1 B)
            (0 A, 1 B, 2 C)
            (0 A, 1 B, 2 C, 3 D)
            (0 A, 1 B, 2 C, 3 D, 4 E)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H, 8 I)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H, 8 I, 9 J)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H, 8 I, 9 J, 10 K)
            (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H, 8 I, 9 J, 10 K, 11 L)
        }
    };
}
pub(crate) use with_tuples;

macro_rules! tuple_images {
    ($(($($index:tt $part:ident),+))+) => {$(
        // SAFETY: a tuple is its parts, at the offsets that the compiler gives.
        unsafe impl<$($part: Sendable),+> Composite for ($($part,)+) {
            const IMAGE_OF_PARTS: Option<&'static Layout> = if $($part::IMAGE.is_some())&&+ {
                Some(const { &Layout::structure::<Self>(const { &[$(
                    Field::new(stringify!($index), memoffset::offset_of_tuple!(Self, $index), part_layout::<$part>())
                ),+] }) })
            } else {
                None
            };
        }
    )+};
}

with_tuples!(tuple_images);

/// The `WithoutReferences` of every type whose owned form has no image.
pub struct NoImage;

/// Implements the traits: `unsafe impl[generics] Type { sending } receive[bounds] { receiving }`, the
/// last part if it is owned. A reference adds `=> WithoutReferences` to its type, and a
/// [`Composite`] `=> WithoutReferences, composite`.
///
/// # Safety
/// Encoding writes the parts that `describe` names, and decoding reads just those, in that order. A
/// rank decodes its own share with the padding of its images uninitialised, and must not take that
/// for another part.
macro_rules! impl_message {
    ($(
        unsafe impl[$($generics:tt)*] $type:ty $(=> $plain:ty $(, $composite:ident)?)? { $($sending:tt)* }
        $(receive $bounds:tt $receiving:tt)?
    )+) => {$(
        // SAFETY: it claims no image but that of a `Composite`. The rest is argued where it is used.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> $crate::types::codec::Sendable for $type {
            $crate::types::codec::impl_message!(@image $($plain $(, $composite)?)?);
            $($sending)*
        }

        $crate::types::codec::impl_message!(@receive [$($generics)*] $type, $($bounds $receiving)?);
    )+};
    (@image) => { type WithoutReferences = $crate::types::codec::NoImage; };
    (@image $plain:ty) => { type WithoutReferences = $plain; };
    (@image $plain:ty, composite) => {
        const IMAGE: Option<&'static $crate::types::layout::Layout> =
            <Self as $crate::types::codec::format::value::Composite>::IMAGE_OF_PARTS;
        type WithoutReferences = $plain;
    };
    (@receive $generics:tt $type:ty,) => {};
    (@receive [$($generics:tt)*] $type:ty, [$($bounds:tt)*] { $($receiving:tt)* }) => {
        // SAFETY: as for `Sendable`.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> $crate::types::codec::MpiMessage for $type where $($bounds)* {
            $($receiving)*
        }
    };
}
pub(crate) use impl_message;

// SAFETY: no value of it is ever encoded or decoded.
impl_message!(unsafe impl[] NoImage {});

#[cfg(test)]
mod tests {
    use std::alloc;

    use super::*;
    use crate::base::memory::Allocation;
    use crate::base::memory::as_bytes;
    use crate::types::codec::format::blocks::{LargeBlock, Later, Taken};

    #[test]
    #[should_panic = "the block holds the values"]
    fn spare_room_behind_a_block_is_not_taken_for_values() {
        let mut block = LargeBlock::new(0, 8, Allocation::new(alloc::Layout::new::<u64>(), 16));
        block.room()[..8].copy_from_slice(as_bytes(&[0; 8]));
        let (image, later) = (image_of::<u64>().unwrap(), &mut Later::default());
        // SAFETY: all the bytes that the block has are initialised.
        _ = unsafe { image.take_all(Taken::Apart(&mut block), 2, &mut Vec::new(), later) };
    }
}
