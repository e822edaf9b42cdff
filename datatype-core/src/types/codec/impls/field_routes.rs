//! How a field travels when an attribute says so. Each route is a trait, so that a field that
//! does not suit it gets one error that says why.

use crate::types::codec::format::decoder::Decoder;
use crate::types::codec::format::encoder::Encoder;
use crate::types::codec::format::image::Image;
use crate::types::codec::format::step::Step;
use crate::types::codec::format::summary::{Form, Schema, Summary};
use crate::types::codec::format::survey::Survey;
use crate::types::codec::format::value::{MpiMessage, Sendable};
use crate::types::layout::{Layout, obeying};

/// No other crate can name it, and so none can implement a trait with a `SEAL`. An impl is handed
/// the encoder or the decoder, and could pass padding off as data.
pub struct Seal;

/// `Sendable` under other names, each with its own error; a `Sized` one is `MpiMessage` as well.
/// Bounds on types that differ only in a lifetime would be ambiguous, so each field that has a
/// bound of its own has an `INDEX` of its own.
macro_rules! native_routes {
    ($($(#[$attribute:meta])+ $name:ident $(: $sized:ident)? = [$($bounds:tt)+];)+) => {$(
        $(#[$attribute])+
        #[allow(missing_docs, reason = "the methods are those of `Sendable` and `MpiMessage`")]
        pub trait $name<const INDEX: usize = 0> $(: $sized)? {
            const SEAL: Seal;
            fn describe(schema: &mut Schema) -> Summary;
            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()>;
            $(
                fn decode(decoder: &mut Decoder<'_>) -> Step<Self> where Self: $sized;
                fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()>;
                fn survey(&mut self, survey: &mut Survey);
            )?
        }

        #[diagnostic::do_not_recommend]
        impl<T: $($bounds)+, const INDEX: usize> $name<INDEX> for T {
            const SEAL: Seal = Seal;

            fn describe(schema: &mut Schema) -> Summary {
                <T as Sendable>::describe(schema)
            }

            #[inline(always)]
            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                Sendable::encode(self, encoder)
            }
            $(
                #[inline(always)]
                fn decode(decoder: &mut Decoder<'_>) -> Step<Self> where Self: $sized {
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
            )?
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
    MessageField: Sized = [MpiMessage];

    /// The same, where the spelling shows a pointer. `PhantomData<*mut f64>` still travels.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot travel in an MPI message: it holds an address",
        label = "an address means nothing on another rank",
        note = "hold the data itself, in a `Vec`, `String` or `Box`, or a reference to it; or leave the field out with `#[mpi(skip)]`"
    )]
    PointerField: Sized = [MpiMessage];

    /// The same, where the spelling shows a reference or a lifetime.
    #[diagnostic::on_unimplemented(
        message = "a field of type `{Self}` cannot be received",
        label = "a type that borrows can only be sent",
        note = "receive a type whose fields have the same names and the owned types, such as `Vec<T>` for `&[T]` and `String` for `&str`; a `Cow` travels both ways"
    )]
    BorrowingField: Sized = [MpiMessage];

    /// A field that gives a reference to a generic type, and so is bounded as a whole.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot travel in an MPI message",
        label = "this type, or one inside it, cannot be sent to another rank",
        note = "for a type of your own, add `#[derive(MpiMessage)]` or `#[derive(MpiDatatype)]` to it"
    )]
    SendableField = [Sendable + ?Sized];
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
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel as `#[mpi(pod)]`",
    label = "not a `bytemuck::Pod`",
    note = "`#[mpi(pod)]` needs a type for which any bytes are a value, and mpi-datatype's default feature `bytemuck`",
    note = "many crates implement `Pod` only when their own `bytemuck` feature is on"
)]
pub trait PodField: Sized {
    /// No other crate can name its type, so it is a seal too.
    const POD: Image<Self>;

    /// Plain bytes.
    const LAYOUT: &'static Layout = Self::POD.layout();

    /// As in `MpiMessage`.
    fn describe(_: &mut Schema) -> Summary {
        Summary::image(Self::LAYOUT)
    }

    /// As in `MpiMessage`.
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
        encoder.image(Self::POD, self);
        Ok(())
    }

    /// As in `MpiMessage`.
    fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
        decoder.image(Self::POD)
    }
}

#[cfg(feature = "bytemuck")]
#[diagnostic::do_not_recommend]
impl<T: bytemuck::Pod> PodField for T {
    const POD: Image<Self> = Image::POD;
}

/// `#[mpi(serde)]`.
///
/// # Safety
/// What `decode` takes for plain bytes, `encode` has written as such, and not as an image.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel as `#[mpi(serde)]`",
    label = "not `Serialize + DeserializeOwned`",
    note = "`#[mpi(serde)]` needs both traits on the field's type, and mpi-datatype's feature `serde`"
)]
pub unsafe trait SerdeField: Sized {
    /// Only this crate implements it.
    const SEAL: Seal;

    /// As in `MpiMessage`.
    fn describe(_: &mut Schema) -> Summary {
        Summary::unbounded(Form::Serde, &[])
    }

    /// As in `MpiMessage`.
    fn encode(&self, encoder: &mut Encoder<'_>) -> Step<()>;

    /// As in `MpiMessage`.
    fn decode(decoder: &mut Decoder<'_>) -> Step<Self>;
}

#[cfg(feature = "serde")]
#[diagnostic::do_not_recommend]
// SAFETY: it writes and reads only a length and the bytes of its CBOR.
unsafe impl<T: serde::Serialize + serde::de::DeserializeOwned> SerdeField for T {
    const SEAL: Seal = Seal;

    fn encode(&self, encoder: &mut Encoder<'_>) -> Step<()> {
        encoder.counted(|output| super::cbor::write(self, output))
    }

    fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
        let len = decoder.length()?;
        super::cbor::read(decoder.plain(len)?)
    }
}
