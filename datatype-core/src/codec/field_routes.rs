//! How a field travels when an attribute says so. Each route is a trait, so that a field that
//! does not suit it gets one error that says why.

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::shape::{Form, Schema, Shape};
use super::step::Step;
use crate::layout::{Kind, Layout};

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
    fn describe(_: &mut Schema) -> Shape {
        Shape::image(Self::LAYOUT)
    }

    /// As in `MpiMessage`.
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
        encoder.image(self);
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
    fn describe(_: &mut Schema) -> Shape {
        Shape::unbounded(Form::Serde, &[])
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
