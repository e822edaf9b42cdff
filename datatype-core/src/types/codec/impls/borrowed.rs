//! References, which are sent as the values behind them.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::base::error::{ArgumentKind, Result};
use crate::types::codec::entry::Codec;
use crate::types::codec::format::encoder::Encoder;
use crate::types::codec::format::step::Step;
use crate::types::codec::format::summary::{Schema, Summary};
use crate::types::codec::format::value::{MpiMessage, Sendable, impl_message};
use crate::types::layout::short_name_of;

macro_rules! references {
    ($($type:ty),+) => {$(impl_message! {
        // SAFETY: a reference is described and written as what it refers to.
        unsafe impl[T: Sendable + ?Sized] $type => T::WithoutReferences {
            fn describe(schema: &mut Schema) -> Summary {
                T::describe(schema)
            }

            #[inline]
            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                encoder.nested(|encoder| T::encode(self, encoder))
            }
        }
    })+};
}

references!(&T, &mut T);

/// A value that arrives as an `M`. It tells a collective which type to return.
///
/// | This | Arrives as |
/// |---|---|
/// | an `MpiMessage`, or a reference to one | that type |
/// | `[T]`, `str`, `Path`, `OsStr`, `CStr`, or a reference to one | `Vec<T>`, `String` and so on |
/// | a tuple of up to four messages, references to them, `&[T]` and `&str` | the tuple of the owned types |
///
/// A derived type that holds references names its owned form with an empty impl. The call checks
/// that the two have the same fields.
///
/// ```
/// use mpi_datatype::{MpiMessage, SendsAs};
///
/// #[derive(MpiMessage)]
/// struct Tile { step: u32, data: Vec<f32> }
///
/// #[derive(MpiMessage)]
/// struct TileRef<'a> { step: u32, data: &'a [f32] }
///
/// impl SendsAs<Tile> for TileRef<'_> {}
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent where `{M}` is to arrive",
    label = "neither that `MpiMessage` nor a borrowed form of it",
    note = "for a type of your own, add `#[derive(MpiMessage)]` or `#[derive(MpiDatatype)]` to it",
    note = "if it holds references, also name its owned form: `impl SendsAs<Owned> for Borrowed<'_> {{}}`"
)]
pub trait SendsAs<M>: Sendable {}

// Inference needs exactly one impl to apply to each type, so none is for a type that is a message.
#[diagnostic::do_not_recommend]
impl<T: MpiMessage> SendsAs<T> for T {}
#[diagnostic::do_not_recommend]
impl<T: MpiMessage> SendsAs<T> for &T {}
#[diagnostic::do_not_recommend]
impl<T: MpiMessage> SendsAs<T> for &mut T {}

macro_rules! owned_forms {
    ($([$($generics:tt)*] $borrowed:ty => $owned:ty;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> SendsAs<$owned> for $borrowed {}
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> SendsAs<$owned> for &$borrowed {}
    )+};
}

owned_forms! {
    [T: SendsAs<M>, M] [T] => Vec<M>;
    [] str => String;
    [] Path => PathBuf;
    [] OsStr => OsString;
    [] CStr => CString;
}

/// `[parts before the first reference] [parts after it, each with its owned form]`.
macro_rules! tuples {
    ($($before:tt $after:tt)+) => {$(
        tuple!($before $after [T: MpiMessage,] &T => T);
        tuple!($before $after [T: SendsAs<M>, M,] &[T] => Vec<M>);
        tuple!($before $after [] &str => String);
    )+};
}

macro_rules! tuple {
    ([$($before:ident)*] [$($after:ident $arrives:ident)*] [$($generics:tt)*] $borrowed:ty => $owned:ty) => {
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)* $($before: MpiMessage,)* $($after: SendsAs<$arrives>, $arrives,)*>
            SendsAs<($($before,)* $owned, $($arrives,)*)> for ($($before,)* $borrowed, $($after,)*)
        {
        }
    };
}

tuples! {
    [] [B X]          [A] []
    [] [B X C Y]      [A] [C Y]      [A B] []
    [] [B X C Y D Z]  [A] [C Y D Z]  [A B] [D Z]  [A B C] []
}

impl<B: Sendable + ?Sized> Codec<B> {
    /// The codec of a type that is to arrive as an `M`. Anyone can implement [`SendsAs`], so the
    /// claim is checked.
    #[inline]
    pub(crate) fn sending_as<M: MpiMessage>() -> Result<Self>
    where
        B: SendsAs<M>,
    {
        let codec = Self::new()?;
        if codec.is_like(&Codec::<M>::new()?) {
            return Ok(codec);
        }
        Err(ArgumentKind::Type.error(format!(
            "`{}` does not send as `{}`; give both the same fields, by name, order and owned type",
            short_name_of::<B>(),
            short_name_of::<M>()
        )))
    }
}
