//! How a field travels when an attribute says so. Each route is a trait, so that a field that
//! does not suit it gets one error that says why.

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::step::Step;
use super::summary::{Form, Schema, Summary};
use super::survey::Survey;
use super::value::{MpiMessage, Sendable};
use crate::layout::{Kind, Layout, obeying};

/// `MpiMessage` under other names, each with its own error. Bounds on types that differ only in a
/// lifetime would be ambiguous, so each field that has a bound of its own has an `INDEX` of its own.
macro_rules! native_routes {
    ($($(#[$attribute:meta])+ $name:ident;)+) => {$(
        $(#[$attribute])+
        ///
        /// # Safety
        /// Only this crate implements it, since an impl is handed the decoder.
        pub unsafe trait $name<const INDEX: usize = 0>: Sized {
            /// As in `Sendable`.
            fn describe(schema: &mut Schema) -> Summary;

            /// As in `Sendable`.
            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()>;

            /// As in `MpiMessage`.
            fn decode(decoder: &mut Decoder<'_>) -> Step<Self>;

            /// As in `MpiMessage`.
            fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()>;

            /// As in `MpiMessage`.
            fn survey(&mut self, survey: &mut Survey);
        }

        // SAFETY: it only forwards.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: MpiMessage, const INDEX: usize> $name<INDEX> for T {
            fn describe(schema: &mut Schema) -> Summary {
                <T as Sendable>::describe(schema)
            }

            #[inline(always)]
            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                Sendable::encode(self, encoder)
            }

            #[inline(always)]
            fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
                <T as MpiMessage>::decode(decoder)
            }

            #[inline(always)]
            fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
                MpiMessage::decode_into(self, decoder)
            }

            #[inline(always)]
            fn survey(&mut self, survey: &mut Survey) {
                MpiMessage::survey(self, survey);
            }
        }
    )+};
}

native_routes! {
    /// A field without an attribute.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot travel in an MPI message",
        label = "this type, or one inside it, is not an `MpiMessage`",
        note = "for a type of your own, add `#[derive(MpiMessage)]` or `#[derive(MpiDatatype)]` to it",
        note = "for another crate's type, mark the field `#[mpi(with = \"module\")]` to convert it, `#[mpi(serde)]` or `#[mpi(pod)]`; to leave it out, `#[mpi(skip)]`",
        note = "types of `glam`, `nalgebra`, `ndarray`, `num-complex`, `half`, `smallvec` and `uuid` need mpi-datatype's feature of that name; if it is on already, your version of the crate is older and has its own feature, such as `glam033`"
    )]
    MessageField;

    /// The same, where the spelling shows a pointer. `PhantomData<*mut f64>` still travels.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot travel in an MPI message: it holds an address",
        label = "an address means nothing on another rank",
        note = "hold the data itself, in a `Vec`, `String` or `Box`, or a reference to it; or leave the field out with `#[mpi(skip)]`"
    )]
    PointerField;

    /// The same, where the spelling shows a reference or a lifetime.
    #[diagnostic::on_unimplemented(
        message = "a field of type `{Self}` cannot be received",
        label = "a type that borrows can only be sent",
        note = "receive a type whose fields have the same names and the owned types, such as `Vec<T>` for `&[T]` and `String` for `&str`; a `Cow` travels both ways"
    )]
    BorrowingField;
}

/// `Sendable`, for a field that has a bound of its own.
///
/// # Safety
/// Only this crate implements it, since an impl is handed the encoder.
pub unsafe trait SendableField<const INDEX: usize> {
    /// As in `Sendable`.
    fn describe(schema: &mut Schema) -> Summary;

    /// As in `Sendable`.
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()>;
}

// SAFETY: it only forwards.
unsafe impl<T: Sendable + ?Sized, const INDEX: usize> SendableField<INDEX> for T {
    fn describe(schema: &mut Schema) -> Summary {
        <T as Sendable>::describe(schema)
    }

    #[inline(always)]
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
        Sendable::encode(self, encoder)
    }
}

/// `#[mpi(validate)]` on a message.
#[inline]
pub fn validated<T>(decoded: Step<T>, rule: fn(&T) -> Result<(), String>) -> Step<T> {
    if let Ok(value) = &decoded {
        obeying(value, rule)?;
    }
    decoded
}

/// `#[mpi(skip)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no default value for `#[mpi(skip)]`",
    label = "the receiver fills a skipped field with `Default::default()`",
    note = "implement `Default` for the type, or wrap the field in an `Option`"
)]
pub trait SkippedField {
    /// The value that the receiver gets.
    fn fill() -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Default> SkippedField for T {
    fn fill() -> Self {
        Self::default()
    }
}

/// `#[mpi(pod)]`.
///
/// # Safety
/// Any bytes of the type's size are a value of it, and it has no interior mutability.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel as `#[mpi(pod)]`",
    label = "not a `bytemuck::Pod`",
    note = "`#[mpi(pod)]` needs a type for which any bytes are a value, and mpi-datatype's default feature `bytemuck`",
    note = "many crates implement `Pod` only when their own `bytemuck` feature is on"
)]
pub unsafe trait PodField: Sized {
    /// Plain bytes.
    const LAYOUT: &'static Layout = &Layout::of::<Self>(Kind::Bytes);

    /// As in `MpiMessage`.
    fn describe(_: &mut Schema) -> Summary {
        Summary::image(Self::LAYOUT)
    }

    /// As in `MpiMessage`.
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
        encoder.image(Self::LAYOUT, self);
        Ok(())
    }

    /// As in `MpiMessage`.
    fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
        // SAFETY: by this trait's contract, plain bytes are the image of `Self`.
        unsafe { decoder.image(Self::LAYOUT) }
    }
}

// SAFETY: `Pod` promises the same.
#[cfg(feature = "bytemuck")]
#[diagnostic::do_not_recommend]
unsafe impl<T: bytemuck::Pod> PodField for T {}

/// `#[mpi(serde)]`.
///
/// # Safety
/// Only this crate implements it, since an impl is handed the decoder.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel as `#[mpi(serde)]`",
    label = "not `Serialize + DeserializeOwned`",
    note = "`#[mpi(serde)]` needs both traits on the field's type, and mpi-datatype's feature `serde`"
)]
pub unsafe trait SerdeField: Sized {
    /// As in `MpiMessage`.
    fn describe(_: &mut Schema) -> Summary {
        Summary::unbounded(Form::Serde, &[])
    }

    /// As in `MpiMessage`.
    fn encode(&self, encoder: &mut Encoder<'_>) -> Step<()>;

    /// As in `MpiMessage`.
    fn decode(decoder: &mut Decoder<'_>) -> Step<Self>;
}

/// The fingerprint cannot see inside such a field, so it travels as CBOR, which names its own
/// parts, bounds its nesting and spends a byte on every element.
// SAFETY: it takes only plain bytes from the decoder.
#[cfg(feature = "serde")]
#[diagnostic::do_not_recommend]
unsafe impl<T: serde::Serialize + serde::de::DeserializeOwned> SerdeField for T {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Step<()> {
        encoder.counted(|writer| ciborium::into_writer(self, writer).map_err(serde_failure))
    }

    fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
        let len = decoder.length()?;
        let mut bytes = decoder.plain(len)?;
        // serde reserves up to 1 MiB for each nested length, so first see that none is a lie.
        let serde::de::IgnoredAny = ciborium::from_reader(bytes).map_err(serde_failure)?;
        // Text that a visitor only borrows must fit in this buffer.
        let value = ciborium::de::from_reader_with_buffer(&mut bytes, &mut vec![0; len])
            .map_err(serde_failure)?;
        if bytes.is_empty() { Ok(value) } else { Err(serde_failure("bytes are left over")) }
    }
}

#[cfg(feature = "serde")]
fn serde_failure(error: impl std::fmt::Display) -> Box<crate::error::Fault> {
    crate::error::Fault::invalid_value(format!("serde failed: {error}")).into()
}
