//! Values that travel as others: `#[mpi(with)]` fields, and types of `std` and other crates.

use std::fmt::Display;

use super::borrowed::SendsAs;
use crate::base::error::Fault;
use crate::types::codec::entry::Codec;
use crate::types::codec::format::decoder::Decoder;
use crate::types::codec::format::encoder::Encoder;
use crate::types::codec::format::step::Step;
use crate::types::codec::format::summary::{Schema, Summary};
use crate::types::codec::format::value::{MpiMessage, Sendable};
use crate::types::layout::short_name_of;

/// An `#[mpi(with)]` field of type `T`, which travels as an `M`.
pub struct With<T, M, R> {
    from_message: fn(M) -> R,
    into_step: fn(R) -> Step<T>,
}

impl<T, M, R> With<T, M, R> {
    /// The one place with this bound, so that a mistake is reported once.
    #[inline(always)]
    pub fn new(from_message: fn(M) -> R) -> Self
    where
        R: Converted<T>,
    {
        Self { from_message, into_step: R::into_step }
    }
}

impl<T, M: MpiMessage, R> With<T, M, R> {
    /// As in `Sendable`.
    pub fn describe(self, schema: &mut Schema) -> Summary {
        M::describe(schema).copied()
    }

    /// Writes what the module's `to_message` has returned.
    #[inline]
    pub fn encode<B: SendsAs<M>>(self, message: B, encoder: &mut Encoder<'_>) -> Step<()> {
        if typeid::of::<B>() != typeid::of::<M>() {
            Codec::<B>::sending_as::<M>().map_err(|error| unsendable(&error.to_string()))?;
        }
        copied(&message, encoder)
    }

    /// As in `MpiMessage`.
    #[inline(always)]
    pub fn decode(self, decoder: &mut Decoder<'_>) -> Step<T> {
        M::decode(decoder).map(self.from_message).and_then(self.into_step)
    }
}

/// What a conversion to `T` may return.
#[diagnostic::on_unimplemented(
    message = "`from_message` returns `{Self}`, but the field is a `{T}`",
    label = "must return the field's type, or a `Result` of it whose error is `Display`"
)]
pub trait Converted<T> {
    fn into_step(self) -> Step<T>;
}

#[diagnostic::do_not_recommend]
impl<T> Converted<T> for T {
    #[inline]
    fn into_step(self) -> Step<T> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T, E: Display> Converted<T> for Result<T, E> {
    #[inline]
    fn into_step(self) -> Step<T> {
        self.map_err(|reason| {
            Fault::invalid_value(format!("not a valid `{}`: {reason}", short_name_of::<T>())).into()
        })
    }
}

/// Writes a part that the value holds, leaving its large blocks where they are.
#[inline]
pub(super) fn lent<'a>(part: &'a (impl Sendable + ?Sized), encoder: &mut Encoder<'a>) -> Step<()> {
    part.encode(encoder)
}

/// Writes a part that was made for the purpose.
#[inline]
pub(super) fn copied(part: &(impl Sendable + ?Sized), encoder: &mut Encoder<'_>) -> Step<()> {
    encoder.temporary(|encoder| part.encode(encoder))
}

/// The failure of a value that cannot be sent.
pub(super) fn unsendable(reason: &str) -> Box<Fault> {
    Fault::invalid_value(reason).into()
}

/// Implements the traits for types that travel as named parts:
///
/// ```text
/// unsafe impl[generics] Type as "name in the fingerprint", |this| {
///     part: ItsType = lent(&this.part),      // or `copied(&temporary)`; it must send as `ItsType`
/// } => the value, or a `Result` of it, made of the parts
/// ```
macro_rules! impl_by_parts {
    ($(
        unsafe impl $generics:tt $type:ty as $name:literal, |$this:ident| {
            $($part:ident: $part_type:ty = $write:ident($value:expr)),* $(,)?
        } => $build:expr;
    )+) => {$($crate::types::codec::impl_message! {
        // SAFETY: the parts are described, written and read in one order. That each is written as
        // its type is argued where this macro is used.
        unsafe impl $generics $type {
            fn describe(_schema: &mut $crate::types::codec::Schema) -> $crate::types::codec::Summary {
                let parts = [$((stringify!($part), <$part_type as $crate::types::codec::Sendable>::describe(_schema))),*];
                $crate::types::codec::Summary::structure(&parts).named($name)
            }

            #[inline]
            fn encode<'a>(&'a self, _encoder: &mut $crate::types::codec::Encoder<'a>) -> $crate::types::codec::Step<()> {
                let $this = self;
                $($crate::types::codec::in_field(stringify!($part), $crate::types::codec::impls::conversion::$write($value, _encoder))?;)*
                Ok(())
            }
        } receive[] {
            #[inline]
            fn decode(_decoder: &mut $crate::types::codec::Decoder<'_>) -> $crate::types::codec::Step<Self> {
                $(let $part = $crate::types::codec::part!(stringify!($part), <$part_type as $crate::types::codec::MpiMessage>::decode(_decoder));)*
                $crate::types::codec::impls::conversion::Converted::<Self>::into_step($build)
            }
        }
    })+};
}
pub(super) use impl_by_parts;
